"""Accuracy, signal detection and RT quantiles. Each participant counts once in a mean."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

FACTORS = ("identity", "viewpoint", "size")
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# The columns that pick out one participant's trials in one category.
PERSON = ["category", "participant"]
# An interval or a test from fewer participants than this says nothing.
MIN_GROUP = 3
# The values that a measure can take, to which its interval is cut.
RANGES = {
    "accuracy": (0, 1),
    "hit_rate": (0, 1),
    "false_alarm_rate": (0, 1),
    "median_rt": (0, None),
}


def score_trials(answered: pd.DataFrame) -> pd.DataFrame:
    """The columns that the measures need, from answered trials of `read_trials`."""
    was_same, said_same = answered["same_identity"] == 1, answered["response"] == "same"
    correct = was_same == said_same
    scored = answered.assign(identity=np.where(was_same, "same", "different"))
    # Categorical, because grouping is then quick, and in the order in which people read them.
    labels = {name: pd.Categorical(scored[name], scored[name].unique()) for name in PERSON} | {
        name: pd.Categorical(scored[name], ["same", "different", ""]) for name in factors_of(scored)
    }
    return pd.DataFrame(labels, answered.index).assign(
        was_same=was_same,
        said_same=said_same,
        correct=correct,
        rt=answered["rt"],
        correct_rt=answered["rt"].where(correct),
        log_rt=np.log(answered["rt"].where(correct & (answered["rt"] > 0))),
    )


def factors_of(table: pd.DataFrame) -> list[str]:
    """Those of identity, viewpoint and size that a table has as columns."""
    return [name for name in FACTORS if name in table]


def signal_detection(
    hits: pd.Series, n_same: pd.Series, false_alarms: pd.Series, n_different: pd.Series
) -> pd.DataFrame:
    """d' and c of the yes/no model. A hit is "same" to a same pair, so c > 0 favours "different".

    Half a trial is added to each of the four counts, so that perfect scores stay finite.
    """
    z_hit = stats.norm.ppf((hits + 0.5) / (n_same + 1))
    z_false = stats.norm.ppf((false_alarms + 0.5) / (n_different + 1))
    measures = {
        "hit_rate": hits / n_same,
        "false_alarm_rate": false_alarms / n_different,
        "d_prime": z_hit - z_false,
        "criterion": -(z_hit + z_false) / 2,
    }
    table = pd.DataFrame(measures)
    table.loc[(n_same == 0) | (n_different == 0), ["d_prime", "criterion"]] = np.nan
    return table


def score_cells(scored: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Every measure, for each participant in each category and each cell of the design.

    Args:
        scored: The result of `score_trials`.
        by: The factors whose combinations are the cells.
    """
    groups = scored.assign(
        hit=scored["said_same"] & scored["was_same"],
        false_alarm=scored["said_same"] & ~scored["was_same"],
    ).groupby([*PERSON, *by], observed=True)
    cells = groups.agg(
        trials=("correct", "size"),
        accuracy=("correct", "mean"),
        median_rt=("correct_rt", "median"),
        log_rt=("log_rt", "mean"),
    )
    if "identity" not in by:
        counts = groups[["hit", "was_same", "false_alarm"]].sum()
        n_different = cells["trials"] - counts["was_same"]
        cells = cells.join(
            signal_detection(counts["hit"], counts["was_same"], counts["false_alarm"], n_different)
        )
    return cells.reset_index()


def pooled_name(table: pd.DataFrame) -> str:
    """What the rows that span the categories are called."""
    return "all categories" if (table["category"] == "all").any() else "all"


def with_pooled(table: pd.DataFrame) -> pd.DataFrame:
    """The rows, and where there are several categories, the same rows again as one category."""
    names = list(table["category"].unique())
    if len(names) < 2:
        return table
    both = pd.concat([table, table.assign(category=pooled_name(table))], ignore_index=True)
    return both.assign(category=pd.Categorical(both["category"], [*names, pooled_name(table)]))


def can_estimate_error(n: Any, spread: Any) -> Any:
    """Whether `n` people's values, with this SD or standard error, can give an interval.

    People who all agree exactly, as at ceiling, cannot.
    """
    return (n >= MIN_GROUP) & (spread > 1e-12)


def group_means(cells: pd.DataFrame, by: list[str], measures: list[str]) -> pd.DataFrame:
    """Means over participants, with 95% t intervals, by category and across the categories.

    Args:
        cells: The result of `score_cells`.
        by: The factors that it was given.
        measures: The columns to average.
    """
    keys = ["category", *by]
    people = with_pooled(cells).groupby([*keys, "participant"], observed=True)
    groups = people[measures].mean().groupby(keys, observed=True)
    table = pd.DataFrame({"participants": groups.size()})
    table["trials"] = people["trials"].sum().groupby(keys, observed=True).sum()
    for name in measures:
        mean, n, error = groups[name].mean(), groups[name].count(), groups[name].sem()
        margin = (stats.t.ppf(0.975, n - 1) * error).where(can_estimate_error(n, error))
        table[name] = mean
        for end, value in {"low": mean - margin, "high": mean + margin}.items():
            table[f"{name}_{end}"] = value.clip(*RANGES.get(name, ()))
    return table.reset_index()


def rt_quantiles(scored: pd.DataFrame) -> pd.DataFrame:
    """Quantiles of all participants' trials together, as few make enough errors for their own."""
    keys = ["category", *factors_of(scored), "outcome"]
    outcome = pd.Categorical(np.where(scored["correct"], "correct", "wrong"))
    groups = with_pooled(scored.assign(outcome=outcome)).groupby(keys, observed=True)["rt"]
    quantiles = {f"q{100 * level:.0f}": groups.quantile(level) for level in QUANTILES}
    return pd.DataFrame({"trials": groups.size(), **quantiles}).reset_index()
