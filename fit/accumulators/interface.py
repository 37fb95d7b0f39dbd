"""What a decision model declares. The window, the lapses and the design are added around it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numba
import numpy as np

from fit.numerics.compiled import Floats, Integers

Link = Literal["identity", "log", "probit"]
# The rows of the array that a kernel is given. It reads the time since t0 and, unless it is a race,
# whether the response was the upper one. Its own parameters follow from `OWN`, in their order.
RESULT, TIME, UPPER, T0, OWN = range(5)
# A kernel takes (values, first, last, wants_density, variant).
KERNEL_ARGUMENTS = (numba.float64[:, ::1], numba.int64, numba.int64, numba.int64, numba.int64)


@dataclass(frozen=True)
class Quantity:
    """A parameter of a decision model, before any formula turns it into coefficients.

    Attributes:
        name: Its key in a model file.
        meaning: What the report calls it.
        link: The scale on which its formula is linear, and its population normal.
        typical: The centre of its prior, in its own unit.
        width: The SD of that prior, on the link scale.
        effect: The SD of the prior of a difference between two conditions, on the link scale.
        fixed: Its value in a model that does not mention it. None has it estimated.
        is_evidence: Whether it is in units of evidence. One such parameter must be fixed.
        is_positive: Whether values up to 0 are impossible, although its link allows them.
        slows: Whether an accumulator with more of it finishes later.
    """

    name: str
    meaning: str
    link: Link
    typical: float
    width: float
    effect: float
    fixed: float | None = None
    is_evidence: bool = False
    is_positive: bool = False
    slows: bool = False


NON_DECISION = Quantity("t0", "non-decision time (s)", "log", 0.25, width=0.6, effect=0.25)


@dataclass(frozen=True)
class Accumulator:
    """A decision model.

    Attributes:
        title: Its name in a methods paragraph.
        cited_as: Its authors and year, as in running text.
        reference: The paper to cite.
        quantities: Its parameters, less `t0`, which every model has. The first is its drift.
        kernel: Fills `values[RESULT, first:last]` with one accumulator's density of finishing at
            `values[TIME]`, or with its chance of finishing later. NaN marks impossible parameters.
            Numba compiles it, and its loops should have no branches or calls.
        simulate: Takes each quantity's values, shaped accumulator x trial, the variant and a
            generator. Returns which response is made on each trial, and its RT.
        is_race: Whether each response has an accumulator. If not, one accumulator ends at a lower
            bound, which is response 0, or at an upper one.
    """

    title: str
    cited_as: str
    reference: str
    quantities: tuple[Quantity, ...]
    kernel: Callable[[Floats, int, int, int, int], float]
    simulate: Callable[[Mapping[str, Floats], int, np.random.Generator], tuple[Integers, Floats]]
    is_race: bool = True


def first_to_finish(times: Floats, t0: Floats) -> tuple[Integers, Floats]:
    """The winner of each race, and its RT, from times shaped accumulator x trial."""
    times = times + t0
    return times.argmin(axis=0), times.min(axis=0)
