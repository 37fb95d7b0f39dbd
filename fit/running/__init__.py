"""Make fits, many at a time, and resume where a run left off."""
