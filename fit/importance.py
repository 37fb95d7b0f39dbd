"""Unbiased estimates of each participant's likelihood with their parameters integrated out."""

import math

import numpy as np
from numpy.random import Generator

from fit.likelihood import Likelihood, evaluate
from fit.numerics.compiled import Floats, entry
from fit.sampling.approximation import log_t_constant
from fit.sampling.chain import Chain, copy, locate
from fit.sampling.proposals import (
    LANES,
    TwoModes,
    draw,
    draw_from_mixture,
    log_mixture_weight,
    log_weight,
    place_in_mixture,
)


@entry
def integrate_participants(
    likelihood: Likelihood,
    sites: Floats,
    modes: TwoModes,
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
    place_in_mixture(modes, chain)
    # Running sums of the weights and of their squares, both relative to the largest.
    largest, sums, squares = np.full(people, -np.inf), np.zeros(people), np.zeros(people)
    weights = np.empty(people)
    for particle in range(particles):
        kept = keep_state and particle == 0
        if not kept:
            draw(state, proposal, chain.walls, rng)
            draw_from_mixture(modes, chain, rng)
        source = state if kept else proposal
        for i in range(people):
            weights[i] = log_weight(source, i)
        for k, i in enumerate(modes.people):
            copy(chain.spare.theta[:, LANES * k], source.theta[:, i])
            weights[i] = log_mixture_weight(chain, k)
        for i in range(people):
            copy(source.theta[:, i], chain.point)
            weight = evaluate(likelihood, i, chain.point, chain.scratch) + weights[i]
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
        draw(state, state, chain.walls, rng)
    weights = np.empty(len(state.log_ratio))
    for i in range(len(weights)):
        weights[i] = log_weight(state, i) + log_t_constant(len(state.theta))
    return weights
