"""Metropolis-Hastings moves on one chain. Each leaves the posterior unchanged, for any tuning.

`z`, and what it means for a state to be *located*, are explained in `approximation` and `chain`.
"""

import math

import numpy as np
from numpy.random import Generator

from fit.hierarchy.truncated_normal import (
    MU,
    SIGMA,
    GroupPrior,
    log_group_prior,
    log_kernel,
    log_normaliser,
    log_pin,
    log_population_kernel,
)
from fit.likelihood import Likelihood, evaluate
from fit.numerics.compiled import Floats, Singles, inner
from fit.sampling.approximation import (
    DEGREES_OF_FREEDOM,
    factorise,
    log_normal_over_t,
    log_prior_ratio,
    squared_length,
    to_theta,
)
from fit.sampling.chain import Chain, State, copy
from fit.sampling.proposals import (
    COMPONENTS,
    TwoModes,
    draw_from_mixture,
    log_mixture_weight,
    place_in_mixture,
)

# In log density: about 11 population SDs. It trades only time, as `accept_participant` says.
MAX_PRIOR_CHANGE = 60.0


@inner
def accepts(log_ratio: float, rng: Generator) -> bool:
    return log_ratio > -rng.standard_exponential()


@inner
def accept_participant(
    likelihood: Likelihood,
    state: tuple[Floats, Floats, Floats],
    i: int,
    point: Floats,
    log_jacobian: float,
    scratch: Singles,
    rng: Generator,
) -> bool:
    """Accept or reject a proposal for participant i, given a `State`'s first three fields."""
    group, theta, log_likelihood = state
    prior_change = log_population_kernel(point, group) - log_population_kernel(theta[:, i], group)
    # Such points are hopeless and slow to evaluate. The rule is symmetric, and so biases nothing.
    if abs(prior_change) > MAX_PRIOR_CHANGE:
        return False
    proposed = evaluate(likelihood, i, point, scratch)
    if not accepts(proposed - log_likelihood[i] + prior_change + log_jacobian, rng):
        return False
    copy(point, theta[:, i])
    log_likelihood[i] = proposed
    return True


@inner
def cross_over(
    point: Floats, first: Floats, second: Floats, scale: float, jitter: float, rng: Generator
) -> None:
    """Differential evolution's proposal: step along the difference of two other points.

    With points from other chains this is DE-MCMC (ter Braak 2006; Turner et al. 2013). With points
    from an archive of past draws it is DE-MCz (ter Braak and Vrugt 2008).
    """
    for j in range(len(point)):
        point[j] += scale * (first[j] - second[j]) + jitter * (2 * rng.random() - 1)


@inner
def cross_over_logs(point: Floats, first: Floats, second: Floats, scale: float) -> float:
    """The same in logarithms, which follows ridges of proportion. Returns the log Jacobian."""
    log_jacobian = 0.0
    for j in range(len(point)):
        log_factor = scale * math.log(first[j] / second[j])
        point[j] *= math.exp(log_factor)
        log_jacobian += log_factor
    return log_jacobian


@inner
def jump_between_modes(
    likelihood: Likelihood, modes: TwoModes, chain: Chain, rng: Generator
) -> None:
    """An independence sampler for each participant who has two modes, from a mixture of both."""
    state, before = chain.state, chain.mixture.log_likelihood
    place_in_mixture(modes, chain)
    for k, i in enumerate(modes.people):
        before[k] = state.log_likelihood[i] + log_mixture_weight(chain, k)
    draw_from_mixture(modes, chain, rng)
    for k, i in enumerate(modes.people):
        copy(chain.mixture.theta[:, COMPONENTS * k], chain.point)
        proposed = evaluate(likelihood, i, chain.point, chain.scratch)
        after = proposed + log_mixture_weight(chain, k)
        if after < np.inf and accepts(after - before[k], rng):
            copy(chain.point, state.theta[:, i])
            state.log_likelihood[i] = proposed


@inner
def two_of(count: int, rng: Generator) -> tuple[int, int]:
    first = int(rng.random() * count)
    return first, (first + 1 + int(rng.random() * (count - 1))) % count


@inner
def crank_nicolson(
    likelihood: Likelihood, chain: Chain, steps: Floats, accepted: Floats, rng: Generator
) -> None:
    """Move every participant's z part of the way to a fresh draw from a Student t.

    This is the preconditioned Crank-Nicolson move (Cotter et al. 2013), given the t's scale.

    A step of 1 is an independent draw. The state must be located, and stays so.
    """
    state, proposal = chain.state, chain.proposal
    size, people = state.theta.shape
    for i in range(people):
        # Given its scale the t is a normal, which an autoregressive step preserves.
        spread = DEGREES_OF_FREEDOM + min(squared_length(state.z[:, i]), 1e6)
        spread /= 2 * rng.standard_gamma((DEGREES_OF_FREEDOM + size) / 2)
        kept, fresh = math.sqrt(1 - steps[i] ** 2), steps[i] * math.sqrt(spread)
        for j in range(size):
            proposal.z[j, i] = kept * state.z[j, i] + fresh * rng.standard_normal()
    to_theta(state.factor, proposal.z, proposal.theta)
    log_prior_ratio(state.factor, proposal.theta, state.group, proposal.log_ratio, chain.walls)
    for i in range(people):
        before, after = squared_length(state.z[:, i]), squared_length(proposal.z[:, i])
        if before + after == np.inf:
            continue
        copy(proposal.theta[:, i], chain.point)
        proposed = evaluate(likelihood, i, chain.point, chain.scratch)
        change = proposed - state.log_likelihood[i] + proposal.log_ratio[i] - state.log_ratio[i]
        change += log_normal_over_t(after, size) - log_normal_over_t(before, size)
        if accepts(change, rng):
            copy(chain.point, state.theta[:, i])
            copy(proposal.z[:, i], state.z[:, i])
            state.log_likelihood[i], state.log_ratio[i] = proposed, proposal.log_ratio[i]
            accepted[i] += 1


