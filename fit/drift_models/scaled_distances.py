"""A front end's distances for one category's trials, on a common scale."""

from functools import cached_property

import numpy as np
import pandas as pd

from experiment.trials import place_of
from fit.numerics.compiled import Floats
from lookalike.errors import InputError
from stimuli.geometry.distance_tables import DistanceMatrix, Distances
from stimuli.geometry.scaling import classical_scaling
from stimuli.images.names import UnmatchedError, match_names

MDS_DIMENSIONS = 5


def trial_distances(trials: pd.DataFrame, table: Distances) -> Floats:
    """Look up each trial's pair. One that is missing is refused, with its file and row.

    Args:
        trials: A trial table, or a design.
        table: The distances.

    Returns:
        One distance for each trial, in the table's own unit.
    """
    try:
        return table.between(trials["study_image"], trials["test_image"])
    except UnmatchedError as error:
        raise InputError(f"{place_of(trials, error.position)}: {error}") from error


class ScaledDistances:
    """Distances divided by the mean of those that are not 0, over all trials, fitted or not.

    Front ends' units differ by orders of magnitude. Under one prior on `c`, a Bayes factor on
    raw distances would compare those units.
    """

    def __init__(self, trials: pd.DataFrame, table: Distances | None, *, raw: bool) -> None:
        self.trials, self.table, self.raw = trials, table, raw
        self.scale = np.nan  # what the distances last handed out were divided by

    @cached_property
    def values(self) -> Floats:
        return self._unscaled / self._scale_for(self._unscaled)

    @property
    def typical(self) -> float:
        return float(self._unscaled[self._unscaled > 0].mean()) if self.raw else 1.0

    def on_dimensions(self) -> Floats:
        """Squared differences, dimension x trial: as given, or from MDS of the images shown."""
        assert self.table is not None
        shown = self.trials[["study_image", "test_image"]].to_numpy()
        self._unscaled  # noqa: B018 - it points at any unknown image
        if isinstance(self.table, DistanceMatrix):
            positions = match_names(shown.ravel(), self.table.images, self.table.source)
            # In order of name, so that the table's own order cannot matter.
            names = np.array(self.table.images)[positions]
            _, first, codes = np.unique(names, return_index=True, return_inverse=True)
            among = self.table.values[np.ix_(positions[first], positions[first])]
            points = classical_scaling(among, MDS_DIMENSIONS)
            squared = (points[codes[0::2]] - points[codes[1::2]]) ** 2
        else:
            squared = self.table.squared_between(shown[:, 0], shown[:, 1])
        squared = squared[:, squared.max(axis=0) > 1e-12 * squared.max()]
        if squared.shape[1] < 2:
            raise InputError(
                f"{self.table.source} has one dimension, so there is nothing to weight. "
                "Give a square table, or pairs with the columns squared_1, squared_2 and so on."
            )
        return squared.T / self._scale_for(np.sqrt(squared.sum(axis=1))) ** 2

    @cached_property
    def _unscaled(self) -> Floats:
        assert self.table is not None
        distances = trial_distances(self.trials, self.table)
        if not distances.any():
            raise InputError(
                f"{self.table.source}: the distances are all zero for the trials of category "
                f"{self.trials['category'].iloc[0]!r}, such as {place_of(self.trials, 0)}."
            )
        return distances

    def _scale_for(self, distances: Floats) -> float:
        self.scale = 1.0 if self.raw else float(distances[distances > 0].mean())
        return self.scale
