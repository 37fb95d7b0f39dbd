"""Unbiased estimates of each participant's likelihood with their parameters integrated out."""

import math

import numpy as np
from numpy.random import Generator

from fit.chain import Chain, State, copy, locate
from fit.compiled import Floats, entry, inner
from fit.conditional import (
    DEGREES_OF_FREEDOM,
    log_normal_over_t,
    log_prior_ratio,
    log_t_constant,
    squared_length,
    to_theta,
)
from fit.likelihood import Likelihood, evaluate


@entry
def integrate_participants(
    likelihood: Likelihood,
    sites: Floats,
    chain: Chain,
    particles: int,
    keep_state: bool,
    rng: Generator,
) -> tuple[float, float]:
    """The log of an estimate of p(data | group), at the chain's group, and that log's variance.

    With `keep_state`, the chain's own theta is the first particle.
    """
    state, proposal = chain.state, chain.proposal
    size, people = state.theta.shape
    locate(sites, state, chain.walls)
    # Running sums of the weights and of their squares, both relative to the largest.
    largest, sums, squares = np.full(people, -np.inf), np.zeros(people), np.zeros(people)
    for particle in range(particles):
        kept = keep_state and particle == 0
        if not kept:
            _draw(state, proposal, chain.walls, rng)
        source = state if kept else proposal
        for i in range(people):
            copy(source.theta[:, i], chain.point)
            weight = evaluate(likelihood, i, chain.point, chain.scratch) + _log_weight(source, i)
            if kept and not weight < np.inf:
                return np.inf, 0.0
            if largest[i] < weight < np.inf:
                shrink, largest[i] = math.exp(largest[i] - weight), weight
                sums[i], squares[i] = sums[i] * shrink + 1, squares[i] * shrink**2 + 1
            elif -np.inf < weight <= largest[i]:
                share = math.exp(weight - largest[i])
                sums[i], squares[i] = sums[i] + share, squares[i] + share**2
    total, variance = people * log_t_constant(size), 0.0
    for i in range(people):
        total += largest[i] + math.log(sums[i] / particles)
        variance += squares[i] / sums[i] ** 2 - 1 / particles if sums[i] else 1.0
    return total, variance


@entry
def weigh_points(sites: Floats, chain: Chain, redraw: bool, rng: Generator) -> Floats:
    """Log population density over proposal density for the chain's theta, redrawn if asked."""
    state = chain.state
    locate(sites, state, chain.walls)
    if redraw:
        _draw(state, state, chain.walls, rng)
    weights = np.empty(len(state.log_ratio))
    for i in range(len(weights)):
        weights[i] = _log_weight(state, i) + log_t_constant(len(state.theta))
    return weights


@inner
def _draw(state: State, into: State, walls: Floats, rng: Generator) -> None:
    size, people = state.theta.shape
    for i in range(people):
        spread = math.sqrt(DEGREES_OF_FREEDOM / (2 * rng.standard_gamma(DEGREES_OF_FREEDOM / 2)))
        for j in range(size):
            into.z[j, i] = spread * rng.standard_normal()
    to_theta(state.factor, into.z, into.theta)
    log_prior_ratio(state.factor, into.theta, state.group, into.log_ratio, walls)


@inner
def _log_weight(state: State, i: int) -> float:
    """Infinite where the map is inexact, which counts as outside the proposal's reach."""
    squared = squared_length(state.z[:, i])
    if squared == np.inf:
        return np.inf
    return state.log_ratio[i] + log_normal_over_t(squared, len(state.z))
