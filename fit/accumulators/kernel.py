"""One participant's log-likelihood under any accumulator and any design.

A trial's density is the winner's density times each loser's chance of finishing later, divided by
the chance that the race ends inside the window, and mixed with lapses.

A block's columns are its distinct trials, then each distinct *cell* of the design at the window's
end, then each at its start. Accumulators are taken by *turns*: on every trial the winner's comes
first. `fit.models.packing` lays the block and the plan out.
"""

import numpy as np

from fit.accumulators.interface import OWN, RESULT, T0, TIME, UPPER
from fit.likelihood import DENSITY, DRIFT_ADDRESS, RT, SAME, VECTOR_WIDTH
from fit.numerics.compiled import Floats, Integers, Singles, call, inner, reduction
from fit.numerics.vector_math import exp, log, upper_tail

# More rows of a block. `SAME` says whether the response was the upper one, or the "same" of a drift
# model. `CELLS` starts with the number of cells. A drift model's columns follow, and the design's.
WEIGHT, CELL, GUESS, CELLS, DRIFT_COLUMNS = range(SAME + 1, SAME + 6)
# The plan's header. Its steps follow, in order of turn.
KERNEL_ADDRESS, VARIANT, TURNS, DRIFT_ROW, DRIFT_SIZE, DRIFT_WIDTH, STEPS = range(1, 8)
# A step fills one row of values: (turn, row, link, first coefficient, coefficients, first column,
# whether it must be positive).
# A column of -1 stands for a constant. The step's offset is among the `constants`.
STEP_SIZE = 7
LINKS = ("identity", "log", "probit")
# The `constants`: the lapse rate, the least density that a trial can have, whether the window has a
# start and an end, and then the offsets.
LAPSE, FLOOR, HAS_START, HAS_END, OFFSETS = range(5)
# The scratch space's rows for a drift model. After them it is read in double precision.
DRIFT_PARAMETERS, DRIFT_RESULT, DRIFT_COPY = range(DENSITY + 1, DENSITY + 4)
# Rows of values, counted from the last.
PRODUCT, SAME_DRIFT = -1, -2
# A race that ends inside the window less often than this explains nothing. Rounding would swamp
# a smaller chance.
MIN_WINDOW_MASS = 1e-7


