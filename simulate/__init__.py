"""Synthetic observers, recovery studies and the categorisation simulations."""
