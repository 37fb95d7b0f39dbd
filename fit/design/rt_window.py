"""Which response times are fitted. The likelihood is conditional on this, so it biases nothing."""

import math

import numpy as np
import pandas as pd

from fit.design.options import LONGEST_WINDOW, FitOptions
from fit.numerics.compiled import Floats
from lookalike.errors import InputError

USUAL_END = 3.0
# If more responses than this share are slower than the usual end, the window widens.
OFTEN = 0.02
MIN_TIME_OUTS = 3
# In seconds. A shorter gap may be a coarse clock's.
MIN_GAP = 0.11
# The number of responses by which a cut is judged.
OUTERMOST = 20
REMOVED = "responses stop abruptly there, as if slower ones had been removed"


def with_deadlines(trials: pd.DataFrame, options: FitOptions) -> pd.DataFrame:
    """Where only some trials state a deadline, the others end as a table of their own would."""
    if "deadline" not in trials or not 0 < (blank := trials["deadline"].isna()).sum() < len(trials):
        return trials
    end = min(options.max_rt or _suitable_end(trials[blank])[0], LONGEST_WINDOW)
    return trials.assign(deadline=trials["deadline"].fillna(end))


def choose_window(trials: pd.DataFrame, options: FitOptions) -> tuple[float, float, str]:
    """One category's window, and the reasons for its ends if those are not plain."""
    category = f"Category {trials['category'].iloc[0]!r}"
    upper, reason = _suitable_end(trials)
    if options.max_rt is not None:
        # Beyond a deadline nobody could respond, but the likelihood would expect them to.
        if "deadline" in trials and trials["deadline"].max() < options.max_rt < math.inf:
            raise InputError(f"{category} has a deadline of {upper:g} s, which max_rt exceeds.")
        upper, reason = options.max_rt, ""
    lower, notes = options.min_rt, []
    if upper <= lower:
        raise InputError(f"{category}: the window would end at {upper:g} s, before min_rt.")
    rts = np.sort(trials["rt"].dropna().to_numpy())
    chosen_by_user = "min_rt" in options.model_fields_set
    if not chosen_by_user and (cut := _sharp_edge(rts, lower)) and cut < upper:
        lower = cut
        notes.append(
            f"{category}: the window starts at {cut:g} s, as responses begin abruptly there, as "
            "if faster ones had been removed."
        )
    if reason:
        notes.append(f"{category}: the window ends at {upper:g} s, as {reason}.")
    return lower, upper, " ".join(notes)


def window_ends(trials: pd.DataFrame, upper: float) -> Floats:
    """Each trial's: its deadline, if that is sooner."""
    if "deadline" not in trials or upper == math.inf:
        return np.full(len(trials), upper)
    return np.fmin(trials["deadline"].to_numpy(float), upper)


def _sharp_edge(rts: Floats, limit: float) -> float | None:
    """The first of `rts`, which are sorted inward from one end, if they stop short of `limit`."""
    if len(rts) <= 10 * OUTERMOST:
        return None
    inward = np.sign(rts[-1] - rts[0])
    first, second = inward * np.diff(rts[[0, OUTERMOST, 2 * OUTERMOST]])
    gap = min(inward * (rts[0] - limit), 0.25 * rts[0])
    # At the rate of the outermost few, as many again were due in the gap. In a natural tail, they
    # would be spread four or five times as widely as the next few.
    return float(rts[0]) if gap > max(first, 0.02) and first <= 2.5 * second else None


def _suitable_end(trials: pd.DataFrame) -> tuple[float, str]:
    rts = np.sort(trials["rt"].dropna().to_numpy())
    if "deadline" in trials and trials["deadline"].notna().any():
        end, several = float(trials["deadline"].max()), trials["deadline"].nunique(False) > 1
        if not several and (cut := _sharp_edge(rts[::-1], end)):
            return cut, REMOVED
        which = (
            "the longest deadline. A trial's own may end it sooner" if several else "the deadline"
        )
        return end, f"that is {which}" if end != USUAL_END or several else ""
    if len(rts) and (slow := np.mean(rts > USUAL_END)) > OFTEN:
        # The slowest response is the last moment known to be before any deadline.
        end = min(math.ceil(2 * np.quantile(rts, 0.99)) / 2, rts[-1], LONGEST_WINDOW)
        return float(end), f"{slow:.0%} of the responses take over {USUAL_END:g} s"
    time_outs, usual = len(trials) - len(rts), rts[rts <= USUAL_END]
    # Time-outs make a deadline likely, so that less of a gap will do.
    if time_outs >= MIN_TIME_OUTS and (cut := _abrupt_end(usual, slowest=5, missing=10, strays=0)):
        return cut, f"responses stop there, and {time_outs} trials timed out"
    with_strays = _abrupt_end(usual, slowest=OUTERMOST, missing=60, strays=len(usual) // 100)
    if cut := with_strays or _sharp_edge(rts[::-1], USUAL_END):
        return cut, REMOVED
    return USUAL_END, ""


def _abrupt_end(rts: Floats, *, slowest: int, missing: int, strays: int) -> float | None:
    """The RT before a gap in which, at the rate of the `slowest` few, `missing` more were due.

    Up to `strays` responses may lie beyond the gap.
    """
    last = np.arange(max(len(rts) - 1 - strays, slowest), len(rts))
    gaps = np.minimum(np.append(rts, USUAL_END)[last + 1] - rts[last], 0.25 * rts[last])
    abrupt = (gaps > MIN_GAP) & (slowest * gaps >= missing * (rts[last] - rts[last - slowest]))
    return float(rts[last[abrupt][0]]) if abrupt.any() else None
