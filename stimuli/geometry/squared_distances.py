"""Squared Euclidean distances between many long vectors, by matrix products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Floats = NDArray[np.float64]

# Rows and features are taken this many at a time, so that nothing else is as large as the table.
BLOCK = 512
# A squared distance this small beside the vectors' squared lengths has lost half of its digits.
CANCELLED = 1e-8


def squared_among_rows(values: NDArray[Any], standardisers: Floats | None = None) -> Floats:
    """The squared distance between every two rows.

    Args:
        values: One vector a row.
        standardisers: For each row, a number to subtract first, and then one to divide by.
    """
    count = len(values)

    def taken(rows: int | slice, columns: slice) -> Floats:
        part = values[rows, columns].astype(np.float64)
        if standardisers is None:
            return part
        return (part - standardisers[rows, :1]) / standardisers[rows, 1:]

    table = np.zeros((count, count))
    # One thread adds in one order, so the result does not depend on the number of cores.
    with threadpool_limits(1, "blas"):
        for first in range(0, values.shape[1], BLOCK):
            columns = slice(first, first + BLOCK)
            if values.dtype == np.uint8 and standardisers is None:
                # Twice as fast, and exact: a block's sums of products stay below 2**24.
                part: NDArray[Any] = values[:, columns] - np.float32(128)
            else:
                part = taken(slice(None), columns)
                part -= part.mean(axis=0)
            for row in range(0, count, BLOCK):
                end = row + BLOCK
                table[row:end, :end] += part[row:end] @ part[:end].T
    lengths = table.diagonal().copy()
    for i in range(count):
        both = lengths[i] + lengths[:i]
        squared = both - 2 * table[i, :i]
        for j in np.flatnonzero(squared <= CANCELLED * both).tolist():
            squared[j] = np.square(taken(i, slice(None)) - taken(j, slice(None))).sum()
        table[i, :i] = table[:i, i] = squared
    np.fill_diagonal(table, 0)
    return table


def squared_to_centres(
    values: NDArray[Any], centres: NDArray[Any], connected: NDArray[np.bool_]
) -> Floats:
    """Row x centre, over the features that each centre is `connected` to."""
    everywhere = connected.all()
    if everywhere and values is centres:
        return squared_among_rows(values)
    squared = np.zeros((len(values), len(centres)))
    for first in range(0, values.shape[1], BLOCK):
        block = np.s_[:, first : first + BLOCK]
        middle = centres[block].mean(axis=0, dtype=np.float64)
        x, c = values[block] - middle, (centres[block] - middle) * connected[block]
        lengths = np.square(x).sum(axis=1)[:, None] if everywhere else x**2 @ connected[block].T
        squared += lengths - 2 * x @ c.T + np.square(c).sum(axis=1)
    return squared.clip(0)
