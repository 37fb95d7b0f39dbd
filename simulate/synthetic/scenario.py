"""A design with its distances, on which any model's observers can be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from experiment.data_folder.plan import Stimuli, study_manifest
from experiment.design import COLUMNS
from experiment.design.trial_list import make_trial_list
from experiment.study import Given, Study
from fit.accumulators import lba
from fit.design.inputs import (
    DistanceSource,
    checked_distances,
    choose_categories,
    distances_from_images,
    front_ends_of,
    name_list,
    named_distances,
)
from fit.design.objects import objects_shown, stated_objects
from fit.design.options import FitOptions
from fit.design.priors import refuse_unknown
from fit.design.problem import CategoryData, Problem
from fit.drift_models import BUILT_IN_MODELS, parse_model
from fit.numerics.compiled import Floats, Integers
from fit.results.trial_scores import drifts_at, image_pairs, unordered_pairs
from lookalike.errors import InputError
from lookalike.provenance import value_hash
from simulate.synthetic.population import Population, draw_participants
from stimuli.example_study import example_distance_files, example_manifest
from stimuli.geometry.distance_tables import Distances

StudySource: TypeAlias = Study | Given | None

MAX_SIMULATED_TRIALS = 50_000_000
# A population with fewer of its responses inside the window was not meant, or is in other units.
MIN_INSIDE = 0.5
# The SD of the drift that an image pair adds, in the middle of the paper's five categories.
REAL_PAIR_SD, MAX_PAIR_SD = 0.07, 0.5
# The share of that variance which is common to all views of the same two objects. In the paper's
# data such pairs' errors correlate 0.6 where the objects differ, and 0.2 where they are one.
OBJECT_SHARE = 0.4


@dataclass(frozen=True)
class Block:
    """One category's trials, in the order in which a fit would hold them, under one model."""

    design: pd.DataFrame
    problem: Problem
    objects: Integers  # trial x (study or test)

    def respond(
        self,
        theta: Floats,
        *,
        pair_sd: float = 0.0,
        inside: bool = False,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, Floats]:
        """Whether each response is "same", and its RT, shaped participant x trial.

        Each call gives the image pairs new difficulties, with an SD of `pair_sd`.
        """
        problem, people = self.problem, theta.shape[1]
        one = problem.likelihood()
        everyone = one._replace(
            blocks=one.blocks.repeat(people, axis=0), counts=one.counts.repeat(people)
        )
        drifts = next(drifts_at(everyone, theta[None])).astype(np.float64)
        if pair_sd:
            drifts += np.tile(pair_sd * self._difficulties(rng), people)
        races = np.ascontiguousarray(theta.T, dtype=np.float64)
        same, rt = lba.simulate(drifts, everyone.counts, races, one.constants, inside, rng)
        return same.reshape(people, -1), rt.reshape(people, -1)

    def _difficulties(self, rng: np.random.Generator) -> Floats:
        """A standard normal for each trial: partly its image pair's, and partly its objects'."""
        own, shared = (
            rng.standard_normal(pairs.max() + 1)[pairs]
            for pairs in (image_pairs(self.design), unordered_pairs(self.objects))
        )
        return np.sqrt(1 - OBJECT_SHARE) * own + np.sqrt(OBJECT_SHARE) * shared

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
    manifest: pd.DataFrame
    study: Study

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
        every_image: bool = False,
    ) -> "Scenario":
        """The list that the lab task would show under this seed.

        With `every_image`, front ends also run on the images that only other lists would show.
        """
        study, sources = Study.given(study or {}), named_distances(distances)
        if trials is not None:
            study = Study.checked(study.model_dump() | {"trials_per_category": trials}, "Trials")
        # Masks play no part here, so a set of images needs none.
        study = study.model_copy(update={"images": study.images.model_copy(update={"mask": False})})
        if stimuli is None:
            manifest, sources = example_manifest(), example_distance_files() | sources
        else:
            manifest = study_manifest(stimuli, study)
        design = _design(manifest, study, np.random.default_rng(options.seed))
        design = design[design["category"].isin(choose_categories(design, name_list(categories)))]
        design = design.reset_index(drop=True)
        images = None if stimuli is None else manifest
        missing = [name for name in front_ends_of(models) if name not in sources]
        if every_image and images is not None and missing:
            shown = manifest["image"][
                manifest["category"].isin(design["category"]) & (manifest["object"] != "")
            ]
            everything = pd.DataFrame({"study_image": shown, "test_image": shown})
            sources |= distances_from_images(images, missing, everything, progress=False)
        tables = checked_distances(models, sources, design, images=images)
        return cls(design, tables, options, manifest, study)

    @cached_property
    def objects(self) -> dict[str, int]:
        """Each shown image's object."""
        return stated_objects(self.design, self.manifest)

    @cached_property
    def objects_per_category(self) -> int:
        shown = self.design.melt("category", ["study_image", "test_image"])
        return int(shown["value"].map(self.objects).groupby(shown["category"]).nunique().max())

    def with_objects(self, count: int, rng: np.random.Generator) -> "Scenario":
        """A new list, on `count` objects that are drawn from each category."""
        if self.study.trial_list is not None:
            raise InputError("The study has a trial_list of its own, so its objects cannot vary.")
        categories, parts = list(self.design["category"].unique()), []
        for category in categories:
            images = self.manifest[self.manifest["category"] == category]
            names = images.loc[images["object"] != "", "object"].unique()
            if not 2 <= count <= len(names):
                raise InputError(
                    f"Category {category!r} has {len(names)} objects, so a study can use from 2 "
                    f"to {len(names)} of them, not {count}."
                )
            parts.append(images[images["object"].isin(rng.choice(names, count, replace=False))])
        study = self.study.model_copy(update={"categories": categories})
        return replace(self, design=_design(pd.concat(parts), study, rng))

    @cached_property
    def trials_per_category(self) -> int:
        return int(self.design["category"].value_counts().max())

    def first_category(self) -> "Scenario":
        first = self.design[self.design["category"] == self.design["category"].iloc[0]]
        return replace(self, design=first)

    def blocks(self, model: str) -> list[Block]:
        """They are built as fits are, so that every parameter means the same in both."""
        blocks = []
        for _, design in self.design.groupby("category", sort=False):
            answered = design.assign(participant="", response="same", rt=self.options.min_rt)
            data = CategoryData.prepare(answered, self.options)
            problem = Problem.build(model, data, self.distances, self.options)
            blocks.append(
                Block(
                    data.trials[design.columns], problem, objects_shown(data.trials, self.objects)
                )
            )
        return blocks

    def fingerprint(self, models: Sequence[str]) -> str:
        problems = [block.problem for model in models for block in self.blocks(model)]
        hashes = [[problem.trials_hash, problem.distances_hash] for problem in problems]
        # A user's own model can be edited between two runs.
        own = [
            [
                problem.parameters,
                problem.prior.normals.tolist(),
                *map("{:.4g}".format, problem.drift_signature().flat),
            ]
            for problem in problems
            if parse_model(problem.model)[1] not in BUILT_IN_MODELS
        ]
        return value_hash(hashes + own)

    def check_size(self, participants: int) -> None:
        if participants < 1:
            raise InputError(f"There must be at least one participant, not {participants}.")
        if participants * len(self.design) > MAX_SIMULATED_TRIALS:
            raise InputError(
                f"The limit is {MAX_SIMULATED_TRIALS:,} simulated trials in one study."
            )


def _design(manifest: pd.DataFrame, study: Study, rng: np.random.Generator) -> pd.DataFrame:
    listed = make_trial_list(manifest, study, rng=rng)
    design = listed.loc[listed["practice"] == "0", COLUMNS].astype(
        {"trial": int, "same_identity": int}
    )
    deadline = study.timing.deadline_ms / 1000
    return design.assign(deadline=deadline, source_file="The design", source_row=design["trial"])


def check_pair_sd(pair_sd: float) -> None:
    if not 0 <= pair_sd <= MAX_PAIR_SD:
        raise InputError(
            f"pair_sd must be from 0 to {MAX_PAIR_SD}, not {pair_sd:g}. It is in units of drift, "
            f"and about {REAL_PAIR_SD} in real people."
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
