"""Find, name and open image files."""
