"""Participants' trials, packed for compiled code. This is all that a sampler knows of a model."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from fit.numerics.compiled import Floats, Integers, Singles, call, entry, inlined

_DOUBLES, _ROW, _BLOCK = numba.float64[::1], numba.float32[::1], numba.float32[:, ::1]
# A likelihood takes (theta, block, count, constants, plan, scratch), and a drift function takes
# (parameters, columns, v).
LIKELIHOOD_ARGUMENTS = (_DOUBLES, _BLOCK, numba.int64, _DOUBLES, numba.int64[::1], _BLOCK)
DRIFT_ARGUMENTS = (_ROW, _BLOCK, _ROW)

MAX_PARAMETERS = 32
# Trials are padded to a multiple of this, the singles in the widest vector register (AVX-512).
VECTOR_WIDTH = 16
# The first rows of a participant's block of trials.
RT, SAME = 0, 1
# A likelihood leaves each trial's density in this row of its scratch space, and may use the other
# rows as it likes.
DENSITY = 0
# A plan starts with the address of the drift function, if there is one.
DRIFT_ADDRESS = 0

DriftFunction = Callable[[Singles, Singles, Singles], float]


class Likelihood(NamedTuple):
    """It holds addresses of compiled functions, and so is valid in one process only."""

    function: int
    blocks: Singles  # participant x row x trial
    counts: Integers
    # Whatever else the function needs.
    constants: Floats
    plan: Integers
    lowest: Floats  # each parameter must lie above this
    scratch_shape: tuple[int, int]


def padded(count: int) -> int:
    return -(-int(count) // VECTOR_WIDTH) * VECTOR_WIDTH


def of_participants(likelihood: Likelihood, people: Integers) -> Likelihood:
    return likelihood._replace(blocks=likelihood.blocks[people], counts=likelihood.counts[people])


def new_scratch(likelihood: Likelihood) -> Singles:
    """Working space for `evaluate`. Each thread needs its own."""
    return np.zeros(likelihood.scratch_shape, dtype=np.float32)


@inlined
def evaluate(likelihood: Likelihood, participant: int, theta: Floats, scratch: Singles) -> float:
    """One participant's log-likelihood."""
    for j in range(len(theta)):
        if not likelihood.lowest[j] < theta[j] < np.inf:
            return -np.inf
    block, count = likelihood.blocks[participant], likelihood.counts[participant]
    arguments = (theta, block, count, likelihood.constants, likelihood.plan, scratch)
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
