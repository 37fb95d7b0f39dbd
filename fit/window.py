"""Which response times are fitted. The likelihood is conditional on this, so it biases nothing."""

import math

import numpy as np
import pandas as pd

from fit.compiled import Floats
from fit.options import FitOptions
from lookalike.errors import InputError

USUAL_END = 3.0
# If more responses than this share are slower than the usual end, the window widens.
OFTEN = 0.02
MIN_TIME_OUTS, SLOWEST, SURPRISING_GAP = 3, 5, 10


def choose_window(trials: pd.DataFrame, options: FitOptions) -> tuple[float, float, str]:
    """One category's window, and the reason for its upper end if that is not plain."""
    category = f"Category {trials['category'].iloc[0]!r}"
    upper, reason = _suitable_end(trials)
    if options.max_rt is not None:
        # Beyond a deadline nobody could respond, but the likelihood would expect them to.
        if "deadline" in trials and options.max_rt > trials["deadline"].min():
            raise InputError(f"{category} has a deadline of {upper:g} s, which max_rt exceeds.")
        upper, reason = options.max_rt, ""
    if upper <= options.min_rt:
        raise InputError(f"{category}: the window would end at {upper:g} s, before min_rt.")
    note = f"{category}: the window ends at {upper:g} s, as {reason}." if reason else ""
    return options.min_rt, upper, note


def _suitable_end(trials: pd.DataFrame) -> tuple[float, str]:
    if "deadline" in trials and trials["deadline"].notna().any():
        end, several = float(trials["deadline"].min()), trials["deadline"].nunique(False) > 1
        which = "the shortest deadline" if several else "the deadline"
        return end, f"that is {which}" if end != USUAL_END or several else ""
    rts = np.sort(trials["rt"].dropna().to_numpy())
    time_outs = len(trials) - len(rts)
    if len(rts) and (slow := np.mean(rts > USUAL_END)) > OFTEN:
        end = min(math.ceil(2 * np.quantile(rts, 0.99)) / 2, 120)
        # With time-outs, the slowest response is the last moment known to be before the deadline.
        end = min(end, rts[-1]) if time_outs else end
        return float(end), f"{slow:.0%} of the responses take over {USUAL_END:g} s"
    if time_outs >= MIN_TIME_OUTS and _ends_abruptly(rts):
        return float(rts[-1]), f"responses stop there, and {time_outs} trials timed out"
    return USUAL_END, ""


def _ends_abruptly(rts: Floats) -> bool:
    """Whether, at the rate of the slowest few responses, many slower ones are missing."""
    if len(rts) <= SLOWEST or rts[-1] > USUAL_END - 0.05:
        return False
    gap = min(USUAL_END - rts[-1], 0.25 * rts[-1])
    return bool(SLOWEST * gap >= SURPRISING_GAP * (rts[-1] - rts[-1 - SLOWEST]))
