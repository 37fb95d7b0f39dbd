"""The log-normal race. The log of each accumulator's finishing time is normal(m, s)."""

from collections.abc import Mapping

import numpy as np

from fit.accumulators.interface import OWN, RESULT, TIME, Accumulator, Quantity, first_to_finish
from fit.numerics.compiled import Floats, Integers
from fit.numerics.vector_math import LOG_ROOT_2PI, exp, log, upper_tail

QUANTITIES = (
    Quantity("m", "mean log finishing time", "identity", -0.5, width=1.0, effect=1.0, slows=True),
    Quantity("s", "SD of the log finishing time", "log", 0.6, width=0.7, effect=0.4),
)


def kernel(values: Floats, first: int, last: int, wants_density: int, variant: int) -> float:
    t, out = values[TIME, first:last], values[RESULT, first:last]
    m, s = values[OWN, first:last], values[OWN + 1, first:last]
    if wants_density:
        for i in range(len(out)):
            log_t, inverse_s = log(t[i]), 1 / s[i]
            density = exp(-0.5 * ((log_t - m[i]) * inverse_s) ** 2 - log_t - LOG_ROOT_2PI)
            out[i] = density * inverse_s if t[i] > 0 else 0.0
    else:
        for i in range(len(out)):
            later = upper_tail((log(t[i]) - m[i]) / s[i])
            out[i] = later if t[i] > 0 else 1.0
    return 0.0


def simulate(
    values: Mapping[str, Floats], variant: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    return first_to_finish(rng.lognormal(values["m"], values["s"]), values["t0"])


LNR = Accumulator(
    "log-normal race",
    "Heathcote & Love, 2012",
    "Heathcote, A., & Love, J. (2012). Linear deterministic accumulator models of simple choice. "
    "Frontiers in Psychology, 3, 292.",
    QUANTITIES,
    kernel,
    simulate,
)
