"""From what a user declares, in a model file or in Python, to a likelihood and a simulator."""
