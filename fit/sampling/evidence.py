"""The marginal likelihood, by bridge sampling over the group with participants integrated out.

Importance sampling squared (Tran et al. 2021) draws the group from a fitted proposal and averages
unbiased estimates of its likelihood. Its weights can be heavy-tailed, and its standard error then
flatters. Here the same weight is also computed at posterior draws, with the draw's own theta as
one of the particles. That is an exact draw from the extended target, so the two sets can be
bridged (Meng and Wong 1996). A bridge's terms are bounded, and it also counts whatever the
chains found and the proposals miss.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from fit.hierarchy.population import whiteners_of
from fit.likelihood import Likelihood, evaluate, new_scratch
from fit.numerics.compiled import Floats, Integers, Singles, entry
from fit.sampling.approximation import log_t_constant
from fit.sampling.chain import Chain, blank_chain, copy, locate, with_mixtures
from fit.sampling.diagnostics import ess_mean, pooled
from fit.sampling.group_proposals import group_proposal
from fit.sampling.posterior import Posterior, Target
from fit.sampling.proposals import (
    COMPONENTS,
    TwoModes,
    draw,
    draw_from_mixture,
    log_mixture_weight,
    log_weight,
    place_in_mixture,
)
from fit.sampling.sites import best_sites, fit_sites

# The variance of a log-likelihood estimate at which a bridge gains most from its time. It affects
# only speed. A *particle* is one importance sample of one participant's parameters.
BEST_NOISE = 3.0
PILOT_DRAWS, PILOT_PARTICLES = 8, 32
# On each side of the bridge. Fewer draws would not give a trustworthy error.
MIN_DRAWS, MAX_DRAWS = 48, 20_000
# In likelihoods of one participant. A small study gets a small error for next to nothing.
MIN_WORK, AMPLE_WORK = 200_000, 10_000_000
# The factor by which particles are raised, and the most trials' densities for one draw.
MORE_PARTICLES, MOST_TRIALS = 4, 6_000_000
BATCH = 8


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
            copy(chain.mixture.theta[:, COMPONENTS * k], source.theta[:, i])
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


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    error: float  # one Monte Carlo standard error


def estimate_evidence(
    target: Target,
    posterior: Posterior,
    *,
    target_error: float,
    threads: Executor,
    rng: np.random.Generator,
) -> Evidence:
    """Add draws until the error is at most `target_error`, or the limits above are reached.

    The error includes the posterior's `split_error`, which no number of draws here can lower.
    """
    # Proposals fitted to the draws that they are judged on would bias the result.
    half = posterior.groups.shape[1] // 2
    weigher = _Weigher(target, posterior, slice(half), threads, rng)
    groups, thetas = pooled(posterior.groups[:, half:]), pooled(posterior.thetas[:, half:])
    order = rng.permutation(len(groups))
    groups, thetas, chains = (
        groups[order],
        thetas[order],
        order * len(posterior.groups) // len(order),
    )
    ess, people = float(ess_mean(posterior.groups[:, half:]).min()), thetas.shape[2]

    def with_particles(particles: int) -> Evidence:
        # Once the posterior's draws are used up, more of the proposal's help less and less.
        most = max(len(order), AMPLE_WORK // (2 * particles * people), int(40 / target_error**2))
        most = min(most, MAX_DRAWS) if posterior.converged else MIN_DRAWS
        wanted = int(np.clip(MIN_WORK // (2 * particles * people), MIN_DRAWS, len(order)))
        at_posterior, at_proposal = np.empty(0), np.empty(0)
        while True:
            new = slice(len(at_posterior), wanted)
            more = weigher.at_posterior(groups[new], thetas[new], particles)
            at_posterior = np.append(at_posterior, more)
            more = weigher.at_proposal(wanted - len(at_proposal), particles)
            at_proposal = np.append(at_proposal, more)
            evidence = bridge(at_posterior, at_proposal, chains[:wanted], ess)
            evidence = replace(evidence, error=math.hypot(evidence.error, posterior.split_error))
            if evidence.error <= target_error or wanted >= most:
                return evidence
            growth = np.clip(1.2 * (evidence.error / target_error) ** 2, 1.5, 4)
            wanted = min(math.ceil(wanted * growth), most)

    particles = weigher.particles_for(min(BEST_NOISE, target_error**2 * ess))
    evidence = with_particles(particles)
    # Where participants' posteriors are curved, the pilot misses rare large weights. More particles
    # then cost far less than another run of the chains.
    while posterior.converged and evidence.error > target_error:
        if MORE_PARTICLES * particles * target.likelihood.counts.sum() > MOST_TRIALS:
            break
        particles *= MORE_PARTICLES
        evidence = with_particles(particles)
    return evidence


def bridge(at_posterior: Floats, at_proposal: Floats, chains: Integers, ess: float) -> Evidence:
    """The optimal bridge, from log weights at both sets of draws.

    The posterior draws were picked at random from `chains`, whose ESS is `ess`.
    """
    # A random subset of correlated draws has the error of both: its own size, and the chains' ESS.
    size = 1 / (1 / len(at_posterior) + 1 / ess)
    offset = math.log(size / len(at_proposal))

    def terms(log_evidence: float) -> tuple[Floats, Floats]:
        """Logs of the chance that each draw came from the other set."""
        return (
            -np.logaddexp(0, at_posterior - log_evidence + offset),
            -np.logaddexp(0, log_evidence - at_proposal - offset),
        )

    both = np.concatenate([at_posterior, at_proposal])
    if not (at_posterior < np.inf).any() or not (at_proposal > -np.inf).any():
        return Evidence(math.nan, math.inf)
    low, high = both[np.isfinite(both)].min() - 20, both[np.isfinite(both)].max() + 20
    for _ in range(80):
        middle = (low + high) / 2
        first, second = (np.logaddexp.reduce(t) for t in terms(middle))
        too_high = first + math.log(size / len(at_posterior)) > second
        low, high = (low, middle) if too_high else (middle, high)

    first, second = (np.exp(t - t.max()) for t in terms(low))
    first /= first.mean()
    # The log estimate's variance is the sum, over both sets, of the terms' squared coefficient of
    # variation over their number (the delta method for a ratio of means).
    # Chains that disagree, as about one participant's two modes, show more than their ESS does.
    counts = np.bincount(chains)
    shifts = np.bincount(chains, first - 1)[counts > 0] / len(first)
    variance = max(first.var(ddof=1) / size, len(shifts) * shifts.var(ddof=1))
    variance += second.var(ddof=1) / second.mean() ** 2 / len(second)
    # Where the two sets barely overlap, the spread of the terms cannot show it, but their sum does.
    # This is the optimal bridge's asymptotic variance, as in Bennett (1976).
    overlap = np.exp(terms(low)[1]).sum()
    variance = max(variance, 1 / max(overlap, 1e-12) - 1 / size - 1 / len(second))
    return Evidence(float(low), math.sqrt(variance))


class _Weigher:
    """Log weights of group parameters: prior times estimated likelihood over proposal density."""

    def __init__(
        self,
        target: Target,
        posterior: Posterior,
        fitted_to: slice,
        threads: Executor,
        rng: np.random.Generator,
    ) -> None:
        self.target, self.threads, self.rng = target, threads, rng
        self.groups = pooled(posterior.groups[:, fitted_to])
        self.thetas = pooled(posterior.thetas[:, fitted_to])
        whiteners = self.whiteners = whiteners_of(self.groups, target.prior)
        self.sites = fit_sites(whiteners, target.prior.bounded, self.thetas, rounds=4)
        if target.prior.is_multivariate:
            self.sites = best_sites(target.likelihood, self.sites, whiteners, self.thetas)
        self.modes = posterior.modes.with_ordinary(self.sites)
        self.proposal = group_proposal(self.groups, self.thetas, target.prior, rng)

    def particles_for(self, noise: float) -> int:
        """How many particles each participant needs for a log-likelihood of this variance."""
        chosen = self.rng.choice(len(self.groups), PILOT_DRAWS)
        pilot = self._integrate(self.whiteners[chosen], None, PILOT_PARTICLES)
        needed = math.ceil(pilot[:, 1].mean() * PILOT_PARTICLES / noise)
        return max(needed, PILOT_PARTICLES // 2)

    def at_posterior(self, groups: Floats, thetas: Singles, particles: int) -> Floats:
        if not len(groups):
            return np.empty(0)
        estimates = self._integrate(whiteners_of(groups, self.target.prior), thetas, particles)
        return self.proposal.weigh(groups, self.rng) + estimates[:, 0]

    def at_proposal(self, count: int, particles: int) -> Floats:
        whiteners, weights = self.proposal.draw(count, self.rng)
        possible = np.isfinite(weights)
        weights[possible] += self._integrate(whiteners[possible], None, particles)[:, 0]
        return np.where(possible, weights, -np.inf)

    def _integrate(self, whiteners: Floats, thetas: Singles | None, particles: int) -> Floats:
        likelihood, prior = self.target.likelihood, self.target.prior

        def batch(start: int, rng: np.random.Generator) -> list[tuple[float, float]]:
            state = self.groups[0], whiteners[start], prior.bounded, self.thetas[0]
            chain, results = blank_chain(*state, new_scratch(likelihood)), []
            chain = with_mixtures(chain, self.modes.sites.shape[2])
            for row in range(start, min(start + BATCH, len(whiteners))):
                chain.state.whitener[:] = whiteners[row]
                if thetas is not None:
                    chain.state.theta[:] = thetas[row]
                arguments = (self.sites, self.modes, chain, particles, thetas is not None, rng)
                results.append(integrate_participants(likelihood, *arguments))
            return results

        starts = range(0, len(whiteners), BATCH)
        batches = self.threads.map(batch, starts, self.rng.spawn(len(starts)))
        return np.array([result for results in batches for result in results]).reshape(-1, 2)
