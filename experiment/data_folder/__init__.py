"""A study's folder: the frozen plan, and each participant's files."""
