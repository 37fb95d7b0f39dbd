"""The factors by which trials are described: a matching task's own, or the user's columns."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.describe.measures import PERSON, SHARE
from experiment.trials import column_values, is_matching
from lookalike.errors import InputError
from lookalike.table_files import column_key

FACTORS = ("identity", "viewpoint", "size")
SAME_FIRST = ["same", "different"]
EMPTY = "(empty)"
# More are a covariate or a list of items, which leaves most cells with one trial or none.
MAX_CELLS = 200
# What a trial's row says of whose it is and how it was answered.
NOT_CONDITIONS = {*PERSON, "response", "rt", "source_file", "source_row"}
# The columns that stand beside the factors in the result's tables, and in those that lead to them.
TAKEN = {
    *("participants", "trials", "outcome", "accuracy", "median_rt", "log_rt"),
    *("hit_rate", "false_alarm_rate", "d_prime", "criterion", "was_signal", "said_signal"),
    *("timed_rt", "q10", "q30", "q50", "q70", "q90"),
}


def conditions_of(trials: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Each trial's level of each factor, as categoricals in the order in which people read them.

    Args:
        trials: Trials from `read_trials`.
        by: The factors' columns. Without any, a matching table has those of `FACTORS`.
    """
    if is_matching(trials):
        trials = trials.assign(identity=np.where(trials["same_identity"], "same", "different"))
    if not by:
        names = [name for name in FACTORS if name in trials and is_matching(trials)]
        levels = {name: pd.Categorical(trials[name], [*SAME_FIRST, ""]) for name in names}
        return pd.DataFrame(levels, trials.index)
    conditions = pd.DataFrame({column_key(n): _factor(trials, n) for n in by}, trials.index)
    if (cells := math.prod(conditions.nunique())) > MAX_CELLS:
        raise InputError(
            f"--by {','.join(conditions)} makes {cells:,} conditions, and the limit is "
            f"{MAX_CELLS}. Name fewer columns, or group a column's values into a few levels."
        )
    return conditions


def suggest_conditions(trials: pd.DataFrame) -> list[str]:
    """A note that lists the columns that `conditions_of` would take, if there are any."""
    usable = []
    for name in trials.columns.drop("trial", errors="ignore"):
        with contextlib.suppress(InputError):
            usable.append(f"{name} ({conditions_of(trials, [name])[name].nunique()} levels)")
    note = "The trials are described as a whole. To compare conditions, give --by any of: "
    return [f"{note}{', '.join(usable)}."] if usable else []


def _factor(trials: pd.DataFrame, name: str) -> pd.Categorical:
    if (key := column_key(name)) in NOT_CONDITIONS:
        always = " Each category is described anyway." if key == "category" else ""
        raise InputError(f"--by names {name!r}, which is not a condition.{always}")
    values = column_values(trials, name)
    if key in TAKEN or key.startswith(SHARE):
        raise InputError(f"--by names {name!r}, which is also a result's name. Rename the column.")
    codes, levels = pd.factorize(values, sort=True)
    if pd.Series(codes, trials.index).groupby([trials[n] for n in PERSON]).nunique().max() < 2:
        raise InputError(
            f"--by names {name!r}, but no participant has two of its levels in one category. To "
            "describe groups apart, call the column category."
        )
    labels = [
        level if isinstance(level, str) else np.format_float_positional(level, trim="-")
        for level in levels
    ]
    order = SAME_FIRST if set(labels) == set(SAME_FIRST) else labels
    return pd.Categorical(np.array([*labels, EMPTY])[codes], list(dict.fromkeys([*order, EMPTY])))
