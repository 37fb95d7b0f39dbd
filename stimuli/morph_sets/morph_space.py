"""Points in the cat/dog morph space: tables with a row per morph, and a weight per prototype."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stimuli.animals import PROTOTYPES

# Each scheme's classes, and the class of each prototype.
SCHEMES = {
    "cat_dog": ("cat", "cat", "cat", "dog", "dog", "dog"),
    "three_class": ("a", "b", "c", "a", "b", "c"),
    "breed": PROTOTYPES,
}
# A random morph owes at least this much to its own class, as the lines' morphs do.
LEAST_SHARE = 0.6
# Riesenhuber and Poggio cut each line into ten steps. The midpoint would belong to neither end.
PERCENTS = (10, 20, 30, 40, 60, 70, 80, 90)


def line_morphs() -> pd.DataFrame:
    """The paper's 126 test stimuli: the prototypes, and eight steps from each to each other.

    The `object` cat1_dog2_30 is 30% of the way from cat1 to dog2.
    """
    corners = dict(zip(PROTOTYPES, np.eye(len(PROTOTYPES)), strict=True))
    points = corners | {
        f"{a}_{b}_{percent}": (corners[a] * (100 - percent) + corners[b] * percent) / 100
        for a, b in combinations(PROTOTYPES, 2)
        for percent in PERCENTS
    }
    return _labelled(list(points), np.array(list(points.values())))


def random_morphs(count: int, scheme: str = "cat_dog", *, rng: np.random.Generator) -> pd.DataFrame:
    """Mixtures of all six prototypes, of each of the scheme's classes in turn.

    The own class's share is uniform from 60% to 100%. It is split uniformly at random among that
    class's prototypes, and so is the rest among the others.
    """
    classes = np.array(SCHEMES[scheme])
    weights = np.empty((count, len(PROTOTYPES)))
    for row, own in zip(weights, np.resize(pd.unique(classes), count), strict=True):
        share = rng.uniform(LEAST_SHARE, 1)
        for members, total in ((classes == own, share), (classes != own, 1 - share)):
            row[members] = total * rng.dirichlet(np.ones(members.sum()))
    return _labelled([f"{scheme}_{number:03}" for number in range(1, count + 1)], weights)


def _labelled(names: list[str], weights: NDArray[np.float64]) -> pd.DataFrame:
    """Under each scheme, a morph is of the class with the largest share in it."""
    shares = pd.DataFrame(weights, columns=PROTOTYPES)
    labels = {name: shares.T.groupby(list(of)).sum().idxmax() for name, of in SCHEMES.items()}
    # A breed lies below cat or dog, even where one of the other three has the largest share.
    own = labels["cat_dog"].to_numpy()[:, None] == np.array(SCHEMES["cat_dog"])
    labels["breed"] = shares.where(own).idxmax(axis=1)
    return pd.DataFrame({"object": names, **labels}).join(shares)
