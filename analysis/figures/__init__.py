"""Figures of fitted models and of recovery studies, from plain tables."""
