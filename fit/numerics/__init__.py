"""Compiled code, vectorised mathematics and random streams."""
