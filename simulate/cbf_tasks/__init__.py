"""The simulations of Riesenhuber and Poggio: the function behind `python -m simulate.cbf`."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from pydantic import Field

from lookalike.notebook import summary_html
from lookalike.progress import progress_bars
from lookalike.settings import Settings
from simulate.cbf_tasks.chorus import against_chorus
from simulate.cbf_tasks.hierarchy import learn_hierarchy
from simulate.cbf_tasks.morphs import Stimuli, seen_line_morphs, seen_morphs, seen_novel_objects
from simulate.cbf_tasks.selectivity import unit_selectivity
from stimuli.animals import PROTOTYPES
from stimuli.cbf import CBF
from stimuli.morph_sets.morph_space import random_morphs
from stimuli.tuned_units import TunedUnits

TRAINING = {"cat_dog": 144, "three_class": 180}
CLUSTERS = 30
PAPER = pd.DataFrame(
    {"task": ["cat_dog", "three_class"], "paper_train": [1.0, 1.0], "paper_test": [0.97, 0.74]}
)


class Simulation(Settings):
    """It runs `repeats` seeds, from `seed` upwards. The units' defaults are the paper's."""

    seed: int = Field(default=0, ge=0)
    repeats: int = Field(default=3, ge=1, le=1000)
    afferents: int = Field(default=256, ge=1, le=256)
    sigma: float = Field(default=0.7, gt=0)


@dataclass(frozen=True)
class Results:
    """Each table has a `seed` column."""

    scores: pd.DataFrame  # each task's accuracy
    responses: pd.DataFrame  # the cat unit's, to each test stimulus
    hierarchy: pd.DataFrame
    chorus: pd.DataFrame
    selectivity: pd.DataFrame  # a row per unit

    @property
    def accuracy(self) -> pd.DataFrame:
        """Each task's mean and SD over seeds, beside the paper's figures."""
        by_task = self.scores.groupby("task", sort=False)[["train", "test"]]
        summary = by_task.mean().join(by_task.std().add_suffix("_sd")).assign(seeds=by_task.size())
        return summary.reset_index().merge(PAPER, how="left")

    def _repr_html_(self) -> str:
        return summary_html(["Accuracy over seeds, beside the paper's:"], self.accuracy)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def simulate_cbf(
    *,
    seed: int = 0,
    repeats: int = 3,
    afferents: int = 256,
    sigma: float = 0.7,
    progress: bool = False,
) -> Results:
    """Run Riesenhuber and Poggio's simulations of categorical basis functions.

    Each seed draws its own training stimuli, and all are tested on the same 126 morphs.

    Args:
        seed: The first seed.
        repeats: The number of seeds.
        afferents: How many of HMAX's 256 features each tuned unit listens to.
        sigma: The width of each unit's tuning.
        progress: Show progress.

    Returns:
        The tables of every simulation.

    Example:
        >>> from simulate import simulate_cbf
        >>> simulate_cbf(repeats=1).accuracy["task"].tolist()
        ['cat_dog', 'cat_dog_30_units', 'three_class', 'breed']
    """
    options = {"seed": seed, "repeats": repeats, "afferents": afferents, "sigma": sigma}
    settings = Simulation.checked(options, "Options")
    seeds = range(settings.seed, settings.seed + settings.repeats)
    with progress_bars(show=progress) as bars:
        bar = bars.add_task("Seeds", total=len(seeds))
        test, novel, runs = seen_line_morphs(), seen_novel_objects(), []
        for seed in bars.track(seeds, task_id=bar):
            run = _run(settings, test, novel, np.random.default_rng(seed))
            runs.append([table.assign(seed=seed) for table in run.tables().values()])
    return Results(*(pd.concat(tables, ignore_index=True) for tables in zip(*runs, strict=True)))


def _run(settings: Simulation, test: Stimuli, novel: Stimuli, rng: np.random.Generator) -> Results:
    two, three = (seen_morphs(random_morphs(n, name, rng=rng)) for name, n in TRAINING.items())
    prototypes = test[test.table["object"].isin(PROTOTYPES)]
    tuning = settings.model_dump(include={"afferents", "sigma"})
    units = TunedUnits.cover(two.features, **tuning)
    clusters = TunedUnits.cover(two.features, units=CLUSTERS, rng=rng, **tuning)
    chorus = TunedUnits.cover(prototypes.features, **tuning)

    cbfs, scores = {}, []
    for task, inputs, train, scheme in (
        ("cat_dog", units, two, "cat_dog"),
        ("cat_dog_30_units", clusters, two, "cat_dog"),
        ("three_class", units, three, "three_class"),
        ("breed", units, two, "breed"),
    ):
        cbf = cbfs[task] = CBF(inputs).fit(train.features, train.table[scheme])
        right = [cbf.predict(s.features).to_numpy() == s.table[scheme] for s in (train, test)]
        scores.append((task, right[0].mean(), right[1].mean(), cbf.read_out.penalty))

    cat_units = {
        task: cbfs[task].respond(test.features)["cat"].to_numpy()
        for task in ("cat_dog", "cat_dog_30_units")
    }
    recorded = {
        "SSCU": units.respond(test.features),
        "CBF": cbfs["cat_dog"].respond(test.features),
        "Chorus": chorus.respond(test.features),
    }
    is_cat, morphs = test.table["cat_dog"] == "cat", test.table[["object", *PROTOTYPES]]
    return Results(
        pd.DataFrame(scores, columns=["task", "train", "test", "penalty"]),
        pd.concat(morphs.assign(task=task, response=out) for task, out in cat_units.items()),
        learn_hierarchy(two, test, novel, tuning, rng=rng),
        against_chorus(chorus, cbfs, prototypes, test),
        pd.concat(
            unit_selectivity(activity, is_cat, rng=rng)
            .reset_index(names="unit")
            .assign(layer=layer)
            for layer, activity in recorded.items()
        ),
    )
