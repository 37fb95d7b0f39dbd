"""Synthetic observers: the function behind `python -m simulate.observers`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.data_folder.plan import Stimuli
from fit.design.inputs import DistanceSource, named_distances
from fit.design.options import FitOptions
from fit.design.priors import group_names
from fit.numerics.compiled import Floats
from fit.numerics.streams import random_stream
from lookalike.errors import InputError
from lookalike.tables import write_table
from simulate.synthetic.population import Population, PopulationSource, draw_participants, pinned
from simulate.synthetic.scenario import (
    Block,
    Scenario,
    StudySource,
    check_pair_sd,
    participant_names,
    trial_table,
)

DEFAULT_MODEL = "resnet50"


@dataclass(frozen=True)
class Observers:
    trials: pd.DataFrame
    truth: pd.DataFrame  # a group parameter's row has no participant

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        files = {Path(folder, "trials.csv"): self.trials, Path(folder, "truth.csv"): self.truth}
        for path in files:
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists. Choose another --out folder, or add --replace.")
        for path, table in files.items():
            write_table(table, path)


def simulate_observers(
    participants: int,
    *,
    model: str | None = None,
    population: PopulationSource = None,
    distances: Mapping[str, DistanceSource] | None = None,
    stimuli: Stimuli | None = None,
    study: StudySource = None,
    trials: int | None = None,
    categories: str | Sequence[str] | None = None,
    lapse: float = 0.02,
    pair_sd: float = 0.0,
    seed: int = 0,
) -> Observers:
    """Run LBA observers through the lab task's design, with lapses and time-outs.

    `stimuli` is a folder or manifest, on which the model's front end is run unless `distances` has
    it; the default is the package's example. `study` is the lab task's settings, and `trials` the
    count per category. `pair_sd` is the SD of a drift that each image pair adds for everyone.
    `model` defaults to that of a fit given as `population`, the first of `distances`, or ResNet50.
    """
    options = FitOptions.checked({"seed": seed, "lapse": lapse}, "Options")
    check_pair_sd(pair_sd)
    people = Population.load(population)
    model = model or people.model or next(iter(named_distances(distances)), DEFAULT_MODEL)
    scenario = Scenario.build(
        [model],
        options,
        distances=distances,
        stimuli=stimuli,
        study=study,
        trials=trials,
        categories=categories,
    )
    scenario.check_size(participants)
    blocks, rng = scenario.blocks(model), random_stream(seed, "observers")
    groups = [pinned(block.group_of(people), block.problem.prior) for block in blocks]
    thetas = draw_people(blocks, groups, participants, people.correlation, rng=rng)
    responses = [
        block.respond(theta, pair_sd=pair_sd, rng=rng)
        for block, theta in zip(blocks, thetas, strict=True)
    ]
    truth = pd.concat(map(_truth, blocks, groups, thetas), ignore_index=True)
    return Observers(trial_table(blocks, responses, digits=4), truth)


def draw_people(
    blocks: Sequence[Block],
    groups: Sequence[Floats],
    count: int,
    correlation: float,
    *,
    rng: np.random.Generator,
) -> list[Floats]:
    """Each block's parameters. Whoever is cautious in one category tends to be so in all."""
    names = dict.fromkeys(name for block in blocks for name in block.problem.parameters)
    traits = {name: rng.standard_normal(count) for name in names}
    thetas = []
    for block, group in zip(blocks, groups, strict=True):
        z = np.sqrt(correlation) * np.array([traits[name] for name in block.problem.parameters])
        z += np.sqrt(1 - correlation) * rng.standard_normal(z.shape)
        thetas.append(draw_participants(group, z))
    return thetas


def _truth(block: Block, group: Floats, theta: Floats) -> pd.DataFrame:
    parameters, people = block.problem.parameters, participant_names(theta.shape[1])
    return pd.DataFrame(
        {
            "model": block.problem.model,
            "category": block.problem.category,
            "participant": [""] * group.size + list(np.repeat(people, len(parameters))),
            "parameter": group_names(parameters) + list(parameters) * len(people),
            "value": np.concatenate([group.ravel(), theta.T.ravel()]),
        }
    )
