"""A normal population with correlations, under the prior of Huang and Wand (2013).

Its `group` is unconstrained: each mu, each log sigma, and then Fisher's z of each canonical
partial correlation (Lewandowski, Kurowicka and Joe 2009), in the order of `correlated_pairs`.

Given a variable a for each parameter, a block's covariance is inverse-Wishart. Here the contrasts
of one term share their a. Then any rotation of them has the same prior, and so has any order of
the factor's levels.
"""

import math

import numpy as np
from numpy.random import Generator

from fit.hierarchy.prior import MU, SIGMA, GroupPrior, log_kernel, log_normaliser
from fit.numerics.compiled import Floats, Integers, allocating, inner
from fit.numerics.triangular import cholesky, invert

# With this many degrees of freedom, each correlation is uniform and each SD a half-t.
NU = 2.0


@inner
def _end(firsts: Integers, first: int) -> int:
    """Where the block or term that starts at `first` ends."""
    end = first + 1
    while end < len(firsts) and firsts[end] == first:
        end += 1
    return end


@inner
def describe(group: Floats, prior: GroupPrior, whitener: Floats) -> None:
    size = len(whitener)
    lower, position = whitener[:, 1:], 2 * size
    for j in range(size):
        # The row of the covariance's Cholesky factor: each entry takes its share of what is left.
        left = math.exp(group[size + j])
        lower[j, :] = 0
        for k in range(prior.blocks[j], j):
            lower[j, k] = left * math.tanh(group[position])
            left /= math.cosh(group[position])
            position += 1
        lower[j, j] = left
    invert(lower)
    for j in range(size):
        whitener[j, 0] = 0
        for k in range(j + 1):
            whitener[j, 0] -= lower[j, k] * group[k]


@inner
def _rate_of_a(lower: Floats, first: int, end: int, scale: float) -> float:
    """The rate of a term's inverse-gamma a, given a precision matrix of lower' lower."""
    trace = 0.0
    for k in range(first, end):
        for r in range(k, len(lower)):
            trace += lower[r, k] ** 2
    return NU * trace + 1 / scale**2


@inner
def log_prior(group: Floats, whitener: Floats, prior: GroupPrior) -> float:
    """The density of `group` itself, with each a integrated out."""
    size, lower = len(whitener), whitener[:, 1:]
    total, position = 0.0, 2 * size
    for j in range(size):
        mean, sd = prior.normals[MU, j, 0], prior.normals[MU, j, 1]
        total += log_kernel(group[j], mean, sd, False) - log_normaliser(mean, sd, False)
        first = prior.blocks[j]
        width = _end(prior.blocks, first) - first
        freedom, place = NU + width - 1, j - first
        # This row's part of the inverse-Wishart's determinant and multivariate gamma function.
        total += (freedom + width + 1) * math.log(lower[j, j]) + freedom / 2 * math.log(NU)
        total -= math.lgamma((freedom - place) / 2) + place / 2 * math.log(math.pi)
        # And of the Jacobian from `group` to the covariance.
        total += math.log(2) + (width + 1) * group[size + j]
        for k in range(place):
            total -= (width - k) * math.log(math.cosh(group[position]))
            position += 1
        if prior.terms[j] == j:
            end, scale = _end(prior.terms, j), prior.normals[SIGMA, j, 1]
            shape = ((end - j) * freedom + 1) / 2
            total += math.lgamma(shape) - shape * math.log(_rate_of_a(lower, j, end, scale))
            total -= math.log(scale * math.sqrt(math.pi))
    return total if total < np.inf else -np.inf


@allocating
def update(
    group: Floats, whitener: Floats, prior: GroupPrior, theta: Floats, rounds: int, rng: Generator
) -> None:
    """Gibbs sampling of the means, each a and the covariance, with the participants fixed."""
    size, people = theta.shape
    lower = whitener[:, 1:]
    mean, scatter, work = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
    for j in range(size):
        for i in range(people):
            mean[j] += theta[j, i] / people
        for k in range(prior.blocks[j], j + 1):
            total = 0.0
            for i in range(people):
                total += (theta[j, i] - mean[j]) * (theta[k, i] - mean[k])
            scatter[j, k] = total
    noise = np.zeros(size)
    for _ in range(rounds):
        _draw_means(group, lower, prior, mean, people, work, noise, rng)
        for j in range(size):
            for k in range(j + 1):
                shift = people * (mean[j] - group[j]) * (mean[k] - group[k])
                work[j, k] = scatter[j, k] + shift if k >= prior.blocks[j] else 0.0
        _draw_precision(lower, prior, people, work, rng)
    invert(lower)
    position = 2 * size
    for j in range(size):
        left = lower[j, j] ** 2
        position += j - prior.blocks[j]
        for k in range(j - 1, prior.blocks[j] - 1, -1):
            group[position - (j - k)] = math.asinh(lower[j, k] / math.sqrt(left))
            left += lower[j, k] ** 2
        group[size + j] = 0.5 * math.log(left)


@inner
def _draw_means(
    group: Floats,
    lower: Floats,
    prior: GroupPrior,
    mean: Floats,
    people: int,
    work: Floats,
    scores: Floats,
    rng: Generator,
) -> None:
    """Their distance from the participants' `mean` is normal."""
    size = len(mean)
    for j in range(size):
        for k in range(j + 1):
            work[j, k] = 1 / prior.normals[MU, j, 1] ** 2 if k == j else 0.0
            for r in range(j, size):
                work[j, k] += people * lower[r, j] * lower[r, k]
    cholesky(work)
    invert(work)
    for j in range(size):
        scores[j] = rng.standard_normal()
        for k in range(j + 1):
            pull = (prior.normals[MU, k, 0] - mean[k]) / prior.normals[MU, k, 1] ** 2
            scores[j] += work[j, k] * pull
    for k in range(size):
        group[k] = mean[k]
        for j in range(k, size):
            group[k] += work[j, k] * scores[j]


@inner
def _draw_precision(
    lower: Floats, prior: GroupPrior, people: int, scatter: Floats, rng: Generator
) -> None:
    """Draw each a, and then the precision's factor by Bartlett's decomposition."""
    size, inverse_a = len(lower), 0.0
    for j in range(size):
        if prior.terms[j] == j:
            end, first = _end(prior.terms, j), prior.blocks[j]
            shape = ((end - j) * (NU + _end(prior.blocks, first) - first - 1) + 1) / 2
            rate = _rate_of_a(lower, j, end, prior.normals[SIGMA, j, 1])
            inverse_a = rng.standard_gamma(shape) / rate
        scatter[j, j] += 2 * NU * inverse_a
    cholesky(scatter)
    invert(scatter)
    for j in range(size):
        first = prior.blocks[j]
        lower[j, :] = 0
        for r in range(first, j + 1):
            if r < j:
                entry = rng.standard_normal()
            else:
                entry = math.sqrt(2 * rng.standard_gamma((NU + people + j - first) / 2))
            for k in range(first, r + 1):
                lower[j, k] += entry * scatter[r, k]
