"""All that the sampler and the evidence need of a population, whichever kind it is."""

import numpy as np
from numpy.random import Generator

from fit.hierarchy import multivariate_normal, truncated_normal
from fit.hierarchy.prior import Flags, GroupPrior, correlated_pairs, log_normaliser
from fit.numerics.compiled import Floats, allocating, entry, inner


@inner
def describe(group: Floats, prior: GroupPrior, whitener: Floats) -> None:
    """Fill the `whitener` of this `group`. It must have been made with zeros."""
    if prior.is_multivariate:
        multivariate_normal.describe(group, prior, whitener)
    else:
        truncated_normal.describe(group, whitener)


@inner
def log_group_prior(group: Floats, whitener: Floats, prior: GroupPrior) -> float:
    if prior.is_multivariate:
        return multivariate_normal.log_prior(group, whitener, prior)
    return truncated_normal.log_prior(group, prior)


@allocating
def update_group(
    group: Floats, whitener: Floats, prior: GroupPrior, theta: Floats, rounds: int, rng: Generator
) -> None:
    """Move the group and its whitener, with the participants fixed. No trial is touched."""
    if not rounds:
        return
    if prior.is_multivariate:
        multivariate_normal.update(group, whitener, prior, theta, rounds, rng)
    else:
        truncated_normal.update(group, prior, theta, rounds, rng)
    describe(group, prior, whitener)


@inner
def log_population_normaliser(whitener: Floats, bounded: Flags) -> float:
    total = 0.0
    for j in range(len(whitener)):
        sd = 1 / whitener[j, j + 1]
        total += log_normaliser(-whitener[j, 0] * sd, sd, bounded[j])
    return total


@inner
def log_population_kernel(theta: Floats, whitener: Floats, bounded: Flags) -> float:
    """For one participant's parameters, before `log_population_normaliser` is subtracted."""
    total = 0.0
    for j in range(len(theta)):
        if bounded[j] and not theta[j] > 0:
            return -np.inf
        score = whitener[j, 0]
        for k in range(j + 1):
            score += whitener[j, k + 1] * theta[k]
        total -= 0.5 * score**2
    return total


@entry
def describe_each(groups: Floats, prior: GroupPrior) -> tuple[Floats, Floats]:
    """The whitener and the log prior density of each row of `groups`."""
    size = len(prior.bounded)
    whiteners, densities = np.zeros((len(groups), size, size + 1)), np.empty(len(groups))
    for row in range(len(groups)):
        describe(groups[row], prior, whiteners[row])
        densities[row] = log_group_prior(groups[row], whiteners[row], prior)
    return whiteners, densities


def whiteners_of(groups: Floats, prior: GroupPrior) -> Floats:
    return describe_each(np.ascontiguousarray(groups), prior)[0]


def moments_of(whiteners: Floats) -> tuple[Floats, Floats]:
    """Each population's means and covariance, before any truncation."""
    lower = np.linalg.inv(whiteners[..., 1:])
    return -(lower @ whiteners[..., :1])[..., 0], lower @ lower.mT


def independent_group(mu: Floats, sigma: Floats, prior: GroupPrior) -> Floats:
    """The `group` that has these means and SDs, and no correlations."""
    zeros = np.zeros((*mu.shape[:-1], correlated_pairs(prior).shape[1]))
    return np.concatenate([mu, np.log(sigma) if prior.is_multivariate else sigma, zeros], axis=-1)


def relative_scales(groups: Floats, prior: GroupPrior) -> Floats:
    """For each `group` vector, the factor by which each parameter is reported."""
    scales = np.ones((*groups.shape[:-1], len(prior.bounded)))
    if len(prior.relative):
        scales[..., prior.relative] = 1 / groups[..., prior.relative].mean(axis=-1, keepdims=True)
    return scales


def as_reported(groups: Floats, prior: GroupPrior) -> Floats:
    """Any array of `group` vectors, with plain SDs and correlations in place of their stand-ins.

    Relative parameters are put on the scale on which their mus average 1.
    """
    if not prior.is_multivariate:
        return groups * np.tile(relative_scales(groups, prior), 2)
    mu, covariance = moments_of(whiteners_of(groups.reshape(-1, groups.shape[-1]), prior))
    return np.hstack([mu, sds_and_correlations(covariance, prior)]).reshape(groups.shape)


def sds_and_correlations(covariance: Floats, prior: GroupPrior) -> Floats:
    """What follows the means in a reported `group`, for one covariance matrix or for each."""
    sigma, (first, second) = np.sqrt(np.diagonal(covariance, 0, -2, -1)), correlated_pairs(prior)
    correlations = covariance[..., first, second] / (sigma[..., first] * sigma[..., second])
    return np.concatenate([sigma, correlations], axis=-1)
