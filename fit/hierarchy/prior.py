"""The prior of a population's parameters, which also says what kind of population it is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fit.numerics.compiled import Floats, Integers, inner
from fit.numerics.vector_math import LOG_ROOT_2PI

MU, SIGMA = 0, 1
Flags = NDArray[np.bool_]


class GroupPrior(NamedTuple):
    """Make one with `truncated_prior` or `multivariate_prior`."""

    # (mu or sigma) x parameter x (mean or SD), before any truncation. In a multivariate
    # population, a sigma's "SD" is the scale of its half-t.
    normals: Floats
    relative: Integers  # positions of the parameters that matter only through their ratios
    bounded: Flags  # the parameters that are truncated to be positive
    is_multivariate: bool
    # For each parameter, the first of its *block*, whose members are correlated, and the first of
    # its *term*, whose members are contrasts of one factor and so must be treated alike.
    blocks: Integers
    terms: Integers


def truncated_prior(normals: Floats, relative: Integers, bounded: Flags) -> GroupPrior:
    """The paper's population: independent normals, of which the `bounded` ones are cut at 0."""
    alone = np.arange(len(bounded))
    return GroupPrior(np.ascontiguousarray(normals, float), relative, bounded, False, alone, alone)


def multivariate_prior(normals: Floats, blocks: Integers, terms: Integers) -> GroupPrior:
    """A normal population with Huang and Wand's prior on each block's covariance."""
    normals, unbounded = np.ascontiguousarray(normals, float), np.zeros(len(blocks), dtype=bool)
    return GroupPrior(normals, np.empty(0, dtype=np.int64), unbounded, True, blocks, terms)


def correlated_pairs(prior: GroupPrior) -> Integers:
    """The earlier and the later parameter of each correlation, in the order of `group`."""
    pairs = [(k, j) for j, first in enumerate(prior.blocks) for k in range(first, j)]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2).T


@inner
def log_normaliser(mean: float, sd: float, bounded: bool) -> float:
    mass = 0.5 * math.erfc(-mean / (sd * math.sqrt(2))) if bounded else 1.0
    return math.log(sd * mass) + LOG_ROOT_2PI


@inner
def log_kernel(value: float, mean: float, sd: float, bounded: bool) -> float:
    """A normal's log density, cut at 0 if `bounded`, before `log_normaliser` is subtracted."""
    return -0.5 * ((value - mean) / sd) ** 2 if value > 0 or not bounded else -np.inf
