"""Multidimensional scaling."""

import numpy as np
from numpy.typing import NDArray


def classical_scaling(distances: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    """Torgerson's coordinates, image x dimension, starting with the dimension that varies most."""
    from scipy.linalg import eigh

    count, squared = len(distances), distances**2
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
    variances, axes = eigh(-centred / 2, subset_by_index=[max(count - dimensions, 0), count - 1])
    return (axes * np.sqrt(variances.clip(0)))[:, ::-1]
