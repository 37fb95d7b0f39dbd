"""Small triangular matrices, in place. At these sizes LAPACK's overhead would exceed the work."""

import math

from fit.numerics.compiled import Floats, inner


@inner
def cholesky(matrix: Floats) -> None:
    """Replace a symmetric matrix, of which only the lower half is read, with its lower factor."""
    for j in range(len(matrix)):
        for k in range(j + 1):
            rest = matrix[j, k]
            for r in range(k):
                rest -= matrix[j, r] * matrix[k, r]
            matrix[j, k] = math.sqrt(rest) if k == j else rest / matrix[k, k]
        for k in range(j + 1, len(matrix)):
            matrix[j, k] = 0


@inner
def invert(lower: Floats) -> None:
    """Replace a lower-triangular matrix with its inverse."""
    for j in range(len(lower)):
        lower[j, j] = 1 / lower[j, j]
        for k in range(j):
            total = 0.0
            for r in range(k, j):
                total += lower[j, r] * lower[r, k]
            lower[j, k] = -total * lower[j, j]
