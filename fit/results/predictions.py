"""How trials simulated from a fit compare with the real ones."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fit.design.category import TOTAL
from fit.design.objects import has_images
from fit.design.problem import Problem
from fit.numerics.compiled import Floats
from fit.numerics.streams import random_stream
from fit.results.fit import Fit
from fit.results.leads import stacked_trials
from fit.results.trial_scores import image_pairs, replicate_draws

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# Fewer responses than this give no quantiles.
MIN_RESPONSES = 5
# RTs are pooled in this many bins up to the window's end, so that memory stays small.
BINS = 4000
DISTANCE_BINS = 5
THIRDS = ("1 low", "2 middle", "3 high")
MAX_CONDITIONS = 24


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
    responses = pd.Index(dict.fromkeys(r for fit in fits for r in fit.problem.coding.responses))
    # Trials are sorted into right and wrong or, if none is right, by their response.
    right, share = None, f"p_{responses[1]}"
    classes = {f"p_{response}": f"{response}_rt" for response in responses}
    if "correct_response" in trials:
        right, share = responses.get_indexer(pd.Index(trials["correct_response"])), "accuracy"
        classes = {"": "wrong_rt", "accuracy": "correct_rt"}
    conditions = np.concatenate([conditions_of(fit.problem) for fit in fits])
    pairs = trials if has_images(trials) else trials.assign(study_image="", test_image="").iloc[:0]
    summaries: list[_Conditions | _Means] = [
        _Conditions(trials.assign(cell=conditions), classes),
        _Means(trials, ["category", "participant"], share),
        _Means(pairs, ["category", "study_image", "test_image", "cell"], share),
    ]
    observed = responses.get_indexer(pd.Index(trials["response"])), trials["rt"].to_numpy()
    values = []
    for said, rt in chain([observed], _simulated(fits, responses, rng)):
        sorted_into = said if right is None else 1 * (said == right)
        values.append([summary.of(sorted_into, rt) for summary in summaries])
    tables = zip(summaries, zip(*values, strict=True), strict=True)
    return Predictions(*(_beside(summary.labels, np.array(rows)) for summary, rows in tables))


def conditions_of(problem: Problem) -> NDArray[np.object_]:
    """Each trial's condition: its level of each of the model's variables, as far as there is room.

    A covariate is cut into thirds. A drift model, or a model with no variables, adds the cells.
    """
    parts = []
    if problem.coding.drift_model or not problem.variables.shape[1]:
        parts.append(problem.trials["cell"].astype(str))
    for name, column in sorted(
        problem.variables.items(), key=lambda each: each[1].dtype != "category"
    ):
        if column.dtype != "category" and column.nunique() > len(THIRDS):
            third = np.ceil(len(THIRDS) * column.rank(pct=True)).astype(int) - 1
            column = f"{name} " + third.map(dict(enumerate(THIRDS)))
        elif column.dtype != "category":
            column = f"{name} " + column.map("{:g}".format)
        elif any(
            set(column.unique()) & set(other.unique())
            for n, other in problem.variables.items()
            if n != name
        ):
            column = f"{name} " + column.astype(str)
        if (
            not parts
            or len(pd.concat([*parts, column], axis=1).drop_duplicates()) <= MAX_CONDITIONS
        ):
            parts.append(column.astype(str))
    return functools.reduce(lambda first, more: first + ", " + more, parts).to_numpy(object)


def _simulated(
    fits: list[Fit], responses: pd.Index, rng: np.random.Generator
) -> Iterator[tuple[NDArray, Floats]]:
    """Positions in `responses`, and RTs, for all the fits' trials, one data set at a time."""
    places = [responses.get_indexer(pd.Index(fit.problem.coding.responses)) for fit in fits]
    runs = [f.problem.replicates(replicate_draws(f.thetas), f.drifts(), rng=rng) for f in fits]
    for parts in zip(*runs, strict=False):
        said = [place[part[0]] for place, part in zip(places, parts, strict=True)]
        yield np.concatenate(said), np.concatenate([part[1] for part in parts])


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
    scores = scores.rename(columns={"p_tracked": "p_different"})
    different = 1.0 * (trials["response"] == "different")
    for measure, observed in {"p_different": different, "mean_rt": trials["rt"]}.items():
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
    """The `share` of trials in class 1, and the mean RT, within groups of trials."""

    def __init__(self, trials: pd.DataFrame, by: list[str], share: str) -> None:
        grouped = trials.groupby(by, observed=True)
        self.codes, sizes = grouped.ngroup().to_numpy(), grouped.size()
        self.sizes, groups = sizes.to_numpy(), sizes.rename("trials").reset_index()
        measures = [groups.assign(measure=measure) for measure in (share, "mean_rt")]
        self.labels = pd.concat(measures, ignore_index=True)

    def of(self, classes: NDArray, rt: Floats) -> Floats:
        values = (x[: len(self.codes)] for x in (classes == 1, rt))
        return np.concatenate([np.bincount(self.codes, x) / self.sizes for x in values])


class _Conditions:
    """Each class's share and RT quantiles, by cell in each category and in all.

    `classes` has the name of each one's share, if that is wanted, and of its RTs.
    """

    def __init__(self, trials: pd.DataFrame, classes: dict[str, str]) -> None:
        category, categories = pd.factorize(trials["category"])
        # "same" comes first, as in the behavioural report.
        is_matching = bool(trials["cell"].str.match("same|different").all())
        cells = pd.Index(sorted(trials["cell"].unique(), reverse=is_matching))
        cell = cells.get_indexer(pd.Index(trials["cell"]))
        longest = min(trials["window_end"].max(), 3 * trials["rt"].max())
        self.shape = (len(categories), len(cells), len(classes), BINS)
        self.codes, self.bin_width = category * len(cells) + cell, longest / (BINS - 1)
        self.wanted = [bool(share) for share in classes]
        measures = [(share, np.nan) for share in classes if share]
        measures += [(name, q) for name in classes.values() for q in QUANTILES]
        rows = [(c, cell, *m) for c in [*categories, TOTAL] for cell in cells for m in measures]
        self.labels = pd.DataFrame(rows, columns=["category", "cell", "measure", "quantile"])

    def of(self, classes: NDArray, rt: Floats) -> Floats:
        bins = np.rint(np.minimum(rt / self.bin_width, BINS - 1)).astype(int)
        bins += (self.shape[2] * self.codes + classes) * BINS
        counts = np.bincount(bins, minlength=np.prod(self.shape)).reshape(self.shape)
        below = np.concatenate([counts, counts.sum(axis=0, keepdims=True)]).cumsum(axis=3)
        totals = below[..., -1:]
        with np.errstate(invalid="ignore"):
            shares = totals[:, :, self.wanted, 0] / totals.sum(axis=2)
        quantiles = np.stack([(below >= q * totals).argmax(axis=3) for q in QUANTILES], axis=3)
        times = np.where(totals >= MIN_RESPONSES, quantiles * self.bin_width, np.nan)
        return np.concatenate([shares, times.reshape(*times.shape[:2], -1)], axis=2).ravel()
