"""Finished fits, and what follows from them: leads, predictions and the verdict."""
