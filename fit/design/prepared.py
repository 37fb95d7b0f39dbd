"""A trial table, split into categories that are ready for any model."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import pandas as pd

from fit.design.category import CategoryData
from fit.design.inputs import ModelSet
from fit.design.options import FitOptions
from fit.design.problem import Problem, check_prior_names
from lookalike.errors import InputError
from stimuli.geometry.distance_tables import Distances

# In one category. The draws of this many people take about 2 GB.
MAX_PARTICIPANTS = 20_000


@dataclass(frozen=True)
class Prepared:
    """Every category of a trial table, of which `chosen` are to be fitted."""

    categories: dict[str, CategoryData]
    chosen: list[str]

    @classmethod
    def of(cls, trials: pd.DataFrame, chosen: list[str], options: FitOptions) -> "Prepared":
        categories = {}
        for name, part in trials.groupby("category"):
            # The others serve only to recognise their stored fits.
            with nullcontext() if name in chosen else suppress(InputError):
                categories[str(name)] = CategoryData.prepare(part, options)
        for name in chosen:
            if (people := categories[name].trials["participant"].nunique()) > MAX_PARTICIPANTS:
                raise InputError(
                    f"{name!r} has {people} participants, and the limit is {MAX_PARTICIPANTS}."
                )
        if not any(len(categories[name].fitted) for name in chosen):
            lower, upper = categories[chosen[0]].window
            raise InputError(
                f"{trials['source_file'].iloc[0]}: no trial has a response "
                f"between {lower:g} and {upper:g} s, so there is nothing to fit."
            )
        return cls(categories, chosen)

    def problems(
        self, models: ModelSet, distances: Mapping[str, Distances], options: FitOptions
    ) -> list[Problem]:
        usable = [data for name in self.chosen if len((data := self.categories[name]).fitted)]
        models.check_priors(options)
        problems = [
            Problem.build(name, data, distances, options, models.declared)
            for data in usable
            for name in models.names
        ]
        check_prior_names(problems, options)
        return problems

    def exclusions(self) -> pd.DataFrame:
        return pd.concat([self.categories[name].exclusions() for name in self.chosen]).reset_index()

    def notes(self) -> list[str]:
        notes = [note for name in self.chosen if (note := self.categories[name].note)]
        counts = self.exclusions()
        for category, rows in counts[counts["fitted"] == 0].groupby("category"):
            who = ", ".join(rows["participant"])
            notes.append(
                f"Category {category!r}: no trial inside the window, so no fit, for: {who}."
            )
        return notes
