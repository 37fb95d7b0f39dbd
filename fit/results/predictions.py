"""How trials simulated from a fit compare with the real ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fit.design.objects import same_identity
from fit.design.problem import TOTAL
from fit.numerics.compiled import Floats
from fit.numerics.streams import random_stream
from fit.results.fit import Fit
from fit.results.leads import stacked_trials
from fit.results.trial_scores import image_pairs, replicate_draws, simulate_trials

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# Fewer responses than this give no quantiles.
MIN_RESPONSES = 5
# RTs are pooled in bins of this share of the window, so that memory stays small.
BINS = 4000
DISTANCE_BINS = 5


@dataclass(frozen=True)
class Predictions:
    """Observed values beside the mean and the 95% range of their posterior predictions."""

    conditions: pd.DataFrame
    participants: pd.DataFrame
    pairs: pd.DataFrame


def predict(fits: list[Fit]) -> Predictions:
    """Posterior predictions for one model's fits, one per category."""
    trials = stacked_trials(fits)
    rng = random_stream(fits[0].problem.options.seed, "predictions", fits[0].problem.model)
    right_answer = same_identity(trials)
    longest = max(fit.problem.window[1] for fit in fits)
    summaries: list[_Conditions | _Means] = [
        _Conditions(trials, longest),
        _Means(trials, ["category", "participant"]),
        _Means(trials, ["category", "study_image", "test_image", "cell"]),
    ]
    data_sets = chain([(trials["same"].to_numpy(), trials["rt"].to_numpy())], _simulated(fits, rng))
    values = [[each.of(same == right_answer, rt) for each in summaries] for same, rt in data_sets]
    tables = zip(summaries, zip(*values, strict=True), strict=True)
    return Predictions(*(_beside(summary.labels, np.array(rows)) for summary, rows in tables))


def _simulated(fits: list[Fit], rng: np.random.Generator) -> Iterator[tuple[NDArray, Floats]]:
    """Responses and RTs for all the fits' trials, one data set at a time."""
    draws = [zip(replicate_draws(fit.thetas), fit.drifts(), strict=True) for fit in fits]
    for draw in zip(*draws, strict=False):
        parts = [simulate_trials(f.problem, *d, rng=rng) for f, d in zip(fits, draw, strict=True)]
        same, rt = map(np.concatenate, zip(*parts, strict=True))
        yield same, rt


def misses(predicted: pd.DataFrame) -> pd.DataFrame:
    """One row for each participant or pair of a `Predictions` table, the worst explained first.

    Each has the measure that is further from its prediction, and `z`, that distance in SDs.
    """
    # One trial's worth of spread is added, as a prediction of certainty has none.
    spread = np.hypot(predicted["predicted_sd"], 0.5 / predicted["trials"])
    scored = predicted.assign(z=(predicted["observed"] - predicted["predicted"]) / spread)
    labels = list(predicted.columns[: predicted.columns.get_loc("trials")])
    ordered = scored.sort_values("z", key=np.abs, ascending=False).drop_duplicates(labels)
    # The score leads, since long names can push the last columns out of view.
    return ordered[["z", "measure", "observed", "predicted", "trials", *labels]]


def by_distance(fits: list[Fit]) -> pd.DataFrame:
    """Behaviour and one model's predictions, in bins of that model's distances within each cell.

    `observed_se` is the error of a bin's mean across its image pairs.
    """
    trials = stacked_trials(fits).assign(
        distance=np.concatenate([fit.problem.distances for fit in fits])
    )
    scores = pd.concat([fit.scores for fit in fits], ignore_index=True)
    # Equal distances share a rank, and so a bin.
    rank = trials.groupby("cell", observed=True)["distance"].rank(pct=True)
    keys = [trials["cell"].astype(str), np.ceil(rank * DISTANCE_BINS).rename("bin")]
    pairs, tables = image_pairs(trials), {}
    for measure, observed in {"p_different": 1.0 - trials["same"], "mean_rt": trials["rt"]}.items():
        values = trials[["distance"]].assign(observed=observed, predicted=scores[measure])
        bins = values.groupby(keys)
        residuals = observed - bins["observed"].transform("mean")
        squares = (residuals.groupby([*keys, pairs]).sum() ** 2).groupby(level=[0, 1])
        count = squares.size()
        error = np.sqrt(squares.sum() * count / (count - 1).where(count > 1)) / bins.size()
        tables[measure] = bins.mean().assign(observed_se=error, pairs=count, trials=bins.size())
    return (
        pd.concat(tables, names=["measure"])
        .reset_index()
        .drop(columns="bin")
        .assign(category=TOTAL)
    )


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
