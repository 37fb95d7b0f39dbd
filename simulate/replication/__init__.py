"""A recovery study's replicates: run, saved and scored."""
