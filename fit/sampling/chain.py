"""The state of one Markov chain."""

from typing import NamedTuple

import numpy as np

from fit.likelihood import Likelihood, log_likelihoods, new_scratch
from fit.numerics.compiled import Floats, Singles, inner
from fit.sampling.approximation import factorise, log_prior_ratio, to_z


class State(NamedTuple):
    """A point in the posterior. It is *located* if its last three fields suit the others.

    `locate` derives them: the approximation's Cholesky factors, each participant's `z`, and the
    population's log density over the approximation's.
    """

    group: Floats
    theta: Floats
    log_likelihood: Floats
    factor: Floats
    z: Floats
    log_ratio: Floats


class Chain(NamedTuple):
    """A chain's state, room for a proposed one, and working space."""

    state: State
    proposal: State
    point: Floats
    walls: Floats
    scratch: Singles
    # For `fit.sampling.proposals`: the mixtures of the participants who have two modes.
    mixture: State
    mixture_walls: Floats


def new_chain(likelihood: Likelihood, group: Floats, theta: Floats) -> Chain:
    chain = blank_chain(group, theta, new_scratch(likelihood))
    chain.state.log_likelihood[:] = log_likelihoods(likelihood, theta)
    return chain


def blank_chain(group: Floats, theta: Floats | Singles, scratch: Singles) -> Chain:
    """A chain whose log-likelihoods are not yet known."""
    size, people = theta.shape
    state, proposal, mixture = (_blank_state(group, t) for t in (theta, theta, theta[:, :0]))
    return Chain(state, proposal, np.zeros(size), np.zeros(people), scratch, mixture, np.zeros(0))


def with_mixtures(chain: Chain, columns: int) -> Chain:
    mixture = _blank_state(chain.state.group, np.zeros((len(chain.point), columns)))
    return chain._replace(mixture=mixture, mixture_walls=np.zeros(columns))


def _blank_state(group: Floats, theta: Floats | Singles) -> State:
    size, people = theta.shape
    return State(
        np.array(group, dtype=np.float64, order="C"),
        np.array(theta, dtype=np.float64, order="C"),
        np.zeros(people),
        np.zeros((size, size + 1, people)),
        np.zeros((size, people)),
        np.zeros(people),
    )


@inner
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inner
def locate(sites: Floats, state: State, walls: Floats) -> None:
    factorise(sites, state.group, state.factor)
    to_z(state.factor, state.theta, state.z)
    log_prior_ratio(state.factor, state.theta, state.group, state.log_ratio, walls)


@inner
def store(group: Floats, theta: Floats, group_draw: Floats, theta_draw: Singles) -> None:
    for j in range(len(theta)):
        copy(group[:, j], group_draw[:, j])
        copy(theta[j], theta_draw[j])
