"""Run any model forwards, with its window and its lapses."""

from collections.abc import Mapping

import numpy as np

from fit.accumulators.interface import KERNEL_ARGUMENTS, OWN, RESULT, T0, TIME, UPPER
from fit.accumulators.kernel import MIN_WINDOW_MASS
from fit.models.coding import Coding
from fit.models.layout import Layout
from fit.numerics.compiled import Floats, Integers, call, callback, entry

# Tries at a race that ends inside the window. After them, its RT is drawn from its density at this
# many times, which span at most this many seconds.
REDRAWS, GRID, LONGEST = 30, 200, 20.0


def simulate(
    layout: Layout, values: Mapping[str, Floats], *, inside: bool, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Each trial's response and RT.

    Args:
        layout: The model and its trials.
        values: A result of `layout.values`.
        inside: Keep every RT within its window, so that the trials follow the likelihood.
        rng: The source of randomness.
    """
    coding, start, ends = layout.coding, layout.start, layout.ends
    run = coding.decision_model.simulate
    ending, rt = run(values, coding.variant, rng)
    waiting = np.flatnonzero(~_within(rt, start, ends) & inside)
    for _ in range(REDRAWS):
        if not len(waiting):
            break
        some = {name: value[:, waiting] for name, value in values.items()}
        ending[waiting], rt[waiting] = run(some, coding.variant, rng)
        waiting = waiting[~_within(rt[waiting], start, ends[waiting])]
    if len(waiting):
        some = {name: value[:, waiting] for name, value in values.items()}
        ending[waiting], rt[waiting] = _from_density(coding, some, start, ends[waiting], rng)
    if layout.lapse:
        guesses = np.flatnonzero((rng.random(len(rt)) < layout.lapse) & _within(rt, start, ends))
        ending[guesses] = rng.integers(len(coding.responses), size=len(guesses))
        rt[guesses] = rng.uniform(start, ends[guesses])
    if coding.decision_model.is_race:
        return ending, rt
    return np.where(ending == 1, layout.upper, 1 - layout.upper), rt


def are_possible(layout: Layout, theta: Floats) -> np.ndarray:
    """Whether the model allows each trial's parameters, and they can end inside its window."""
    values, endings = layout.values(theta), np.zeros(len(layout.people), np.int64)
    at_start, at_end = (
        _each_accumulator(layout.coding, values, endings, time, 0).prod(axis=0)
        for time in (np.full(len(endings), layout.start), np.minimum(layout.ends, 1e3))
    )
    possible = at_start - at_end >= MIN_WINDOW_MASS
    for predictor in layout.coding.predictors:
        if predictor.is_positive and predictor.parameter in values:
            possible &= (values[predictor.parameter] > 0).all(axis=0)
    return possible


def _within(rt: Floats, start: float, ends: Floats) -> np.ndarray:
    return (rt >= start) & (rt <= ends) & (rt < np.inf)


def _from_density(
    coding: Coding,
    values: Mapping[str, Floats],
    start: float,
    ends: Floats,
    rng: np.random.Generator,
) -> tuple[Integers, Floats]:
    """Pick among all endings at a grid of times, by Gumbel's trick, one time after another."""
    best, ending, rt = np.full(len(ends), -np.inf), np.zeros(len(ends), np.int64), ends.copy()
    for place in range(GRID):
        times = start + np.minimum(ends - start, LONGEST) * (place + rng.random(len(ends))) / GRID
        for candidate in range(len(coding.responses)):
            density = densities(coding, values, np.full(len(ends), candidate), times)
            score = np.log(np.fmax(density, 1e-300)) + rng.gumbel(size=len(ends))
            better = score > best
            best[better], ending[better], rt[better] = score[better], candidate, times[better]
    return ending, rt


def densities(
    coding: Coding, values: Mapping[str, Floats], endings: Integers, rt: Floats
) -> Floats:
    """The pure model's joint density of an ending and its RT. It is NaN for impossible values.

    Args:
        coding: The model, of which only the accumulator and its variant matter.
        values: Each of its parameters, shaped accumulator x trial.
        endings: On each trial, the winning accumulator, or 1 for the diffusion's upper bound.
        rt: Each trial's RT.
    """
    is_race = coding.decision_model.is_race
    winners = (endings == np.arange(len(values["t0"]))[:, None]) | (not is_race)
    density, later = (_each_accumulator(coding, values, endings, rt, wanted) for wanted in (1, 0))
    return np.where(winners, density, later).prod(axis=0)


def _each_accumulator(
    coding: Coding, values: Mapping[str, Floats], endings: Integers, rt: Floats, wants_density: int
) -> Floats:
    """Each accumulator's density at `rt`, or its chance of finishing later."""
    model, results = coding.decision_model, []
    address = callback(model.kernel, *KERNEL_ARGUMENTS).address
    rows = np.empty((OWN + len(model.quantities), len(rt)))
    for k, t0 in enumerate(values["t0"]):
        rows[T0], rows[TIME], rows[UPPER] = t0, rt - t0, endings
        for position, quantity in enumerate(model.quantities):
            rows[OWN + position] = values[quantity.name if quantity.name in values else "b"][k]
        results.append(_run(address, rows, wants_density, coding.variant))
    return np.array(results)


@entry
def _run(address: int, rows: Floats, wants_density: int, variant: int) -> Floats:
    call(address, (rows, np.int64(0), rows.shape[1], wants_density, variant))
    return rows[RESULT].copy()
