"""The correlated population's sampler and evidence, against plain Monte Carlo from the prior.

Each participant has one noisy measurement of each of three parameters, so that they can be
integrated out exactly. The last is measured so badly that its SD lies in a funnel.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from fit.hierarchy.population import as_reported
from fit.hierarchy.prior import multivariate_prior
from fit.likelihood import LIKELIHOOD_ARGUMENTS, Likelihood
from fit.numerics.compiled import callback
from fit.sampling.evidence import estimate_evidence
from fit.sampling.posterior import Target
from fit.sampling.sampler import sample

NOISE = np.array([0.3, 0.4, 1.5])
MEASURED = np.array(
    [
        [0.9, -0.4, 0.1, 1.3, -0.8, 0.5],
        [0.8, -0.1, 0.5, 1.0, -0.6, 0.1],
        [1.9, 0.3, -1.2, 2.4, 0.8, 0.2],
    ]
)
MEAN, SD, SCALE = 0.2, 0.7, 0.5
# The first participant's second mode: far from the first, narrow, and this much higher.
PEAK, PEAK_WIDTH, PEAK_HEIGHT = (-1.0, -0.8, 0.5), 0.1, 60.0


def measurement_likelihood(theta, block, count, constants, plan, scratch):
    usual = peak = 0.0
    for j in range(3):
        usual -= 0.5 * ((theta[j] - block[j, 0]) / constants[j]) ** 2
        peak -= 0.5 * ((theta[j] - PEAK[j]) / PEAK_WIDTH) ** 2
    return np.logaddexp(usual, peak + np.log(block[3, 0]))


def target_of(blocks, terms, peak=0.0):
    rows = np.vstack([MEASURED, peak * (np.arange(6) == 0)])
    likelihood = Likelihood(
        callback(measurement_likelihood, *LIKELIHOOD_ARGUMENTS).address,
        np.ascontiguousarray(rows.T[..., None], dtype=np.float32),
        np.ones(6, dtype=np.int64),
        NOISE,
        np.zeros(1, dtype=np.int64),
        np.full(3, -np.inf),
        (1, 1),
    )
    normals = np.array([[[MEAN, SD]] * 3, [[0, SCALE]] * 3])
    prior = multivariate_prior(normals, np.array(blocks), np.array(terms))
    # Steps in natural units must be right whether or not they help.
    return Target(likelihood, prior, np.zeros((3, 6)), np.full(3, 0.3), logs=(0, 2))


def from_the_prior(blocks, terms, measured=MEASURED, noise=None, count=300_000):
    """Draws of the group, and each one's log-likelihood with the participants integrated out."""
    rng, blocks = np.random.default_rng(1), np.array(blocks)
    noise = np.outer(NOISE, np.ones(6)) if noise is None else noise
    a = stats.invgamma.rvs(0.5, scale=SCALE**-2, size=(count, 3), random_state=rng)[:, terms]
    precision = np.zeros((count, 3, 3))
    for first in set(blocks):
        members = np.flatnonzero(blocks == first)
        z = rng.normal(size=(count, 3, len(members) + 1)) * np.sqrt(a / 4)[..., None]
        precision += z @ z.mT * np.outer(blocks == first, blocks == first)
    covariance, mu = np.linalg.inv(precision), rng.normal(MEAN, SD, (count, 3))
    weights = np.zeros(count)
    for y, sd in zip(measured.T, noise.T, strict=True):
        total, gap = covariance + np.diag(sd**2), (y - mu)[..., None]
        weights -= (gap.mT @ np.linalg.solve(total, gap))[:, 0, 0] / 2
        weights += np.log(sd).sum() - np.linalg.slogdet(total)[1] / 2
    sigma = np.sqrt(np.diagonal(covariance, 0, 1, 2))
    pairs = [(k, j) for j in range(3) for k in range(blocks[j], j)]
    correlations = [covariance[:, k, j] / sigma[:, k] / sigma[:, j] for k, j in pairs]
    return np.column_stack([mu, sigma, *correlations]), weights - np.log(count)


def run(target, seed):
    with ThreadPoolExecutor(1) as pool:
        options = {"threads": pool, "rng": np.random.default_rng(seed)}
        posterior = next(sample(target, max_sweeps=30_000, **options))
        return posterior, estimate_evidence(target, posterior, target_error=0.05, **options)


@pytest.mark.parametrize(
    ("blocks", "terms"),
    [
        ([0, 0, 0], [0, 1, 2]),
        ([0, 0, 0], [0, 1, 1]),
        ([0, 1, 1], [0, 1, 1]),
        ([0, 1, 2], [0, 1, 2]),
    ],
    ids=["correlated", "with a factor's contrasts", "independent terms", "independent"],
)
def test_the_posterior_and_the_evidence_are_those_of_the_prior_reweighted(blocks, terms):
    target, (groups, weights) = target_of(blocks, terms), from_the_prior(blocks, terms)
    runs = [run(target, seed) for seed in range(4)]
    assert all(posterior.converged for posterior, _ in runs)
    draws = np.vstack([np.vstack(as_reported(each.groups, target.prior)) for each, _ in runs])
    shares = np.exp(weights - logsumexp(weights))
    for level in (0.1, 0.5, 0.9):
        below = shares @ (groups < np.quantile(draws, level, axis=0))
        # At least 1,600 effective draws on either side give an error of at most 0.018.
        np.testing.assert_allclose(below, level, atol=0.05)
    found = np.mean([evidence.log_evidence for _, evidence in runs])
    assert found == pytest.approx(logsumexp(weights), abs=0.1)


def test_a_hidden_mode_is_found_with_no_hint_of_where_it_is():
    structure = [0, 0, 0], [0, 1, 2]
    measured, noise = MEASURED.copy(), np.outer(NOISE, np.ones(6))
    measured[:, 0], noise[:, 0] = PEAK, PEAK_WIDTH
    in_peak = logsumexp(from_the_prior(*structure, measured, noise)[1]) + np.log(PEAK_HEIGHT)
    log_evidence = np.logaddexp(logsumexp(from_the_prior(*structure)[1]), in_peak)
    share = np.exp(in_peak - log_evidence)
    assert 0.2 < share < 0.8

    target = target_of(*structure, peak=PEAK_HEIGHT)
    for seed in range(4):
        posterior, evidence = run(target, seed)
        assert 0 in posterior.modes.people
        visits = (abs(posterior.thetas[..., 0] - PEAK) < 4 * PEAK_WIDTH).all(axis=2)
        assert visits.mean() == pytest.approx(share, abs=0.08)
        assert evidence.log_evidence == pytest.approx(log_evidence, abs=0.2)
