"""Distances between images, and the spaces that they imply."""
