"""The diffusion model.

Evidence starts at z times a, and diffuses to 0 or to a, with an SD of 1 per root second. Over
trials its drift is normal(v, sv), its relative start is uniform within sz / 2 of z, and the
non-decision time is uniform from t0 to t0 + st0.

The series are those of Feller (1968) for short and for long times, as Navarro and Fuss (2009) use
them. The drift's variability is integrated exactly, and the other two by Gauss's rule.
"""

import functools
import math
from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from fit.accumulators.interface import OWN, RESULT, TIME, UPPER, Accumulator, Quantity
from fit.numerics.compiled import Floats, Integers, entry, inlined, inner
from fit.numerics.vector_math import LOG_ROOT_2PI, exp, log, mills, sin_and_cos_of_pi_times

QUANTITIES = (
    Quantity("v", "drift toward the upper bound", "identity", 0.0, width=2.0, effect=2.0),
    Quantity("a", "distance between the bounds", "log", 1.5, width=0.7, effect=0.4),
    Quantity("z", "relative start", "probit", 0.5, width=0.3, effect=0.25),
    Quantity("sv", "SD of the drift", "log", 0.7, width=1.0, effect=0.5, fixed=0.0),
    Quantity("sz", "range of the relative start", "log", 0.15, width=0.7, effect=0.5, fixed=0.0),
    Quantity("st0", "range of the non-decision time (s)", "log", 0.12, 0.7, effect=0.5, fixed=0.0),
)
# In time over a squared. On either side of it, the terms below are good to 1e-8.
LONG = 0.3


