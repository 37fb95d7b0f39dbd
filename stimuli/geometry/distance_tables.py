"""Distances between named images: a square matrix, or a list of pairs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lookalike.errors import InputError
from stimuli.images.names import UnmatchedError, match_names

# Differences below this share of the largest distance are rounding.
ROUNDING = 1e-3
# The measure of a table that does not say how it was computed.
UNSTATED = "unstated"


@dataclass(frozen=True)
class DistanceMatrix:
    """The distance between every two images. Build one with `checked`."""

    images: tuple[str, ...]
    values: NDArray[np.float64]
    measure: str = UNSTATED
    source: str = "the distances"
    # The front end, its weights and their revision, where we computed the distances.
    made_with: Mapping[str, Any] = field(default_factory=dict)
    # The SHA-256 of each image's file, where we computed the distances.
    image_hashes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def checked(
        cls,
        images: Iterable[str],
        values: NDArray[np.floating],
        *,
        measure: str = UNSTATED,
        source: str = "the distances",
        rows: Iterable[int] | None = None,
    ) -> "DistanceMatrix":
        """Refuse what cannot be distances. `rows` are the images' rows in their file."""
        names = tuple(images)
        values = np.array(values, dtype=np.float64)
        if values.shape != (len(names), len(names)):
            raise InputError(f"{source}: {len(names)} names for a table of shape {values.shape}.")
        row_numbers = list(range(1, len(names) + 1) if rows is None else rows)

        def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
            if wrong.any():
                i, j = np.argwhere(wrong)[0]
                raise InputError(
                    f"{source}, row {row_numbers[i]}: the distance from {names[i]!r} "
                    f"to {names[j]!r} {cause.format(values[i, j], values[j, i])}"
                )

        if (repeated := pd.Index(names).duplicated()).any():
            first = int(np.argmax(repeated))
            raise InputError(f"{source}, row {row_numbers[first]}: {names[first]!r} occurs twice.")
        refuse(~np.isfinite(values), "is missing.")
        rounding = ROUNDING * np.abs(values).max(initial=0)
        diagonal = np.eye(len(names), dtype=bool)
        refuse((values < 0) & ~diagonal, "is negative ({0:g}). Are these similarities?")
        refuse(diagonal & (np.abs(values) > rounding), "is {0:g}, not 0. Are these similarities?")
        refuse(np.abs(values - values.T) > rounding, "is {0:g}, but {1:g} the other way round.")
        np.fill_diagonal(values, 0.0)
        if not values.any():
            raise InputError(f"{source}: the distances in every row are all zero.")
        return cls(names, values, measure, source)

    def between(self, study: Iterable[str], test: Iterable[str]) -> NDArray[np.float64]:
        """The distance of each pair, found by name."""
        return self.values[_positions(study, test, self.images, self.source)]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, pd.Index(self.images, name="image"), self.images)


@dataclass(frozen=True)
class PairDistances:
    """Listed pairs, each with its squared difference on one dimension or more."""

    images: tuple[str, ...]
    pairs: NDArray[np.intp]
    squared: NDArray[np.float64]
    measure: str = UNSTATED
    source: str = "the distances"

    def between(self, study: Iterable[str], test: Iterable[str]) -> NDArray[np.float64]:
        """The distance of each pair, found by name in either order."""
        return np.sqrt(self.squared_between(study, test).sum(axis=1))

    def squared_between(self, study: Iterable[str], test: Iterable[str]) -> NDArray[np.float64]:
        first, second = _positions(study, test, self.images, self.source)
        listed = pd.Index(self.pairs[:, 0] * len(self.images) + self.pairs[:, 1])
        rows = listed.get_indexer(first * len(self.images) + second)
        rows = np.where(rows < 0, listed.get_indexer(second * len(self.images) + first), rows)
        if (absent := (rows < 0) & (first != second)).any():
            i = int(np.argmax(absent))
            pair = f"{self.images[first[i]]!r} and {self.images[second[i]]!r}"
            raise UnmatchedError(i, f"the pair {pair} is not in {self.source}.")
        return np.where((rows < 0)[:, None], 0.0, self.squared[rows])


Distances = DistanceMatrix | PairDistances


def _positions(
    study: Iterable[str], test: Iterable[str], images: tuple[str, ...], source: str
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    both = np.column_stack([np.asarray(study, dtype=object), np.asarray(test, dtype=object)])
    try:
        positions = match_names(both.ravel(), images, source)
    except UnmatchedError as error:
        raise UnmatchedError(error.position // 2, str(error)) from error
    return positions[0::2], positions[1::2]
