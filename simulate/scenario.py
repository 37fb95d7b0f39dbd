"""A design with its distances, on which any model's observers can be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from experiment.design import COLUMNS
from experiment.plan import Stimuli, study_manifest
from experiment.study import Given, Study
from experiment.trial_list import make_trial_list
from fit.compiled import Floats
from fit.inputs import (
    DistanceSource,
    choose_categories,
    distances_from_images,
    front_ends_of,
    load_distances,
    name_list,
    named_distances,
)
from fit.likelihood import pack
from fit.options import FitOptions
from fit.predictions import simulate_trials
from fit.priors import refuse_unknown
from fit.problem import CategoryData, Problem
from lookalike.errors import InputError
from lookalike.provenance import value_hash
from simulate.population import Population, draw_participants
from stimuli.distance_tables import Distances
from stimuli.example_study import example_distance_files, example_manifest

StudySource: TypeAlias = Study | Given | None

MAX_SIMULATED_TRIALS = 50_000_000
# A population with fewer of its responses inside the window was not meant, or is in other units.
MIN_INSIDE = 0.5


@dataclass(frozen=True)
class Block:
    """One category's trials, in the order in which a fit would hold them, under one model."""

    design: pd.DataFrame
    problem: Problem

    def respond(
        self, theta: Floats, *, inside: bool = False, rng: np.random.Generator
    ) -> tuple[np.ndarray, Floats]:
        """Whether each response is "same", and its RT, shaped participant x trial."""
        problem, people = self.problem, theta.shape[1]
        rows = np.vstack([np.zeros((2, len(self.design))), problem.columns])
        one = pack(problem.counts, rows, problem.drift, (*problem.window, problem.options.lapse))
        everyone = one._replace(
            blocks=one.blocks.repeat(people, axis=0), counts=one.counts.repeat(people)
        )
        same, rt = simulate_trials(everyone, theta, inside=inside, rng=rng)
        return same.reshape(people, -1), rt.reshape(people, -1)

    def group_of(self, population: Population) -> Floats:
        """The population's values for this model, if its people could do this task."""
        if lacking := population.lacks(self.problem.parameters):
            raise InputError(
                f"The population is a fit of {population.model}, which has no {lacking[0]} for "
                f"{self.problem.model} observers. Give the values that you want in a TOML file."
            )
        refuse_unknown(population.values, self.problem.parameters, "The population")
        group, rng = population.group(self.problem.parameters), np.random.default_rng(0)
        theta = draw_participants(group, rng.standard_normal((group.shape[1], 50)))
        rt, (lower, upper) = self.respond(theta, rng=rng)[1], self.problem.window
        if (share := np.mean((rt >= lower) & (rt <= upper))) < MIN_INSIDE:
            raise InputError(
                f"In this population only {share:.0%} of responses would come between {lower:g} "
                f"and {upper:g} s. Check its values: t0 is in seconds, and A and B are below 1."
            )
        return group


@dataclass(frozen=True)
class Scenario:
    design: pd.DataFrame
    distances: Mapping[str, Distances]
    options: FitOptions

    @classmethod
    def build(
        cls,
        models: Sequence[str],
        options: FitOptions,
        *,
        distances: Mapping[str, DistanceSource] | None = None,
        stimuli: Stimuli | None = None,
        study: StudySource = None,
        trials: int | None = None,
        categories: str | Sequence[str] | None = None,
    ) -> "Scenario":
        """The list that the lab task would show under this seed."""
        study, sources = Study.given(study or {}), named_distances(distances)
        if trials is not None:
            study = Study.checked(study.model_dump() | {"trials_per_category": trials}, "Trials")
        # Masks play no part here, so a set of images needs none.
        study = study.model_copy(update={"images": study.images.model_copy(update={"mask": False})})
        if stimuli is None:
            manifest, sources = example_manifest(), example_distance_files() | sources
        else:
            manifest = study_manifest(stimuli, study)
        listed = make_trial_list(manifest, study, rng=np.random.default_rng(options.seed))
        design = listed.loc[listed["practice"] == "0", COLUMNS].astype(
            {"trial": int, "same_identity": int}
        )
        design = design.assign(
            deadline=study.timing.deadline_ms / 1000,
            source_file="The design",
            source_row=design["trial"],
        )
        design = design[design["category"].isin(choose_categories(design, name_list(categories)))]
        design = design.reset_index(drop=True)
        if stimuli is not None and (
            missing := [n for n in front_ends_of(models) if n not in sources]
        ):
            sources |= distances_from_images(manifest, missing, design, progress=False)
        return cls(design, load_distances(models, sources), options)

    @cached_property
    def trials_per_category(self) -> int:
        return int(self.design["category"].value_counts().max())

    def first_category(self) -> "Scenario":
        first = self.design[self.design["category"] == self.design["category"].iloc[0]]
        return Scenario(first, self.distances, self.options)

    def blocks(self, model: str) -> list[Block]:
        """They are built as fits are, so that every parameter means the same in both."""
        blocks = []
        for _, design in self.design.groupby("category", sort=False):
            answered = design.assign(participant="", response="same", rt=self.options.min_rt)
            data = CategoryData.prepare(answered, self.options)
            problem = Problem.build(model, data, self.distances, self.options)
            blocks.append(Block(data.trials[design.columns], problem))
        return blocks

    def fingerprint(self, models: Sequence[str]) -> str:
        problems = [block.problem for model in models for block in self.blocks(model)]
        return value_hash([[problem.trials_hash, problem.distances_hash] for problem in problems])

    def check_size(self, participants: int) -> None:
        if participants < 1:
            raise InputError(f"There must be at least one participant, not {participants}.")
        if participants * len(self.design) > MAX_SIMULATED_TRIALS:
            raise InputError(
                f"The limit is {MAX_SIMULATED_TRIALS:,} simulated trials in one study."
            )


def participant_names(count: int) -> list[str]:
    return [f"sim{number:0{len(str(count))}}" for number in range(1, count + 1)]


def trial_table(
    blocks: Sequence[Block], responses: Sequence[tuple[np.ndarray, Floats]], *, digits: int = 12
) -> pd.DataFrame:
    """The table that people would have left. A response after the deadline is none."""
    design = pd.concat([block.design for block in blocks], ignore_index=True)
    order = np.argsort(design["trial"].to_numpy())
    same, rt = (np.hstack(arrays)[:, order].ravel() for arrays in zip(*responses, strict=True))
    people = len(rt) // len(design)
    table = design[[*COLUMNS, "deadline"]].take(np.tile(order, people)).reset_index(drop=True)
    late = rt > table["deadline"].to_numpy()
    return table.assign(
        participant=pd.Index(participant_names(people)).repeat(len(design)),
        response=pd.Index(["different", "same", ""]).take(np.where(late, 2, same)),
        rt=np.where(late, np.nan, rt.round(digits)),
        run_mode="simulated",
    )[["participant", *COLUMNS, "response", "rt", "deadline", "run_mode"]]
