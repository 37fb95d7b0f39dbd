"""The paper's race: its parameters, exact density and simulator.

Two accumulators start uniformly in (0, A) and rise to A + B. The drift of "same" is
normal(v, s_same) and that of "different" normal(1 - v, s_diff), neither truncated. The response
time is the winner's time plus t0. `race` arguments hold `RACE_PARAMETERS`, in that order.

Everything here works in logarithms and stays accurate far into the tails. `kernel` is the
fast likelihood, and hands its hard cases to this module.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fit.numerics.compiled import Floats, Integers, entry, inner
from fit.numerics.vector_math import LOG_ROOT_2PI

RACE_PARAMETERS = ("A", "B", "t0", "s_same", "s_diff")
# Tries at a race that ends inside the window, before the slower inversion takes over.
REDRAWS = 30


@inner
def _tail_ratios(z: float) -> tuple[float, float]:
    """For z >= 0: the normal's tail, and that tail's integral, each over the density at z."""
    if z < 12:
        mills = 0.5 * math.erfc(z / math.sqrt(2)) * math.exp(z * z / 2 + LOG_ROOT_2PI)
        return mills, 1 - z * mills
    fraction = 0.0
    for k in range(10, 0, -1):
        fraction = k / (z + fraction)
    return 1 / (z + fraction), fraction / (z + fraction)


@entry
def accumulator(t: float, A: float, B: float, v: float, s: float) -> tuple[float, float]:
    """One accumulator's log density of finishing at time t, and log chance of finishing later.

    Both are means over the start point, that is, over the standardised drifts from `low` to
    `low + width` that finish exactly at t.
    """
    if t <= 0:
        return -np.inf, 0.0
    low, width = (B / t - v) / s, A / (t * s)
    high = low + width
    near = low if low > 0 else min(high, 0.0)
    log_peak = -near * near / 2 - LOG_ROOT_2PI
    if width * (abs(low) + 1) < 0.05:
        # Differences of antiderivatives would cancel here, and three Gauss points are exact.
        density = tail = 0.0
        for node, weight in ((-(0.15**0.5), 5 / 18), (0.0, 4 / 9), (0.15**0.5, 5 / 18)):
            offset = width * (0.5 + node)
            z = low + offset
            height = math.exp((near - z) * (near + z) / 2)
            mills = _tail_ratios(abs(z))[0] * height
            density += weight * height * (B / t + s * offset)
            tail += weight * (mills if z < 0 or low > 0 else math.exp(-log_peak) - mills)
    else:
        density = tail = 0.0
        for z, speed, sign in ((low, B / t, 1.0), (high, (A + B) / t, -1.0)):
            side = 1.0 if z > 0 else -1.0
            height = math.exp((near - z) * (near + z) / 2) / width
            mills, integral = _tail_ratios(abs(z))
            density += sign * height * (side * speed * mills + s * integral)
            tail += (sign if low > 0 else -sign) * height * integral
        if low <= 0 < high:
            density += v * math.exp(-log_peak) / width
            tail += high * math.exp(-log_peak) / width
    # `tail` is the smaller side: the chance of having finished if low > 0, else its complement.
    log_tail = log_peak + math.log(tail)
    log_survivor = math.log1p(-math.exp(log_tail)) if low > 0 else log_tail
    return log_peak + math.log(density / (t * s)), log_survivor


@entry
def race_at(rt: float, v: float, race: Floats) -> tuple[float, float, float]:
    """Log densities of "same" and of "different" at `rt`, and the log chance of neither by then."""
    same, same_later = accumulator(rt - race[2], race[0], race[1], v, race[3])
    different, different_later = accumulator(rt - race[2], race[0], race[1], 1 - v, race[4])
    return same + different_later, different + same_later, same_later + different_later


@entry
def log_window_mass(lower: float, upper: float, v: float, race: Floats) -> float:
    """The log chance that the race ends between `lower` and `upper`."""
    at_lower, at_upper = race_at(lower, v, race)[2], race_at(upper, v, race)[2]
    if at_upper >= at_lower:
        return -np.inf
    return at_lower + math.log(-math.expm1(at_upper - at_lower))


@inner
def _run_race(v: float, race: Floats, rng: Generator) -> tuple[bool, float]:
    """Whether "same" wins, and the RT, which is infinite if both drifts are negative."""
    A, B, t0 = race[0], race[1], race[2]
    same = (v + race[3] * rng.standard_normal()) / (B + A * rng.random())
    different = (1 - v + race[4] * rng.standard_normal()) / (B + A * rng.random())
    speed = max(same, different)
    return same > different, t0 + 1 / speed if speed > 0 else np.inf


@inner
def _invert_race(
    v: float, race: Floats, lower: float, upper: float, rng: Generator
) -> tuple[bool, float]:
    """A race that ends inside the window, however unlikely that is."""
    at_lower, at_upper = race_at(lower, v, race)[2], race_at(upper, v, race)[2]
    if at_upper >= at_lower:
        return rng.random() < 0.5, lower + (upper - lower) * rng.random()
    wanted = at_lower + math.log1p(rng.random() * math.expm1(at_upper - at_lower))
    while upper - lower > 1e-9:
        middle = (lower + upper) / 2
        lower, upper = (middle, upper) if race_at(middle, v, race)[2] > wanted else (lower, middle)
    log_same, log_different, _ = race_at(upper, v, race)
    return rng.random() * (1 + math.exp(log_different - log_same)) < 1, upper


@entry
def simulate(
    v: Floats, counts: Integers, races: Floats, window: Floats, inside: bool, rng: Generator
) -> tuple[NDArray[np.bool_], Floats]:
    """One trial per drift: whether the response is "same", and its RT.

    Observer i has the next `counts[i]` trials and the parameters `races[i]`. `window` holds the
    window's ends and the share of the trials within it that are guesses. With `inside`, every
    trial is within it, and so follows the likelihood exactly.
    """
    lower, upper, lapse = window[0], window[1], window[2]
    same, rt = np.empty(len(v), np.bool_), np.empty(len(v))
    trial = 0
    for observer in range(len(counts)):
        for _ in range(counts[observer]):
            for _attempt in range(REDRAWS if inside else 1):
                same[trial], rt[trial] = _run_race(v[trial], races[observer], rng)
                if lower <= rt[trial] <= upper:
                    break
            if inside and not lower <= rt[trial] <= upper:
                same[trial], rt[trial] = _invert_race(v[trial], races[observer], lower, upper, rng)
            if lower <= rt[trial] <= upper and rng.random() < lapse:
                same[trial], rt[trial] = rng.random() < 0.5, lower + (upper - lower) * rng.random()
            trial += 1
    return same, rt
