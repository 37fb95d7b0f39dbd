"""The racing diffusion model.

Each accumulator starts uniformly in (0, A), and diffuses to A + B with a drift of v and an SD of s
per root second. From a given start, its finishing time has a Wald distribution.
"""

import math
from collections.abc import Mapping

import numpy as np

from fit.accumulators.interface import OWN, RESULT, TIME, Accumulator, Quantity, first_to_finish
from fit.numerics.compiled import Floats, Integers, inlined
from fit.numerics.vector_math import mills, normal

QUANTITIES = (
    Quantity("v", "drift", "log", 1.7, width=1.0, effect=1.2, is_evidence=True),
    Quantity("s", "SD of the diffusion", "log", 1.0, 0.5, effect=0.4, fixed=1.0, is_evidence=True),
    Quantity("A", "range of the start", "log", 0.4, 1.0, effect=0.5, fixed=0.0, is_evidence=True),
    Quantity("B", "threshold above A", "log", 1.2, width=0.8, effect=0.4, is_evidence=True),
)
# In SDs of the diffusion so far. Below these, the closed form for a range of starts would lose its
# digits, and these values give the same result as smaller ones to about 1e-5.
MIN_RANGE, MIN_PROGRESS = 1e-3, 1e-5


@inlined
def _from_distance(distance: float, progress: float) -> tuple[float, float, float, float]:
    """In SDs: how far is left to go, its density, the chance of lying below, and of having crossed
    the threshold and come back.
    """
    left = distance - progress
    pdf, tail = normal(left)
    return left, pdf, 1 - tail if left > 0 else tail, pdf * mills(distance + progress)


@inlined
def _from_one_start(t: float, v: float, s: float, B: float) -> tuple[float, float]:
    per_sd = 1 / (s * math.sqrt(t))
    _, pdf, below, returned = _from_distance(B * per_sd, v * t * per_sd)
    return pdf * B * per_sd * (per_sd * s) ** 2, below - returned


@inlined
def _from_range(t: float, v: float, s: float, A: float, B: float) -> tuple[float, float]:
    per_sd = 1 / (s * math.sqrt(t))
    width, progress = max(A * per_sd, MIN_RANGE), max(v * t * per_sd, MIN_PROGRESS)
    nearest = max((B + A / 2) * per_sd - width / 2, 0.0)
    low, pdf_low, below_low, returned_low = _from_distance(nearest, progress)
    high, pdf_high, below_high, returned_high = _from_distance(nearest + width, progress)
    # The difference of two chances near 1 is taken between their complements.
    far = pdf_low * mills(abs(low)) - pdf_high * mills(abs(high))
    between = far if low > 0 else below_high - below_low
    below = high * below_high - low * below_low + pdf_high - pdf_low
    returned = (returned_high - returned_low + between) / (2 * progress)
    return (progress * between + pdf_low - pdf_high) / (width * t), (below - returned) / width


def kernel(values: Floats, first: int, last: int, wants_density: int, variant: int) -> float:
    t, out = values[TIME, first:last], values[RESULT, first:last]
    v, s = values[OWN, first:last], values[OWN + 1, first:last]
    A, B = values[OWN + 2, first:last], values[OWN + 3, first:last]
    # A is 0 on one trial only if it is fixed there.
    if A[0] == 0 and wants_density:
        for i in range(len(out)):
            out[i] = _from_one_start(t[i], v[i], s[i], B[i])[0]
    elif A[0] == 0:
        for i in range(len(out)):
            out[i] = _from_one_start(t[i], v[i], s[i], B[i])[1]
    elif wants_density:
        for i in range(len(out)):
            out[i] = _from_range(t[i], v[i], s[i], A[i], B[i])[0]
    else:
        for i in range(len(out)):
            out[i] = _from_range(t[i], v[i], s[i], A[i], B[i])[1]
    early = 0.0 if wants_density else 1.0
    for i in range(len(out)):
        out[i] = out[i] if t[i] > 0 else early
    return 0.0


def simulate(
    values: Mapping[str, Floats], variant: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    distance = values["B"] + values["A"] * rng.random(values["A"].shape)
    times = rng.wald(distance / values["v"], (distance / values["s"]) ** 2)
    return first_to_finish(times, values["t0"])


RDM = Accumulator(
    "racing diffusion model",
    "Tillman et al., 2020",
    "Tillman, G., Van Zandt, T., & Logan, G. D. (2020). Sequential sampling models without random "
    "between-trial variability: The racing diffusion model of speeded decision making. "
    "Psychonomic Bulletin & Review, 27, 911-936.",
    QUANTITIES,
    kernel,
    simulate,
)
