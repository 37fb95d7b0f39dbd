"""Trials simulated from a model, and how a fit's simulated trials compare with the real ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fit import lba
from fit.comparison import TOTAL
from fit.compiled import Floats
from fit.fitting import random_stream
from fit.kernel import RACE
from fit.likelihood import Likelihood, new_scratch, trial_drifts
from fit.results import Fit

REPLICATES = 100
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# Fewer responses than this give no quantiles.
MIN_RESPONSES = 5
# RTs are pooled in bins of this share of the window, so that memory stays small.
BINS = 4000


def simulate_trials(
    likelihood: Likelihood, theta: Floats, *, inside: bool, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], Floats]:
    """Responses ("same" or not) and RTs for the packed trials. See `fit.lba.simulate`."""
    by_participant = np.ascontiguousarray(theta.T, dtype=np.float64)
    parameters = by_participant[:, RACE:].astype(np.float32)
    v = trial_drifts(likelihood, parameters, new_scratch(likelihood))
    return lba.simulate(v, likelihood.counts, by_participant, likelihood.constants, inside, rng)


@dataclass(frozen=True)
class Predictions:
    """Observed values beside the mean and the 95% range of their posterior predictions."""

    conditions: pd.DataFrame
    participants: pd.DataFrame
    pairs: pd.DataFrame


def predict(fits: list[Fit]) -> Predictions:
    """Posterior predictions for one model's fits, one per category."""
    trials = pd.concat(
        [fit.problem.trials.assign(category=fit.problem.category) for fit in fits],
        ignore_index=True,
    )
    rng = random_stream(fits[0].problem.options.seed, "predictions", fits[0].problem.model)
    likelihoods = [fit.problem.likelihood() for fit in fits]
    right_answer = trials["cell"].astype(str).str.startswith("same").to_numpy()
    longest = max(fit.problem.window[1] for fit in fits)
    summaries: list[_Conditions | _Means] = [
        _Conditions(trials, longest),
        _Means(trials, ["category", "participant"]),
        _Means(trials, ["category", "study_image", "test_image", "cell"]),
    ]
    values = []
    for replicate in range(1 + REPLICATES):
        same, rt = trials["same"].to_numpy(), trials["rt"].to_numpy()
        if replicate:
            drawn = [
                simulate_trials(likelihood, _any_draw(fit, rng), inside=True, rng=rng)
                for likelihood, fit in zip(likelihoods, fits, strict=True)
            ]
            same, rt = map(np.concatenate, zip(*drawn, strict=True))
        values.append([summary.of(same == right_answer, rt) for summary in summaries])
    tables = zip(summaries, zip(*values, strict=True), strict=True)
    return Predictions(*(_beside(summary.labels, np.array(rows)) for summary, rows in tables))


def _any_draw(fit: Fit, rng: np.random.Generator) -> Floats:
    return fit.thetas[tuple(rng.integers(fit.thetas.shape[:2]))]


def _beside(labels: pd.DataFrame, values: Floats) -> pd.DataFrame:
    """`values` has the observed row, and then the simulated ones."""
    simulated = pd.DataFrame(values[1:])
    low, high = np.full((2, values.shape[1]), np.nan)
    whole = ~np.isnan(values[1:]).any(axis=0)
    low[whole], high[whole] = np.quantile(values[1:, whole], [0.025, 0.975], axis=0)
    return labels.assign(
        observed=values[0],
        predicted=simulated.mean().to_numpy(),
        predicted_sd=simulated.std().to_numpy(),
        low=low,
        high=high,
    )


class _Means:
    """Accuracy and mean RT within groups of trials."""

    def __init__(self, trials: pd.DataFrame, by: list[str]) -> None:
        grouped = trials.groupby(by, observed=True)
        self.codes, sizes = grouped.ngroup().to_numpy(), grouped.size()
        self.sizes, groups = sizes.to_numpy(), sizes.rename("trials").reset_index()
        measures = [groups.assign(measure=measure) for measure in ("accuracy", "mean_rt")]
        self.labels = pd.concat(measures, ignore_index=True)

    def of(self, correct: NDArray[np.bool_], rt: Floats) -> Floats:
        return np.concatenate([np.bincount(self.codes, x) / self.sizes for x in (correct, rt)])


class _Conditions:
    """Accuracy, and RT quantiles of right and wrong responses, by cell in each category and all."""

    def __init__(self, trials: pd.DataFrame, longest: float) -> None:
        category, categories = pd.factorize(trials["category"])
        # "same" comes first, as in the behavioural report.
        cells = pd.Index(sorted(trials["cell"].unique(), reverse=True))
        cell = cells.get_indexer(pd.Index(trials["cell"]))
        self.shape = (len(categories), len(cells), 2, BINS)
        self.codes, self.bin_width = category * len(cells) + cell, longest / (BINS - 1)
        measures = [("accuracy", np.nan)]
        measures += [(name, q) for name in ("wrong_rt", "correct_rt") for q in QUANTILES]
        rows = [(c, cell, *m) for c in [*categories, TOTAL] for cell in cells for m in measures]
        self.labels = pd.DataFrame(rows, columns=["category", "cell", "measure", "quantile"])

    def of(self, correct: NDArray[np.bool_], rt: Floats) -> Floats:
        bins = (2 * self.codes + correct) * BINS + np.rint(rt / self.bin_width).astype(int)
        counts = np.bincount(bins, minlength=np.prod(self.shape)).reshape(self.shape)
        below = np.concatenate([counts, counts.sum(axis=0, keepdims=True)]).cumsum(axis=3)
        totals = below[..., -1:]
        with np.errstate(invalid="ignore"):
            accuracy = totals[:, :, 1] / totals.sum(axis=2)
        quantiles = np.stack([(below >= q * totals).argmax(axis=3) for q in QUANTILES], axis=3)
        times = np.where(totals >= MIN_RESPONSES, quantiles * self.bin_width, np.nan)
        return np.concatenate([accuracy, times.reshape(*times.shape[:2], -1)], axis=2).ravel()
