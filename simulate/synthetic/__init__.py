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
from lookalike.notebook import summary_html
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


@dataclass(frozen=True, repr=False)
class Observers:
    """Simulated participants.

    Attributes:
        trials: An ordinary trial table.
        truth: Each parameter's true `value`. A group parameter's row has no `participant`.
    """

    trials: pd.DataFrame
    truth: pd.DataFrame

    def __repr__(self) -> str:
        answered = self.trials[self.trials["response"] != ""]
        correct = (answered["response"] == "same") == (answered["same_identity"] == 1)
        return (
            f"{len(self.trials)} trials of {self.trials['participant'].nunique()} "
            f"{self.truth['model'].iloc[0]} observers: accuracy {correct.mean():.0%}, median RT "
            f"{answered['rt'].median():.2f} s, "
            f"{1 - len(answered) / len(self.trials):.1%} time-outs."
        )

    def _repr_html_(self) -> str:
        return summary_html([repr(self)], self.trials.head())

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `trials.csv` and `truth.csv`.

        Args:
            folder: Where to write.
            overwrite: Replace files of those names.
        """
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

    Args:
        participants: The number of observers.
        model: Their drift model. By default, that of a fit given as `population`, the first of
            `distances`, or `resnet50`.
        population: The group's parameters: a TOML file, a dictionary, a fit or its `.nc` file. By
            default they are like those of the paper's participants.
        distances: Each front end's file or table of distances, by name.
        stimuli: Your images' folder or manifest. A front end that has no table is run on them. By
            default, the example's objects.
        study: The lab task's settings, as a `Study` or its file. By default, the paper's task.
        trials: The number of trials in each category. By default, the study's.
        categories: The categories to use. By default, all.
        lapse: The share of trials that are guesses.
        pair_sd: The SD of a drift that each image pair adds for everyone. Real people's is 0.07.
        seed: The same seed gives the same observers, on the list that the lab task would show.

    Returns:
        Their trials, and their true parameters.

    Example:
        >>> from simulate import simulate_observers
        >>> len(simulate_observers(3, trials=40, categories="vosk").trials)
        120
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
