"""Plumbing that every lookalike package shares."""

__version__ = "0.1.0"
