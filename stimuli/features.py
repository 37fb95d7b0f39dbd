"""Named feature vectors, and the distances between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lookalike.errors import InputError
from stimuli.distance_tables import DistanceMatrix

METRICS = ("euclidean", "cosine", "correlation")
MAX_IMAGES = 10_000
MAX_FEATURE_BYTES = 4 * 2**30
# Rows and features are taken this many at a time, so that nothing else is as large as the table.
BLOCK = 512
# A squared distance this small beside the vectors' squared lengths has lost half of its digits.
CANCELLED = 1e-8


@dataclass(frozen=True)
class Features:
    """One row of `values` for each image. `made_with` records the front end."""

    images: tuple[str, ...]
    values: NDArray[Any]
    source: str = "the features"
    made_with: Mapping[str, Any] = field(default_factory=dict)

    def distances(self, metric: str = "euclidean") -> DistanceMatrix:
        """Euclidean distances, or 1 minus the cosine or the correlation of each two rows."""
        check_request(len(self.images), metric, self.source)
        shift, scale = self._standardisers(metric)
        squared = _squared_distances(self.values, shift, scale)
        if not squared.any():
            raise InputError(f"{self.source}: every image has the same features.")
        # Between vectors of length 1, the squared distance is twice 1 minus the cosine.
        values = (
            np.sqrt(squared, squared) if metric == "euclidean" else np.divide(squared, 2, squared)
        )
        return DistanceMatrix(self.images, values, metric, self.source, self.made_with)

    def _standardisers(self, metric: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        shift, scale = np.zeros((len(self.images), 1)), np.ones((len(self.images), 1))
        for i, (name, row) in enumerate(zip(self.images, self.values, strict=True)):
            if not np.isfinite(row).all():
                raise InputError(f"{self.source}: {name!r} has missing or infinite features.")
            if metric == "euclidean":
                continue
            if (row == (row[0] if metric == "correlation" else 0)).all():
                raise InputError(
                    f"{self.source}: every feature of {name!r} is {row[0]:g}, so it has no "
                    f"{metric} distance. Use the euclidean metric, or leave the image out."
                )
            shift[i] = row.mean(dtype=np.float64) if metric == "correlation" else 0
            scale[i] = np.sqrt(np.square(row - shift[i]).sum())
        return shift, scale


def check_request(count: int, metric: str, source: str) -> None:
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. Choose from {', '.join(METRICS)}.")
    if not 2 <= count <= MAX_IMAGES:
        raise InputError(f"{source}: distances need from 2 to {MAX_IMAGES} images, not {count}.")


def _squared_distances(
    values: NDArray[Any], shift: NDArray[np.float64], scale: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Between the rows of (values - shift) / scale, by matrix products in double precision."""
    count = len(values)
    table = np.zeros((count, count))
    # One thread adds in one order, so the result does not depend on the number of cores.
    with threadpool_limits(1, "blas"):
        for first in range(0, values.shape[1], BLOCK):
            part = (values[:, first : first + BLOCK] - shift) / scale
            part -= part.mean(axis=0)
            for row in range(0, count, BLOCK):
                end = row + BLOCK
                table[row:end, :end] += part[row:end] @ part[:end].T
    lengths = table.diagonal().copy()
    for i in range(count):
        both = lengths[i] + lengths[:i]
        squared = both - 2 * table[i, :i]
        for j in np.flatnonzero(squared <= CANCELLED * both):
            one, other = ((values[k] - shift[k]) / scale[k] for k in (i, j))
            squared[j] = np.square(one - other).sum()
        table[i, :i] = table[:i, i] = squared
    np.fill_diagonal(table, 0)
    return table
