"""The hierarchy's densities. Every level is a normal truncated to be positive.

`group` is shaped (mu or sigma) x parameter, and `theta` parameter x participant.
"""

import math
from typing import NamedTuple

import numpy as np

from fit.numerics.compiled import Floats, Integers, entry, inner
from fit.numerics.vector_math import LOG_ROOT_2PI

MU, SIGMA = 0, 1
# Parameters that matter only through their ratios are *pinned*: the log of their mean mu is held at
# 0 with this SD. Any width gives the same evidence, and this one mixes well.
PIN_WIDTH = 0.03


class GroupPrior(NamedTuple):
    normals: Floats  # shaped like `group`, then each normal's mean and SD before truncation
    relative: Integers  # positions of the parameters that matter only through their ratios


@inner
def log_normaliser(mean: float, sd: float) -> float:
    return math.log(sd * 0.5 * math.erfc(-mean / (sd * math.sqrt(2)))) + LOG_ROOT_2PI


@inner
def log_kernel(value: float, mean: float, sd: float) -> float:
    """A truncated normal's log density, before `log_normaliser` is subtracted."""
    return -0.5 * ((value - mean) / sd) ** 2 if value > 0 else -np.inf


@entry
def log_group_prior(group: Floats, prior: GroupPrior) -> float:
    total = 0.0
    for level in (MU, SIGMA):
        for j in range(group.shape[1]):
            mean, sd = prior.normals[level, j, 0], prior.normals[level, j, 1]
            if not group[level, j] > 0:
                return -np.inf
            total += log_kernel(group[level, j], mean, sd) - log_normaliser(mean, sd)
    return total + log_pin(group, prior)


@entry
def log_pin(group: Floats, prior: GroupPrior) -> float:
    """The factor that holds the relative parameters' mean mu near 1, and changes nothing else.

    Multiplying all their values, mus and sigmas by t leaves the likelihood as it is, and chains
    would wander along t. So the prior's own distribution of that scale is divided out, and a
    narrow one put in. Every ratio keeps its prior, and the evidence stays exactly the same.
    """
    if len(prior.relative) == 0:
        return 0.0
    a = b = scale = 0.0
    for j in prior.relative:
        scale += group[MU, j] / len(prior.relative)
        for level in (MU, SIGMA):
            mean, sd = prior.normals[level, j, 0], prior.normals[level, j, 1]
            a += (group[level, j] / sd) ** 2
            b += group[level, j] * mean / sd**2
    # Along the ray the prior is a truncated normal in t. Its moments follow a recurrence.
    mean, sd = b / a, 1 / math.sqrt(a)
    normaliser = log_normaliser(mean, sd)
    lower, moment = 1.0, mean + sd**2 * math.exp(-0.5 * (mean / sd) ** 2 - normaliser)
    for power in range(2, 2 * len(prior.relative)):
        lower, moment = moment, mean * moment + (power - 1) * sd**2 * lower
    own = log_kernel(1.0, mean, sd) - normaliser - math.log(moment)
    return -0.5 * (math.log(scale) / PIN_WIDTH) ** 2 - math.log(PIN_WIDTH) - LOG_ROOT_2PI - own


@inner
def log_population_normaliser(group: Floats) -> float:
    total = 0.0
    for j in range(group.shape[1]):
        total += log_normaliser(group[MU, j], group[SIGMA, j])
    return total


@inner
def log_population_kernel(theta: Floats, group: Floats) -> float:
    """For one participant's parameters, before `log_population_normaliser` is subtracted."""
    total = 0.0
    for j in range(len(theta)):
        total += log_kernel(theta[j], group[MU, j], group[SIGMA, j])
    return total
