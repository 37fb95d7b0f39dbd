"""Learning a level above or below the basic one, with and without basic-level units as input."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from simulate.cbf_tasks.morphs import Stimuli
from stimuli.cbf import CBF
from stimuli.tuned_units import TunedUnits

EXAMPLES = (2, 3, 5, 8)
DRAWS = 5
# The kinds that each superordinate class holds. The second has no shape in common.
SUPERORDINATE = {"mammal": ("cat", "dog"), "arbitrary": ("cat", "plim1", "korb1")}


def learn_hierarchy(
    train: Stimuli,
    test: Stimuli,
    novel: Stimuli,
    tuning: dict[str, Any],
    *,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Test accuracy for each `level`, number of `examples` and choice of `inputs`.

    The basic level is cat, dog and the five families of novel objects, half of which are kept for
    testing. A new level is learnt from a few of the same training stimuli: `examples` of each
    kind above, or of each breed below. Accuracy is the mean over the new level's classes.
    """
    learnt = _first_few(novel.table["kind"], novel.table["kind"].value_counts().min() // 2, rng)
    known, unseen = train + novel[learnt], test + novel[~learnt]
    units = TunedUnits.cover(known.features, **tuning)
    basic = CBF(units).fit(known.features, known.table["kind"])
    choices = {"SSCUs": CBF(units), "SSCUs and basic": CBF(units, basic), "basic": CBF(basic)}

    levels = {
        name: (known, unseen, "kind", [s.table["kind"].isin(kinds) for s in (known, unseen)])
        for name, kinds in SUPERORDINATE.items()
    }
    levels["breed"] = (train, test, "breed", [train.table["breed"], test.table["breed"]])
    rows = []
    for level, examples, _ in product(levels, EXAMPLES, range(DRAWS)):
        pool, tested, strata, (labels, truth) = levels[level]
        few = _first_few(pool.table[strata], examples, rng)
        for inputs, cbf in choices.items():
            said = cbf.fit(pool[few].features, labels[few]).predict(tested.features).to_numpy()
            rows.append((level, examples, inputs, (truth == said).groupby(truth).mean().mean()))
    table = pd.DataFrame(rows, columns=["level", "examples", "inputs", "test"])
    return table.groupby(["level", "examples", "inputs"], sort=False, as_index=False).mean()


def _first_few(labels: pd.Series, count: int, rng: np.random.Generator) -> np.ndarray:
    """Marks `count` rows of each label, at random."""
    order = pd.Series(rng.random(len(labels))).groupby(labels).rank()
    return (order <= count).to_numpy()