@inner
def non_centred_update(
    likelihood: Likelihood, prior: GroupPrior, sites: Floats, chain: Chain, rng: Generator
) -> bool:
    """Accept or reject a symmetric `proposal.group`, which takes the participants along.

    This is a non-centred update (Papaspiliopoulos, Roberts and Sköld 2007), with `z` as the
    participants' non-centred parameters.

    Holding z fixed, the Jacobian is the ratio of the two approximations' densities, and so is
    part of `log_ratio`. The state must be located, and stays so.
    """
    state, proposal = chain.state, chain.proposal
    change = log_group_prior(proposal.group, prior) - log_group_prior(state.group, prior)
    if change == -np.inf:
        return False
    factorise(sites, proposal.group, proposal.factor)
    to_theta(proposal.factor, state.z, proposal.theta)
    log_prior_ratio(
        proposal.factor, proposal.theta, proposal.group, proposal.log_ratio, chain.walls
    )
    for i in range(len(state.log_ratio)):
        if squared_length(state.z[:, i]) == np.inf:
            return False
        change += proposal.log_ratio[i] - state.log_ratio[i]
    if not _accept_everyone(likelihood, chain, change, rng):
        return False
    copy(proposal.log_ratio, state.log_ratio)
    for j in range(len(state.theta)):
        for k in range(j + 2):
            copy(proposal.factor[j, k], state.factor[j, k])
    return True


@inner
def scale_move(
    likelihood: Likelihood, prior: GroupPrior, chain: Chain, log_factors: Floats, rng: Generator
) -> bool:
    """Accept or reject multiplying each parameter, for the group and everyone, by its own factor.

    Thresholds, drifts and their SDs can grow together with little change in behaviour, and only
    much data pins that scale down. The participants' Jacobian cancels their population density.
    """
    state, proposal = chain.state, chain.proposal
    change = -log_group_prior(state.group, prior)
    for j in range(len(log_factors)):
        factor = math.exp(log_factors[j])
        change += 2 * log_factors[j]
        for level in (MU, SIGMA):
            proposal.group[level, j] = factor * state.group[level, j]
        for i in range(len(state.log_likelihood)):
            proposal.theta[j, i] = factor * state.theta[j, i]
    return _accept_everyone(likelihood, chain, change + log_group_prior(proposal.group, prior), rng)


@inner
def _accept_everyone(likelihood: Likelihood, chain: Chain, change: float, rng: Generator) -> bool:
    """Accept or reject the proposal's group and theta. `change` has all but the likelihoods."""
    state, proposal = chain.state, chain.proposal
    for i in range(len(state.log_likelihood)):
        copy(proposal.theta[:, i], chain.point)
        proposal.log_likelihood[i] = evaluate(likelihood, i, chain.point, chain.scratch)
        change += proposal.log_likelihood[i] - state.log_likelihood[i]
    if not accepts(change, rng):
        return False
    copy(proposal.log_likelihood, state.log_likelihood)
    for j in range(len(state.theta)):
        copy(proposal.group[:, j], state.group[:, j])
        copy(proposal.theta[j], state.theta[j])
    return True


@inner
def summarise(values: Floats) -> tuple[int, float, float]:
    """Count, mean and sum of squared deviations: all that group parameters see of participants."""
    mean = squares = 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        squares += (value - mean) ** 2
    return len(values), mean, squares


@inner
def log_group_posterior(
    group: Floats, j: int, summary: tuple[int, float, float], prior: GroupPrior
) -> float:
    """The density of parameter j's mu and sigma given all else, up to a constant."""
    mu, sigma, normals = group[MU, j], group[SIGMA, j], prior.normals
    if mu <= 0 or sigma <= 0:
        return -np.inf
    people, mean, squares = summary
    total = -(squares + people * (mean - mu) ** 2) / (2 * sigma**2)
    total += log_kernel(mu, normals[MU, j, 0], normals[MU, j, 1])
    total += log_kernel(sigma, normals[SIGMA, j, 0], normals[SIGMA, j, 1])
    return total - people * log_normaliser(mu, sigma) + log_pin(group, prior)


@inner
def update_group(prior: GroupPrior, state: State, rounds: int, rng: Generator) -> None:
    """Random walks on each mu and log sigma with the participants fixed. No trial is touched."""
    group = state.group
    for j in range(len(state.theta)):
        summary = summarise(state.theta[j])
        current = log_group_posterior(group, j, summary, prior)
        for turn in range(2 * rounds):
            # Given n people, mu has an SD of sigma / sqrt(n), and log sigma one of 0.7 / sqrt(n).
            # A uniform step of up to 4 of those has an SD of 2.3, near the best for a random walk.
            level, step = turn % 2, (8 * rng.random() - 4) / math.sqrt(summary[0])
            before, log_jacobian = group[level, j], 0.0 if level == MU else 0.7 * step
            if level == MU:
                group[MU, j] = abs(before + step * group[SIGMA, j])
            else:
                group[SIGMA, j] *= math.exp(log_jacobian)
            proposed = log_group_posterior(group, j, summary, prior)
            if accepts(proposed - current + log_jacobian, rng):
                current = proposed
            else:
                group[level, j] = before
