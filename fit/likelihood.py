"""Participants' trials, packed for compiled code. This is all that a sampler knows of a model."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from fit.numerics.compiled import Floats, Integers, Singles, call, callback, entry, inlined

_DOUBLES, _ROW, _BLOCK = numba.float64[::1], numba.float32[::1], numba.float32[:, ::1]
# A likelihood takes (theta, block, count, constants, drift, scratch), and a drift function takes
# (parameters, columns, v).
LIKELIHOOD_ARGUMENTS = (_DOUBLES, _BLOCK, numba.int64, _DOUBLES, numba.int64, _BLOCK)
DRIFT_ARGUMENTS = (_ROW, _BLOCK, _ROW)

MAX_PARAMETERS = 32
# Trials are padded to a multiple of this, the singles in the widest vector register (AVX-512).
VECTOR_WIDTH = 16
# Rows of a participant's block of trials. The drift model's columns follow.
RT, SAME, COLUMNS = 0, 1, 2
# A likelihood leaves each trial's drift and density in these rows of its scratch space, and may
# use the other rows as it likes.
DRIFT, DENSITY, SCRATCH_ROWS = 0, 1, 7

DriftFunction = Callable[[Singles, Singles, Singles], float]


class Likelihood(NamedTuple):
    """It holds addresses of compiled functions, and so is valid in one process only."""

    function: int
    drift: int
    blocks: Singles  # participant x row x trial
    counts: Integers
    constants: Floats


def pack(
    counts: Integers,
    rows: Floats,
    drift: DriftFunction,
    constants: tuple[float, ...],
    function: Callable[..., float],
) -> Likelihood:
    """Lay trials out for compiled code.

    Args:
        counts: Each participant's number of trials.
        rows: RTs, "same" responses and the drift's columns, one participant after another.
        drift: The drift model's function.
        constants: Whatever else `function` needs, such as the window.
        function: One participant's log-likelihood, with the types `LIKELIHOOD_ARGUMENTS`.
    """
    # The scratch space is as wide, and must also hold the drift's parameters.
    width = -(-max(counts.max(), MAX_PARAMETERS) // VECTOR_WIDTH) * VECTOR_WIDTH
    # Padding repeats a participant's last trial, so that it adds no new extreme of drift.
    trials = np.cumsum(counts)[:, None] + np.minimum(np.arange(width) - counts[:, None], -1)
    blocks = np.ascontiguousarray(rows.astype(np.float32)[:, trials].swapaxes(0, 1))
    return Likelihood(
        callback(function, *LIKELIHOOD_ARGUMENTS).address,
        callback(drift, *DRIFT_ARGUMENTS).address,
        blocks,
        counts.astype(np.int64),
        np.array(constants, dtype=np.float64),
    )


def new_scratch(likelihood: Likelihood) -> Singles:
    """Working space for `evaluate`. Each thread needs its own."""
    return np.zeros((SCRATCH_ROWS, likelihood.blocks.shape[2]), dtype=np.float32)


@inlined
def evaluate(likelihood: Likelihood, participant: int, theta: Floats, scratch: Singles) -> float:
    """One participant's log-likelihood, which is -inf unless every parameter is positive."""
    for value in theta:
        if not 0 < value < np.inf:
            return -np.inf
    block, count = likelihood.blocks[participant], likelihood.counts[participant]
    arguments = (theta, block, count, likelihood.constants, likelihood.drift, scratch)
    result = call(likelihood.function, arguments)
    return result if result < np.inf else -np.inf


def log_likelihoods(likelihood: Likelihood, theta: Floats) -> Floats:
    """Every participant's log-likelihood, from parameters shaped parameter x participant."""
    return _each(likelihood, np.ascontiguousarray(theta.T, np.float64), new_scratch(likelihood))


@entry
def _each(likelihood: Likelihood, theta: Floats, scratch: Singles) -> Floats:
    result = np.empty(len(theta))
    for participant in range(len(theta)):
        result[participant] = evaluate(likelihood, participant, theta[participant], scratch)
    return result


@entry
def trial_densities(
    likelihood: Likelihood, participant: int, draws: Floats, scratch: Singles
) -> Singles:
    """One participant's density for each trial, under each row of parameters in `draws`."""
    densities = np.empty((len(draws), likelihood.counts[participant]), dtype=np.float32)
    for draw in range(len(draws)):
        evaluate(likelihood, participant, draws[draw], scratch)
        for trial in range(densities.shape[1]):
            densities[draw, trial] = scratch[DENSITY, trial]
    return densities


@entry
def trial_drifts(likelihood: Likelihood, parameters: Singles, scratch: Singles) -> Floats:
    """Every trial's drift, from the drift model's parameters: participant x parameter."""
    drifts, trial = np.empty(likelihood.counts.sum()), 0
    for participant, count in enumerate(likelihood.counts):
        columns = likelihood.blocks[participant, COLUMNS:]
        call(likelihood.drift, (parameters[participant], columns, scratch[DRIFT, :count]))
        for position in range(count):
            drifts[trial + position] = scratch[DRIFT, position]
        trial += count
    return drifts
