"""Hierarchical Linear Ballistic Accumulators: fitting, evidence and comparison."""
