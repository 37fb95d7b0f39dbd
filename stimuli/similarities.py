"""Tell a table of similarities from one of distances, which would reverse every prediction."""

import re

import numpy as np
from numpy.typing import NDArray

from lookalike.errors import InputError
from stimuli.geometry.distance_tables import DistanceMatrix

# In standard errors of `transitivity`. Less would judge smaller tables, and misjudge more noise.
CLEAR_TRANSITIVITY = 5
# More images than this would cost time, and tell no more.
MAX_COMPARED = 300
DISTANCE_WORDS = re.compile(r"distance|dissim|(?<![a-z])(?:p?dists?|rdms?)(?![a-z])")
SIMILARITY_WORDS = re.compile(r"(?<!dis)similarit|(?<![a-z])(?:sims?|rsms?)(?![a-z])")


def names_distances(name: str) -> bool:
    """Whether a heading, or a file's or an array's name, says that it holds distances."""
    return bool(DISTANCE_WORDS.search(name.lower())) and not names_similarities(name)


def names_similarities(name: str) -> bool:
    """Whether a heading, or a file's or an array's name, says that it holds similarities."""
    return bool(SIMILARITY_WORDS.search(name.lower()))


def refuse_similarities(distances: DistanceMatrix, *, presumed: bool, remedy: str) -> None:
    """Pass a table whose values clearly behave as distances, and refuse the reverse.

    Between those, it passes if `presumed` to hold distances, as by zeros on its diagonal.
    `remedy` is how the user can state that it does.
    """
    score = transitivity(distances.values)
    if score < -CLEAR_TRANSITIVITY:
        cause = "these look like similarities, as it is the high values that join images in groups"
    elif score < CLEAR_TRANSITIVITY and not presumed:
        cause = "with nothing on the diagonal, these could be distances or similarities"
    else:
        return
    raise InputError(
        f"{distances.source}: {cause}. If larger means less alike, {remedy}. If larger means more "
        "alike, convert them first, such as by subtracting each from the top of their scale."
    )


def transitivity(values: NDArray[np.float64]) -> float:
    """Whether two images with low values to a third also have a low value to each other.

    It is positive for distances, negative for similarities, and has a standard deviation of
    about 1 for noise. Neither the diagonal nor the values' unit or zero matters.
    """
    kept = np.linspace(0, len(values) - 1, min(len(values), MAX_COMPARED), dtype=int)
    if (count := len(kept)) < 4:
        return 0.0
    table = values[np.ix_(kept, kept)]
    np.fill_diagonal(table, 0)
    # U-centring (Székely and Rizzo) removes how far each image is from all the others.
    totals = table.sum(axis=0)
    rest = table - (totals + totals[:, None] - totals.sum() / (count - 1)) / (count - 2)
    np.fill_diagonal(rest, 0)
    spread = np.sqrt(np.square(rest).sum() / (count * (count - 1)))
    if spread <= 1e-9 * np.abs(table).max():
        return 0.0
    rest /= spread
    triangles = (rest @ rest * rest).sum()
    # The sum counts each of the n(n-1)(n-2)/6 triangles six times. For independent noise, their
    # products are uncorrelated with variance 1, so the sum's variance is 6n(n-1)(n-2).
    return float(-triangles / np.sqrt(6 * count * (count - 1) * (count - 2)))
