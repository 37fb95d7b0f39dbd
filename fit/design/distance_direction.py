"""Whether a table runs the wrong way: larger values for the pairs that people find more alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fit.numerics.compiled import Floats

# A table is reversed only if its correlation is this large, and this many errors above zero.
MIN_CORRELATION, MIN_ERRORS = 0.15, 3.5
# It is merely poor if, among the pairs of different objects, it is this many errors below zero.
RIGHT_ERRORS = 2


class Correlation(NamedTuple):
    r: float
    errors: float  # the distance from zero in standard errors, with the sign of r


def reversal(trials: pd.DataFrame, values: Floats) -> Correlation | None:
    """The evidence that a table holds similarities, if it is beyond doubt.

    Args:
        trials: A trial table. In a design with no responses, the right answers stand for them.
        values: The table's value for each trial.

    Returns:
        The correlation of the values with how alike their pairs were judged, or None if the
        table runs the right way or says nothing.
    """
    overall = _correlation(_pairs(trials, values))
    if overall.r < MIN_CORRELATION or overall.errors < MIN_ERRORS:
        return None
    # Pixels may put an object's two views further apart than two objects, and still be distances.
    different = trials["same_identity"].to_numpy() == 0
    among_different = _correlation(_pairs(trials[different], values[different]))
    return None if among_different.errors < -RIGHT_ERRORS else overall


def _likeness(trials: pd.DataFrame) -> pd.Series:
    """From -1 for a quick "different" to 1 for a quick "same". Speed still tells at ceiling."""
    if "response" not in trials:
        return 2.0 * trials["same_identity"] - 1
    slowness = trials.groupby(["participant", "response"])["rt"].rank(pct=True)
    return trials["response"].map({"same": 1.0, "different": -1.0}) * (1 - slowness / 2)


def _pairs(trials: pd.DataFrame, values: Floats) -> pd.DataFrame:
    """Each pair's mean value and likeness, standardised within its category and viewpoint."""
    codes = pd.factorize(trials[["study_image", "test_image"]].to_numpy().ravel())[0].reshape(-1, 2)
    conditions = [name for name in ("category", "viewpoint") if name in trials]
    table = pd.DataFrame(
        {
            "condition": trials.groupby(conditions).ngroup().to_numpy(),
            "first": codes.min(axis=1),
            "second": codes.max(axis=1),
            "value": values,
            "likeness": _likeness(trials).to_numpy(),
        }
    )
    # An image is 0 from itself in every table, so those trials would hide a reversal.
    table = table[table["first"] != table["second"]].dropna()
    table = table.groupby(["condition", "first", "second"], as_index=False).mean()
    groups = table.groupby("condition")
    for name in ("value", "likeness"):
        table[name] = (table[name] - groups[name].transform("mean")) / groups[name].transform("std")
    return table.dropna().groupby(["first", "second"], as_index=False).mean()


def _correlation(pairs: pd.DataFrame) -> Correlation:
    """Over pairs and not trials, because a meaningless table stays the same for everyone.

    As in Mantel's test, the error allows for the pairs that share an image.
    """
    count, measures = len(pairs), pairs[["value", "likeness"]]
    if count < 4 or (measures.std() < 1e-9).any():
        return Correlation(0.0, 0.0)
    x, y = ((measures - measures.mean()) / measures.std(ddof=0)).to_numpy().T
    images = np.r_[pairs["first"], pairs["second"]]

    def over_neighbours(v: Floats) -> float:
        """The sum of the products of every two pairs that share an image."""
        return float(np.square(np.bincount(images, np.tile(v, 2))).sum() - 2 * v @ v)

    shared = over_neighbours(x) * over_neighbours(y) / max(over_neighbours(np.ones(count)), 1)
    error = np.sqrt(1 / (count - 3) + max(shared, 0) / count**2)
    r = float(np.clip(x @ y / count, -0.9999, 0.9999))
    return Correlation(r, float(np.arctanh(r) / error))
