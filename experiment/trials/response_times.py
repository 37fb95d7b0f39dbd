"""Read response times as seconds, whichever unit a file has them in."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lookalike.errors import InputError
from lookalike.tables import Table

# The names that the column may have, each with its units per second where the name states them.
RT_COLUMNS = {"rt": None} | {
    form.format(unit): per_second
    for unit, per_second in {"s": 1, "ms": 1000}.items()
    for form in ("rt_{}", "rt ({})", "rt({})", "rt [{}]")
}
# Times between these could be very slow seconds or impossibly fast milliseconds.
SURELY_SECONDS, SURELY_MILLISECONDS = 20, 100
# So many trials in a row that suit only the other unit are no lapse of attention. Fewer would find
# shorter pasted parts, but also refuse a spell of holding a key down.
OTHER_UNIT_TRIALS = 20
# So many steps of a clock cannot be chance, and none is shorter than a fast response, in seconds.
CLOCK_STEPS, SHORTEST_STEP = 10, 0.2
# Beyond one, this share of negative times is more than slips of the timer explain.
MAX_NEGATIVE_SHARE = 0.005


def rt_column(table: Table) -> str:
    """Find the column of response times.

    Args:
        table: A trial table.

    Returns:
        The one of `RT_COLUMNS` that it has, or else `rt`.
    """
    return next((name for name in RT_COLUMNS if table.has(name)), "rt")


def read_times(
    table: Table, answered: NDArray[np.bool_], participants: NDArray[np.object_]
) -> dict[str, NDArray[np.float64]]:
    """Read the times of a trial table, and refuse what cannot be response times.

    Args:
        table: The trial table.
        answered: Which rows have a response.
        participants: Each row's participant.

    Returns:
        `rt`, which is NaN without an answer, and `deadline` if there is one, both in seconds.
    """
    column = rt_column(table)
    rt = np.where(answered, table.numbers(column), np.nan)
    table.refuse(answered & np.isnan(rt), lambda _: "there is a response, but rt is missing.")
    if answered.any():
        _refuse_many_negative(table, rt, answered.sum())
        table.refuse(
            _clock_starts(rt, RT_COLUMNS[column], participants),
            lambda _: (
                "from here rt rises on every trial, or nearly, as a running clock does. "
                "Subtract the time at which each test image appeared."
            ),
        )
        per_second = RT_COLUMNS[column] or _infer_unit(table.source, rt[answered])
        table.refuse(
            _in_other_unit(rt, per_second, participants),
            lambda i: (
                f"rt is {rt[i]:g}. Like its neighbours, it is not in the unit of the other "
                "trials. Give every rt in seconds."
            ),
        )
        rt /= per_second
        if per_second > 1:
            table.notes.append(f"{table.source}: converted rt from milliseconds to seconds.")
    if not table.has("deadline") or np.isnan(deadline := table.numbers("deadline")).all():
        return {"rt": rt}
    table.refuse(
        deadline <= 0,
        lambda i: f"deadline is {deadline[i]:g}. Where there was none, leave it empty.",
    )
    deadline = np.where(deadline >= SURELY_MILLISECONDS, deadline / 1000, deadline)
    return {"rt": rt, "deadline": deadline}


def _refuse_many_negative(table: Table, rt: NDArray[np.float64], answers: int) -> None:
    """A rare one is kept, and is too fast for any analysis. Many are a code, as for errors."""
    if (rt < 0).sum() > min(1 + MAX_NEGATIVE_SHARE * answers, answers / 10):
        table.refuse(
            rt < 0,
            lambda i: (
                f"rt is negative ({rt[i]:g}), too often for a slip of the timer. If the sign marks "
                "errors, remove it. If it marks no answer, leave response empty there."
            ),
        )


def _clock_starts(
    rt: NDArray[np.float64], per_second: int | None, participants: NDArray[np.object_]
) -> NDArray[np.bool_]:
    """The first answer of each participant whose times climb in steps of about one trial.

    A table that was sorted by rt climbs too, but in steps that are small and very unequal.
    """
    times = pd.Series(rt).dropna()
    people = pd.factorize(participants)[0][times.index]
    steps = times.groupby(people).diff().groupby(people)
    # A clock may start again in each block, so a tenth of the steps are let off.
    short, usual = steps.quantile(0.1, interpolation="lower"), steps.median()
    least = SHORTEST_STEP * (per_second or (1000 if (times % 1 == 0).all() else 1))
    clocks = (steps.count() >= CLOCK_STEPS) & (short >= np.maximum(least, 0.4 * usual))
    firsts = times.index.to_series().groupby(people).first()
    return np.isin(np.arange(len(rt)), firsts[clocks])


def _infer_unit(source: str, rt: NDArray[np.float64]) -> int:
    # The slow end tells the unit even of someone who mostly holds a key down.
    slow = np.quantile(rt, 0.9, method="lower")
    whole = bool((rt % 1 == 0).all())
    if whole and slow <= 5 and (np.ptp(rt) > 0 or slow == 0):
        raise InputError(
            f"{source}: rt holds only small whole numbers. Its decimals were rounded away, or a "
            "decimal comma without quotation marks moved them to the next column. "
            "If they are right, name the column rt_s or rt_ms."
        )
    if slow <= (5 if whole else SURELY_SECONDS):
        return 1
    if (whole or slow >= SURELY_MILLISECONDS) and np.median(rt) <= 1000 * SURELY_SECONDS:
        return 1000
    raise InputError(
        f"{source}: rt values such as {slow:g} suit neither seconds nor milliseconds. "
        "Name the column rt_s or rt_ms to say which they are."
    )


def _in_other_unit(
    rt: NDArray[np.float64], per_second: int, participants: NDArray[np.object_]
) -> NDArray[np.bool_]:
    """Stretches or whole participants in another unit, which a fit would drop as outliers."""
    if per_second == 1:
        odd = rt >= SURELY_MILLISECONDS
    else:
        # A held key gives small times too, but many of them are smaller or larger than these.
        odd = (rt > 0.15) & (rt < 5) & (np.round(rt, 1) != rt)
    if not odd.any():
        return odd
    answered = pd.Series(odd)[~np.isnan(rt)]
    mostly = answered.groupby(participants[answered.index]).transform("mean") > 0.75
    stretch = answered.rolling(OTHER_UNIT_TRIALS).mean().shift(1 - OTHER_UNIT_TRIALS) > 0.75
    return odd & (mostly | stretch).reindex(range(len(rt)), fill_value=False).to_numpy()
