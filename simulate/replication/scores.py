"""From replicates' outcomes to `recovery.csv`. Unconverged replicates are scored like the rest."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fit.numerics.compiled import Floats
from simulate.replication.replicates import Outcome

SIZE = ["participants", "trials", "objects"]
# Below this correlation, estimates explain under half of the true values' variance.
RECOVERED = 0.7
# The chance that a correct sampler fails the calibration test, over all quantities together.
FALSE_ALARM = 0.05
PLOTTED_POINTS = 1500
# The log10 Bayes factor that Jeffreys called decisive.
DECISIVE = 2.0


def replicate_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    return pd.DataFrame(map(_replicate_row, outcomes))


def _replicate_row(outcome: Outcome) -> dict[str, object]:
    row = {name: outcome[name] for name in (*SIZE, "generating", "replicate")}
    row["status"] = "converged" if outcome["converged"] else "unconverged"
    if "error" in outcome:
        row["status"] = "failed"
    for model, value in outcome.get("log_evidence", {}).items():
        row[f"log_evidence_{model}"] = value
    if "winner" in outcome:
        row["winner"] = outcome["winner"]
    return row | {"error": outcome.get("error", "")}


def with_counts(table: pd.DataFrame, replicates: pd.DataFrame) -> pd.DataFrame:
    """Add how many replicates stand behind each row, and how many of those went wrong."""
    keys = [name for name in (*SIZE, "generating") if name in table]
    status = replicates["status"]
    counts = replicates[keys].assign(
        replicates=1, unconverged=status == "unconverged", failed=status == "failed"
    )
    return table.merge(counts.groupby(keys, as_index=False, sort=False).sum(), on=keys, how="right")


def score_parameters(outcomes: Iterable[Outcome]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and a sample of true and recovered values to plot."""
    sums: dict[tuple, Floats] = defaultdict(lambda: np.zeros(9))
    points: dict[tuple, list] = defaultdict(list)
    for outcome in outcomes:
        for level, parameters in outcome.get("estimates", {}).items():
            for name, fits in parameters.items():
                key = (name, level, *(outcome[size] for size in SIZE))
                for true, mean, low, high in (map(np.array, fit) for fit in fits):
                    sums[key] += _sums(true, mean, (low <= true) & (true <= high), level)
                    room = PLOTTED_POINTS - len(points[key])
                    points[key] += [
                        (*key, *pair) for pair in zip(true[:room], mean[:room], strict=True)
                    ]
    labels = ["parameter", "level", *SIZE]
    table = pd.DataFrame(
        [(*key, *_scores(total)) for key, total in sums.items()],
        columns=[*labels, "correlation", "bias", "rmse", "coverage95"],
    )
    sample = pd.DataFrame(
        [row for rows in points.values() for row in rows], columns=[*labels, "true", "recovered"]
    )
    return table[[*labels[:2], *table.columns[len(labels) :], *SIZE]], sample


def _sums(true: Floats, mean: Floats, covered: np.ndarray, level: str) -> Floats:
    # Participants are correlated within a fit: differences between fits would flatter them.
    x, y = (true - true.mean(), mean - mean.mean()) if level == "participant" else (true, mean)
    terms = [np.ones(len(x)), x, y, x * x, y * y, x * y, mean - true, (mean - true) ** 2, covered]
    return np.sum(terms, axis=1)


def _scores(sums: Floats) -> tuple[float, float, float, float]:
    _, x, y, xx, yy, xy, bias, squared_error, coverage = sums / sums[0]
    spreads = (xx - x * x) * (yy - y * y)
    # Any two points lie on a line.
    varies = sums[0] > 2 and min(xx - x * x, yy - y * y) > 1e-12
    return (
        (xy - x * y) / np.sqrt(spreads) if varies else np.nan,
        bias,
        np.sqrt(squared_error),
        coverage,
    )


def score_models(outcomes: Iterable[Outcome]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The confusion matrix as rows, and each replicate's log10 Bayes factors for the truth."""
    rows = []
    for outcome in outcomes:
        log10 = pd.Series(outcome.get("log_evidence", {}), dtype=float) / np.log(10)
        truth, size = outcome["generating"], [outcome[name] for name in SIZE]
        for model in log10.index:
            margin = log10[model] - log10.drop(model).max()
            # Against itself a model has no Bayes factor, so that row has its closest rival's.
            factor = margin if model == truth else log10[truth] - log10[model]
            verdict = [np.nan, np.nan]
            if "winner" in outcome:
                verdict = [float(model == outcome["winner"]), float(model in outcome["over_truth"])]
            rows.append((truth, model, *size, margin > 0, margin >= DECISIVE, *verdict, factor))
    labels = ["generating", "model", *SIZE]
    each = pd.DataFrame(
        rows, columns=[*labels, "won", "decisive", "holds", "over_truth", "log10_bf"]
    )
    table = each.groupby(labels, as_index=False, sort=False).agg(
        wins=("won", "sum"),
        share=("won", "mean"),
        decisive_share=("decisive", "mean"),
        holds_share=("holds", "mean"),
        over_truth_share=("over_truth", "mean"),
        log10_bf_q5=("log10_bf", lambda values: values.quantile(0.05)),
        log10_bf_median=("log10_bf", "median"),
        log10_bf_q95=("log10_bf", lambda values: values.quantile(0.95)),
    )
    return table, each


def score_calibration(outcomes: Iterable[Outcome]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A Kolmogorov-Smirnov test of uniform ranks for each quantity, and the ranks."""
    from scipy import stats

    rows = [
        (name, *(outcome[size] for size in SIZE), rank)
        for outcome in outcomes
        for name, rank in outcome.get("ranks", {}).items()
    ]
    ranks = pd.DataFrame(rows, columns=["parameter", *SIZE, "rank"])
    groups, scores = ranks.groupby(["parameter", *SIZE], sort=False)["rank"], []
    for key, values in groups:
        test, level = stats.kstest(values, "uniform"), FALSE_ALARM / groups.ngroups
        limit = stats.kstwo.isf(level, len(values))
        scores.append((*key, test.statistic, limit, test.pvalue, test.pvalue >= level))
    columns = ["parameter", *SIZE, "distance", "limit", "p", "passed"]
    return pd.DataFrame(scores, columns=columns), ranks