def log_likelihood(
    theta: Floats, block: Singles, count: int, constants: Floats, plan: Integers, scratch: Singles
) -> float:
    """The `fit.likelihood` callback. It leaves each trial's density in `scratch[DENSITY]`."""
    values = scratch[DRIFT_COPY + plan[DRIFT_WIDTH] :].view(np.float64)
    trials = (count + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH
    cells = int(block[CELLS, 0])
    ends, starts, width = trials, trials + cells, trials + 2 * cells
    product, step, at = values[PRODUCT, :width], 0, STEPS
    product[:] = 1
    _widen(block[SAME], values[UPPER, :width])
    for turn in range(plan[TURNS]):
        while at < len(plan) and plan[at] == turn:
            row = values[plan[at + 1], :width]
            _predict(theta, block, plan[at:], constants[OFFSETS + step], row)
            if plan[at + 6] and _count_positive(row) < width:
                return -np.inf
            step, at = step + 1, at + STEP_SIZE
        if plan[DRIFT_SIZE]:
            _set_drifts(block, plan, turn, width, values, scratch)
        _subtract(block[RT], values[T0], values[TIME, :width])
        _multiply(plan, values, 0, trials, turn == 0)
        if constants[HAS_END]:
            _multiply(plan, values, ends, starts, False)
        if constants[HAS_START] and _count_positive(values[TIME, starts:width]):
            _multiply(plan, values, starts, width, False)
    scale = values[RESULT, :cells]
    _share_over_mass(product[ends:starts], product[starts:], constants, scale)
    if not _mix(block, scale, constants, product[:trials], scratch[DENSITY]):
        return -np.inf
    return _weighted_sum_of_logs(product[:trials], block[WEIGHT])


@inner
def _widen(source: Singles, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@inner
def _subtract(rt: Singles, t0: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = rt[i] - t0[i]


@inner
def _count_positive(values: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > 0
    return count


@inner
def _predict(theta: Floats, block: Singles, step: Integers, offset: float, out: Floats) -> None:
    """One parameter's value on every trial, from its coefficients."""
    link, first, count, column = step[2], step[3], step[4], step[5]
    if column < 0:
        value = offset + (theta[first] if count else 0.0)
        out[:] = value if link == 0 else exp(value) if link == 1 else upper_tail(-value)
        return
    out[:] = offset
    for k in range(count):
        weight, design = theta[first + k], block[column + k]
        for i in range(len(out)):
            out[i] += weight * design[i]
    for i in range(len(out) if link == 1 else 0):
        out[i] = exp(out[i])
    for i in range(len(out) if link == 2 else 0):
        out[i] = upper_tail(-out[i])


@inner
def _set_drifts(
    block: Singles, plan: Integers, turn: int, width: int, values: Floats, scratch: Singles
) -> None:
    """A drift model gives v to the "same" accumulator, and 1 - v to the other."""
    same_drift = values[SAME_DRIFT, :width]
    if turn == 0:
        parameters = values[plan[DRIFT_ROW] : plan[DRIFT_ROW] + plan[DRIFT_SIZE]]
        columns = block[DRIFT_COLUMNS : DRIFT_COLUMNS + plan[DRIFT_WIDTH]]
        drifts_by_run(plan[DRIFT_ADDRESS], parameters, columns, same_drift, scratch)
    for i in range(width):
        is_same = (block[SAME, i] > 0) == (turn == 0)
        values[OWN, i] = same_drift[i] if is_same else 1 - same_drift[i]


@inner
def drifts_by_run(
    address: int, parameters: Floats, columns: Singles, out: Floats, scratch: Singles
) -> None:
    """Call a drift function once for each run of trials that share its `parameters`."""
    shared, result = scratch[DRIFT_PARAMETERS, : len(parameters)], scratch[DRIFT_RESULT]
    copies, first = scratch[DRIFT_COPY : DRIFT_COPY + len(columns)], 0
    while first < len(out):
        last = len(out)
        for k in range(len(parameters)):
            shared[k], end = parameters[k, first], first + 1
            while end < last and parameters[k, end] == parameters[k, first]:
                end += 1
            last = end
        for k in range(len(columns)):
            for i in range(last - first):
                copies[k, i] = columns[k, first + i]
        call(address, (shared, copies, result[: last - first]))
        _widen(result, out[first:last])
        first = last


@inner
def _multiply(plan: Integers, values: Floats, first: int, last: int, wants_density: bool) -> None:
    call(
        plan[KERNEL_ADDRESS],
        (values, np.int64(first), last, np.int64(wants_density), plan[VARIANT]),
    )
    product, factor = values[PRODUCT, first:last], values[RESULT, first:last]
    for i in range(len(product)):
        # Rounding can leave a tiny negative. NaN must stay.
        product[i] *= 0.0 if factor[i] < 0 else factor[i]


@inner
def _share_over_mass(at_end: Floats, at_start: Floats, constants: Floats, out: Floats) -> None:
    """Without an end, races that never finish count as inside, as in the published densities."""
    has_end, share = constants[HAS_END], 1 - constants[LAPSE]
    for i in range(len(out)):
        mass = at_start[i] - has_end * at_end[i]
        out[i] = 0.0 if mass < MIN_WINDOW_MASS else share / mass


@inner
def _mix(block: Singles, scale: Floats, constants: Floats, density: Floats, copy: Singles) -> bool:
    """Allow for the window and the lapses. False if any trial is impossible."""
    cell, guess, possible = block[CELL], block[GUESS], 0
    lapse, floor = constants[LAPSE], constants[FLOOR]
    for i in range(len(density) if len(scale) else 0):
        density[i] = density[i] * scale[np.uint32(np.int32(cell[i]))] + lapse * guess[i]
    for i in range(len(density)):
        density[i] = floor if density[i] < floor else density[i]
        copy[i] = density[i]
        possible += (density[i] > 1e-300) & (density[i] < np.inf)
    return possible == len(density)


@reduction
def _weighted_sum_of_logs(density: Floats, weight: Singles) -> float:
    total = 0.0
    for i in range(len(density)):
        total += weight[i] * log(density[i])
    return total