def _gauss(count: int) -> Floats:
    """Nodes and weights for a mean over (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return np.array([(nodes + 1) / 2, weights / 2])


# With these nodes, a density with both ranges is good to about 5e-4 of its value.
OVER_STARTS, OVER_DELAYS, OVER_EVIDENCE = _gauss(7), _gauss(8), _gauss(10)
# The first three modes of the surviving evidence, at each node, times its weight.
MODES = np.sin(np.pi * np.outer(OVER_EVIDENCE[0], [1, 2, 3])) * OVER_EVIDENCE[1][:, None]


@inlined
def _lower_density(t: float, v: float, a: float, w: float, sv: float) -> float:
    """Of ending at the lower bound at time t, from the relative start w."""
    u, spread = t / (a * a), 1 / (1 + sv * sv * t)
    by_u, is_long = 1 / u, u > LONG
    drift = ((sv * a * w) ** 2 - 2 * a * v * w - v * v * t) * spread / 2
    # Three exponentials serve whichever series is due.
    leading = exp(drift - (math.pi**2 / 2 * u if is_long else w * w * by_u / 2))
    p = exp(-(math.pi**2) / 2 * u if is_long else (2 * w - 2) * by_u)
    q = exp(-(2 * w + 2) * by_u)
    sine, cosine = sin_and_cos_of_pi_times(w)
    cube = p * p * p
    long = math.pi * sine * (1 + cube * (4 * cosine + 3 * cube * p * p * (4 * cosine**2 - 1)))
    short = (w - (2 - w) * p + (2 + w) * q - (4 - w) * cube * q) * by_u
    root = math.sqrt(spread if is_long else spread * by_u / (2 * math.pi))
    density = leading * root * (long if is_long else short) / (a * a)
    return density if t > 0 else 0.0


@inlined
def _long_survivor(t: float, v: float, a: float, w: float, sv: float) -> float:
    spread, decay = 1 / (1 + sv * sv * t), exp(-(math.pi**2) / 2 * t / (a * a))
    sine, cosine = sin_and_cos_of_pi_times(w)
    second, third = 2 * cosine * decay**3, (4 * cosine**2 - 1) * decay**8
    total = 0.0
    for node in range(10):
        moved = a * (OVER_EVIDENCE[0, node] - w)
        drift = exp(((sv * moved) ** 2 + 2 * v * moved - v * v * t) * spread / 2)
        total += drift * (MODES[node, 0] + second * MODES[node, 1] + third * MODES[node, 2])
    return 2 * sine * decay * total * math.sqrt(spread)


@inlined
def _image(t: float, v: float, a: float, w: float, sv: float, centre: float) -> float:
    """The mass between the bounds of one of the mirror images that keep them absorbing."""
    moved, per_sd = a * (centre - w), 1 / math.sqrt(t * (1 + sv * sv * t))
    size = v * moved + (sv * moved) ** 2 / 2
    low = -(a * centre + (v + sv * sv * moved) * t) * per_sd
    high = low + a * per_sd
    beyond_low = exp(size - low * low / 2 - LOG_ROOT_2PI) * mills(abs(low))
    beyond_high = exp(size - high * high / 2 - LOG_ROOT_2PI) * mills(abs(high))
    whole = exp(size) if (low <= 0) & (high > 0) else 0.0
    return (
        whole
        + (beyond_low if low > 0 else -beyond_low)
        - (beyond_high if high > 0 else -beyond_high)
    )


@inner
def _add_survivors(given: tuple, start: float, delay: float, weight: float, out: Floats) -> None:
    t, _, v, a, z, sv, sz, st0 = given
    long = short = 0
    for i in range(len(out)):
        time = t[i] - delay * st0[i]
        long += time > LONG * a[i] ** 2
        short += (time > 0) & (time <= LONG * a[i] ** 2)
        out[i] += 0.0 if time > 0 else weight
    for i in range(len(out) if long else 0):
        time = t[i] - delay * st0[i]
        later = _long_survivor(time, v[i], a[i], z[i] + start * sz[i], sv[i])
        out[i] += weight * later if time > LONG * a[i] ** 2 else 0.0
    # The start, and its reflections in the bounds and in each other, with alternating signs.
    for image in range(-3, 4 if short else -3):
        odd = image % 2
        for i in range(len(out)):
            time, w = t[i] - delay * st0[i], z[i] + start * sz[i]
            mass = _image(time, v[i], a[i], w, sv[i], image + odd + (1 - 2 * odd) * w)
            is_short = (time > 0) & (time <= LONG * a[i] ** 2)
            out[i] += (1 - 2 * odd) * weight * mass if is_short else 0.0


@inlined
def _toward_response(given: tuple, i: int, start: float) -> tuple[float, float]:
    """The drift and the relative start, mirrored if need be so that the response is the lower."""
    _, upper, v, _, z, _, sz, _ = given
    w = z[i] + start * sz[i]
    return v[i] * (1 - 2 * upper[i]), w + upper[i] * (1 - 2 * w)


@inner
def _add_densities(given: tuple, start: float, weight: float, out: Floats) -> None:
    t, _, _, a, _, sv, _, st0 = given
    if st0[0] == 0:
        for i in range(len(out)):
            v, w = _toward_response(given, i, start)
            out[i] += weight * _lower_density(t[i], v, a[i], w, sv[i])
        return
    for node in range(OVER_DELAYS.shape[1]):
        place, share = OVER_DELAYS[0, node], weight * OVER_DELAYS[1, node]
        for i in range(len(out)):
            v, w = _toward_response(given, i, start)
            # The density rises steeply from nothing, but smoothly in the log of time.
            onset = min((a[i] * w) ** 2 / (25 + 2 * abs(v) * a[i] * w), t[i] / 2)
            earliest = max(t[i] - st0[i], onset)
            span = log(t[i] / earliest)
            time = earliest * exp(place * span)
            density = _lower_density(time, v, a[i], w, sv[i]) * time * span / st0[i]
            out[i] += share * density if t[i] > 0 else 0.0


def kernel(values: Floats, first: int, last: int, wants_density: int, variant: int) -> float:
    out, z, sz = (
        values[RESULT, first:last],
        values[OWN + 2, first:last],
        values[OWN + 4, first:last],
    )
    t, upper = values[TIME, first:last], values[UPPER, first:last]
    v, a = values[OWN, first:last], values[OWN + 1, first:last]
    sv, st0 = values[OWN + 3, first:last], values[OWN + 5, first:last]
    given = (t, upper, v, a, z, sv, sz, st0)
    for i in range(len(out)):
        out[i] = 0.0 if sz[i] < 2 * min(z[i], 1 - z[i]) else np.nan
    # A range is 0 on one trial only if it is fixed there.
    for k in range(OVER_STARTS.shape[1] if sz[0] else 1):
        start, weight = OVER_STARTS[0, k] - 0.5, OVER_STARTS[1, k] if sz[0] else 1.0
        if wants_density:
            _add_densities(given, start, weight, out)
            continue
        for node in range(OVER_DELAYS.shape[1] if st0[0] else 1):
            share = OVER_DELAYS[1, node] if st0[0] else 1.0
            _add_survivors(given, start, OVER_DELAYS[0, node], weight * share, out)
    return 0.0


# The normal scores at which exit times are tabulated reach this far, in this many steps.
REACH, STEPS = 6.0, 2400


@functools.cache
def _exit_times() -> Floats:
    """Quantiles of the time in which a diffusion without drift first strays 1 from its start."""
    times, odd = np.geomspace(0.02, 20, 20_000), np.arange(1, 80, 2)[:, None]
    terms = (-1.0) ** (odd // 2) / odd * np.exp(-((odd * np.pi) ** 2) * times / 8)
    done = 1 - 4 / np.pi * terms.sum(axis=0)
    wanted = [math.erfc(-z / math.sqrt(2)) / 2 for z in np.linspace(-REACH, REACH, STEPS + 1)]
    return np.interp(wanted, done, times)


@entry
def _diffuse(v: Floats, a: Floats, x: Floats, exits: Floats, rng: Generator) -> tuple:
    """Jump to the edge of a symmetric interval, again and again (Tuerlinckx et al. 2001).

    That needs no time step. A drift tilts the exit time's density, which a rejection allows for.
    """
    upper, times = np.empty(len(v), np.int64), np.zeros(len(v))
    for i in range(len(v)):
        position = x[i]
        while 1e-9 < position < a[i] - 1e-9:
            radius = min(position, a[i] - position, 1 / abs(v[i]))
            place = (min(max(rng.standard_normal() / REACH, -1), 0.999999) + 1) * STEPS / 2
            step, tilt = int(place), v[i] * radius
            time = exits[step] + (place - step) * (exits[step + 1] - exits[step])
            if rng.standard_exponential() > tilt * tilt * time / 2:
                times[i] += radius * radius * time
                position += radius if rng.random() * (1 + math.exp(-2 * tilt)) < 1 else -radius
        upper[i] = position > a[i] / 2
    return upper, times


def simulate(values: Mapping[str, Floats], variant: int, rng: Generator) -> tuple[Integers, Floats]:
    v, a, z, sv, sz, st0, t0 = (
        values[name][0] for name in ("v", "a", "z", "sv", "sz", "st0", "t0")
    )
    start = a * (z + sz * (rng.random(len(v)) - 0.5))
    upper, times = _diffuse(rng.normal(v, sv), np.array(a), start, _exit_times(), rng)
    return upper, times + t0 + st0 * rng.random(len(v))


DDM = Accumulator(
    "diffusion model",
    "Ratcliff & McKoon, 2008",
    "Ratcliff, R., & McKoon, G. (2008). The diffusion decision model: Theory and data for "
    "two-choice decision tasks. Neural Computation, 20, 873-922.",
    QUANTITIES,
    kernel,
    simulate,
    is_race=False,
)
