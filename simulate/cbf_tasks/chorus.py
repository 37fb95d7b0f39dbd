"""Chorus of Prototypes, the paper's baseline: one labelled unit for each prototype."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from simulate.cbf_tasks.morphs import Stimuli
from stimuli.cbf import CBF
from stimuli.morph_sets.morph_space import SCHEMES
from stimuli.tuned_units import TunedUnits

# The schemes that cut across each other.
CROSSED = ("cat_dog", "three_class")


def against_chorus(
    chorus: TunedUnits, cbfs: Mapping[str, CBF], prototypes: Stimuli, test: Stimuli
) -> pd.DataFrame:
    """Each model's test accuracy under each scheme, and its share of `orderings` that are right.

    A Chorus names a stimulus by its most active unit's one label, so there is a Chorus for each
    scheme's labels. The CBFs, one for each scheme, are one model on one set of units.
    """
    nearest = chorus.respond(test.features).argmax(axis=1)
    one_space = dict.fromkeys(CROSSED, chorus.respond(prototypes.features))
    rows = [
        {
            "model": f"Chorus labelled by {labelling}",
            **{s: best_accuracy(np.array(labels)[nearest], test.table[s]) for s in SCHEMES},
            "orderings": right_orderings(one_space),
        }
        for labelling, labels in SCHEMES.items()
    ]
    right = {s: cbfs[s].predict(test.features).to_numpy() == test.table[s] for s in SCHEMES}
    spaces = {scheme: cbfs[scheme].respond(prototypes.features) for scheme in CROSSED}
    rows.append(
        {"model": "CBF", **pd.DataFrame(right).mean(), "orderings": right_orderings(spaces)}
    )
    return pd.DataFrame(rows)


def best_accuracy(said: ArrayLike, truth: ArrayLike) -> float:
    """The share right under the best renaming of what was said, one label for one."""
    counts = pd.crosstab(np.asarray(said), np.asarray(truth)).to_numpy()
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()


def right_orderings(spaces: Mapping[str, ArrayLike]) -> float:
    """How often a prototype is nearer its classmate than its classmate under the other scheme.

    `spaces` has the six prototypes' positions for each scheme. Each ordering that one scheme
    asks for, the other reverses, so a single space gets half at most.
    """
    right = []
    for scheme, other in permutations(CROSSED):
        distances = cdist(spaces[scheme], spaces[scheme])
        own, rival = SCHEMES[scheme], SCHEMES[other]
        right += [
            distances[a, b] < distances[a, c]
            for a, b, c in permutations(range(len(own)), 3)
            if own[a] == own[b] and rival[a] == rival[c]
        ]
    return float(np.mean(right))
