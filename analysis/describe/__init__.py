"""Describe behaviour without a model: from trials to every table of the report."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.describe.effects import estimate_effects
from analysis.describe.measures import (
    PERSON,
    factors_of,
    group_means,
    rt_quantiles,
    score_cells,
    score_trials,
)
from analysis.describe.reliability import split_half_reliability
from analysis.quality import suspect_participants
from experiment.quality.rules import FAST_GUESS_SECONDS
from experiment.trials import TrialSource, read_trials
from lookalike.errors import InputError
from lookalike.notebook import PREVIEW, preview_html

# What became of a trial: it was analysed, or else why it was left out.
TRIAL_FATES = ("analysed", "unanswered", "too_fast", "too_slow", "excluded")


@dataclass(frozen=True)
class Behaviour:
    """The result of `describe_behaviour`. docs/behaviour.md has each table's columns.

    Attributes:
        overall: Mean accuracy, d', criterion and median RT in each category.
        conditions: Mean accuracy and median RT by identity, viewpoint and size.
        sensitivity: Hits, false alarms, d' and criterion by viewpoint and size.
        rt_quantiles: The RT quantiles of correct and of wrong answers in each condition.
        effects: The tests of identity, viewpoint, size and their interactions.
        reliability: Each measure's split-half reliability.
        participants: Each participant's scores, and how many of their trials were left out.
        participant_conditions: Each participant's scores in each condition.
        suspects: The participants whose data deserve a look, and why.
        settings: The options that were used.
        notes: Remarks from reading the trial tables.
        files: The files that were read.
    """

    overall: pd.DataFrame
    conditions: pd.DataFrame
    sensitivity: pd.DataFrame
    rt_quantiles: pd.DataFrame
    effects: pd.DataFrame
    reliability: pd.DataFrame
    participants: pd.DataFrame
    participant_conditions: pd.DataFrame
    suspects: pd.DataFrame
    settings: dict[str, Any]
    notes: list[str]
    files: list[str]

    def __repr__(self) -> str:
        study = self.overall.iloc[-1]
        size = f"{study['trials']:,} trials from {study['participants']:,} participants"
        return f"<Behaviour: {size}, {study['accuracy']:.1%} correct>"

    def _repr_html_(self) -> str:
        shown = ["participants", "trials", "accuracy", "d_prime", "criterion", "median_rt"]
        # The tail, since the last row is the one that spans the categories.
        return preview_html(self, self.overall.set_index("category")[shown].tail(PREVIEW))


def describe_behaviour(
    trials: TrialSource | Iterable[TrialSource],
    *,
    min_rt: float = FAST_GUESS_SECONDS,
    max_rt: float | None = None,
    exclude: str | Collection[str | int] = (),
    mix_run_modes: bool = False,
    seed: int = 0,
) -> Behaviour:
    """Measure accuracy, d', criterion, RT quantiles, effects and reliability, with no model.

    Args:
        trials: Trial tables, as files, folders or DataFrames.
        min_rt: Leave out faster answers, in seconds.
        max_rt: Leave out slower answers, in seconds.
        exclude: The ID or IDs of participants to leave out.
        mix_run_modes: Whether to keep pilot and simulated runs beside real ones.
        seed: Sets the random halves for the reliability, and nothing else.

    Returns:
        The tables, which `write_behaviour_report` turns into files and a page.

    Example:
        >>> import pandas as pd
        >>> from analysis import describe_behaviour
        >>> answers = {"same_identity": [1, 1, 0, 0], "response": ["same"] * 3 + ["different"]}
        >>> trials = pd.DataFrame(answers).assign(
        ...     participant="01", study_image=list("abcd"), test_image=list("abba"), rt=0.6
        ... )
        >>> describe_behaviour(trials).overall["accuracy"].item()
        0.75
    """
    if not 0 <= min_rt < np.inf or not (max_rt is None or min_rt < max_rt < np.inf):
        raise InputError("--min-rt must be 0 or more, and below --max-rt. Both are in seconds.")
    read = read_trials(trials, mix_run_modes=mix_run_modes)
    notes, files = read.attrs["notes"], read.attrs["files"]
    exclude = [exclude] if isinstance(exclude, str) else sorted(map(str, exclude))
    if unknown := sorted(set(exclude) - set(read["participant"].unique())):
        raise InputError(f"--exclude names {unknown[0]!r}, but there is no such participant.")
    reasons = {
        "excluded": read["participant"].isin(exclude),
        "unanswered": read["response"] == "",
        "too_fast": read["rt"] < min_rt,
        "too_slow": read["rt"] > (max_rt or np.inf),
    }
    fate = pd.Series(np.select(list(reasons.values()), list(reasons), "analysed"))
    if not (fate == "analysed").any():
        counts = ", ".join(
            f"{n} {name.replace('_', ' ')}" for name, n in fate.value_counts().items()
        )
        raise InputError(f"No trial is left to analyse: {counts}. The RT limits are in seconds.")

    scored = score_trials(read[fate == "analysed"])
    factors = factors_of(scored)
    people, cells = score_cells(scored, []), score_cells(scored, factors)
    # d' and c need both identities, so they are given by the other factors.
    by_view = score_cells(scored, factors[1:])
    detection = ["hit_rate", "false_alarm_rate", "d_prime", "criterion"]
    fates = pd.get_dummies(pd.Categorical(fate, TRIAL_FATES)).set_axis(TRIAL_FATES, axis=1)
    counted = fates.groupby([read[name] for name in PERSON], sort=False).sum().reset_index()
    scores = people.drop(columns="trials").astype(dict.fromkeys(PERSON, str))
    return Behaviour(
        overall=group_means(people, [], ["accuracy", "d_prime", "criterion", "median_rt"]),
        conditions=group_means(cells, factors, ["accuracy", "median_rt"]),
        sensitivity=group_means(by_view, factors[1:], detection),
        rt_quantiles=rt_quantiles(scored),
        effects=estimate_effects(cells),
        reliability=split_half_reliability(scored, rng=np.random.default_rng(seed)),
        participants=counted.merge(scores, how="left", on=PERSON),
        participant_conditions=cells,
        suspects=suspect_participants(read[fate != "excluded"]),
        settings={
            "min_rt": min_rt,
            "max_rt": max_rt,
            "exclude": exclude,
            "mix_run_modes": mix_run_modes,
            "seed": seed,
            "run_modes": list(read["run_mode"].unique()),
        },
        notes=notes,
        files=files,
    )
