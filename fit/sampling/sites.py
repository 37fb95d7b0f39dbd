"""Fit the Gaussian summaries that `fit.sampling.approximation` uses, from posterior draws."""

import numpy as np

from fit.hierarchy.truncated_normal import MU, SIGMA
from fit.numerics.compiled import Floats, Singles
from fit.sampling.approximation import MAX_Z, whiten

# A parameter is weak if the data raise its precision by less than this factor. Tuned for speed.
WEAK = 1.5


def fit_sites(
    groups: Floats, thetas: Singles, sites: Floats | None = None, rounds: int = 2
) -> Floats:
    """Sites under which the draws' z have mean 0 and unit covariance.

    Matching theta's own moments would mistake the wall at 0, and the movement of the group, for
    properties of the likelihood. It only gives a start, where no `sites` are passed.
    """
    size = thetas.shape[1]
    prior_precision = 1 / (groups[:, SIGMA] ** 2).mean(axis=0)
    prior_shift = prior_precision * groups[:, MU].mean(axis=0)
    if sites is None:
        mean, covariance = _moments(thetas)
        precision = np.linalg.inv(covariance + np.diag(1e-8 / prior_precision))
        sites = _as_sites(mean, precision, prior_shift, prior_precision)
    for _ in range(rounds):
        lower = np.tril(sites[:, 1:].transpose(2, 0, 1))
        precision = lower + np.tril(lower, -1).mT + np.diag(prior_precision)
        mean = np.linalg.solve(precision, (prior_shift - sites[:, 0].T)[..., None])[..., 0]
        # Lower-triangular, with factor' factor = precision.
        factor = np.linalg.cholesky(precision[:, ::-1, ::-1])[:, ::-1, ::-1].mT
        z_mean, z_covariance = _moments(np.clip(whiten(sites, groups, thetas), -MAX_Z, MAX_Z))
        z_precision = np.linalg.inv(0.99 * z_covariance + 0.01 * np.eye(size))
        mean += np.linalg.solve(factor, z_mean[..., None])[..., 0]
        sites = _as_sites(mean, factor.mT @ z_precision @ factor, prior_shift, prior_precision)
    return sites


def _moments(draws: Floats | Singles) -> tuple[Floats, Floats]:
    """Each participant's mean and covariance."""
    by_participant = np.ascontiguousarray(draws.transpose(2, 1, 0), dtype=np.float64)
    mean = by_participant.mean(axis=2)
    by_participant -= mean[..., None]
    return mean, by_participant @ by_participant.mT / len(draws)


def _as_sites(
    mean: Floats, precision: Floats, prior_shift: Floats, prior_precision: Floats
) -> Floats:
    """Divide the population's normal out of each participant's, keeping the mean."""
    # Of a parameter that the data say little about, each participant's curvature is mostly
    # sampling noise, and the noise of all of them would add up to veto a move of the group.
    weak = np.median(np.diagonal(precision, axis1=1, axis2=2), axis=0) < WEAK * prior_precision
    precision = np.where(weak[:, None] | weak, precision.mean(axis=0), precision)
    units = np.sqrt(np.outer(prior_precision, prior_precision))
    values, vectors = np.linalg.eigh(precision / units)
    # A site with negative curvature would leave no proper conditional under a wide population.
    site = (vectors * np.clip(values - 1, 0, 1e8)[:, None]) @ vectors.mT * units
    shift = (site @ mean[..., None])[..., 0] + prior_precision * mean - prior_shift
    return np.ascontiguousarray(np.concatenate([-shift[..., None], site], 2).transpose(1, 2, 0))
