"""Where the evidence draws its group parameters from: a density fitted to the posterior's.

A draw's weight is its log prior density less its log density under the proposal. Draws are handed
over as whiteners.
"""

import math

import numpy as np
from numpy.random import Generator

from fit.hierarchy.multivariate_normal import NU
from fit.hierarchy.population import moments_of, whiteners_of
from fit.hierarchy.prior import MU, SIGMA, GroupPrior
from fit.hierarchy.truncated_normal import log_pin
from fit.numerics.compiled import Floats, Integers, Singles, entry
from fit.numerics.vector_math import LOG_ROOT_2PI
from fit.sampling.approximation import DEGREES_OF_FREEDOM, log_t_constant
from fit.sampling.chain import Chain, blank_chain, locate
from fit.sampling.proposals import draw, log_weight
from fit.sampling.sites import fit_sites


def group_proposal(
    groups: Floats, thetas: Singles, prior: GroupPrior, rng: Generator
) -> "_Walled | _Bartlett":
    """Fit a proposal to posterior draws, which are the rows of `groups` and `thetas`."""
    if prior.is_multivariate:
        return _Bartlett(groups, thetas, prior, rng)
    return _Walled(groups, prior)


class _Walled:
    """It is built like a participant's proposal, with the prior as its population."""

    def __init__(self, groups: Floats, prior: GroupPrior) -> None:
        mean, sd = prior.normals.reshape(-1, 2).T
        self.prior, self.first = prior, groups[0]
        self.whitener = np.column_stack([-mean / sd, np.diag(1 / sd)])
        self.bounded = np.append(prior.bounded, np.ones_like(prior.bounded))
        whiteners = np.repeat(self.whitener[None], len(groups), axis=0)
        self.site = fit_sites(
            whiteners, self.bounded, groups[..., None].astype(np.float32), rounds=8
        )

    def draw(self, count: int, rng: Generator) -> tuple[Floats, Floats]:
        groups, weights = self._weighed(np.tile(self.first, (count, 1)), True, rng)
        return whiteners_of(groups, self.prior), weights

    def weigh(self, groups: Floats, rng: Generator) -> Floats:
        return self._weighed(groups, False, rng)[1]

    def _weighed(self, groups: Floats, redraw: bool, rng: Generator) -> tuple[Floats, Floats]:
        no_scratch = np.zeros((0, 0), dtype=np.float32)
        chain = blank_chain(self.first, self.whitener, self.bounded, groups.T, no_scratch)
        weights = _weigh_points(np.repeat(self.site, len(groups), axis=2), chain, redraw, rng)
        groups = np.ascontiguousarray(chain.state.theta.T)
        # `_weigh_points` knows the prior's normals, but not a far wall at 0, nor the pin.
        possible = (groups[:, self.bounded] > 0).all(axis=1)
        weights[possible] += [log_pin(group, self.prior) for group in groups[possible]]
        return groups, np.where(possible, weights, -np.inf)


@entry
def _weigh_points(sites: Floats, chain: Chain, redraw: bool, rng: Generator) -> Floats:
    """Log population density over proposal density for the chain's theta, redrawn if asked."""
    state = chain.state
    locate(sites, state, chain.walls)
    if redraw:
        draw(state, state, chain.walls, rng)
    weights = np.empty(len(state.log_ratio))
    for i in range(len(weights)):
        weights[i] = log_weight(state, i) + log_t_constant(len(state.theta))
    return weights


class _Bartlett:
    """A multivariate t, in coordinates in which the posterior is nearly normal.

    Were the participants' values known, then given Huang and Wand's a the precision would be
    Wishart, with independent entries in Bartlett's decomposition, and the means would be normal.
    So the coordinates are each log(1 / a), those entries, and the means' z-scores, all taken at the
    participants' average scatter. That holds even with fewer people than parameters.
    """

    def __init__(self, groups: Floats, thetas: Singles, prior: GroupPrior, rng: Generator) -> None:
        # Rows are regressions on those before them, which is nearest to normal if the parameters
        # that the data measure best come first.
        known = thetas.mean(axis=0).var(axis=1) / (thetas.var(axis=(0, 2)) + 1e-30)
        typical = (
            np.bincount(prior.terms, known)[prior.terms] / np.bincount(prior.terms)[prior.terms]
        )
        self.order = np.lexsort((prior.terms, -typical, prior.blocks))
        self.prior, self.people = prior, thetas.shape[2]
        self.normals, thetas = prior.normals[:, self.order], thetas[:, self.order]
        terms = np.cumsum(np.diff(prior.terms[self.order], prepend=-1) != 0)
        self.firsts, self.term = np.unique(terms, return_index=True, return_inverse=True)[1:]
        in_block = prior.blocks[:, None] == prior.blocks
        self.below = np.tril(in_block, -1)
        self.place, self.width = self.below.sum(axis=1), in_block.sum(axis=1)

        means = thetas.mean(axis=2, dtype=np.float64)
        self.centre, self.noise = means.mean(axis=0), np.atleast_2d(np.cov(means.T))
        whiteners = _reordered(whiteners_of(groups, prior), self.order)
        log_rates = self._draw_log_rates(whiteners, rng)
        # Where the data say little about people, their scatter follows a.
        gaps, self.usual_rates = thetas - means[..., None], log_rates.mean(axis=0)
        shifts = (log_rates - self.usual_rates)[:, self.term]
        spreads = np.log((gaps**2).sum(axis=2) + 1e-300)
        self.following = np.clip((shifts * spreads).mean(axis=0) / shifts.var(axis=0), 0, 1)
        gaps /= np.exp(self.following * shifts / 2)[..., None]
        self.scatter = (gaps @ gaps.mT).mean(axis=0) * in_block

        points = self._coordinates(whiteners, log_rates)[0]
        self.mean, sds = points.mean(axis=0), points.std(axis=0)
        self.factor = sds[:, None] * np.linalg.cholesky(_denoised((points - self.mean) / sds))
        # The tails need the more room, the fewer the dimensions that average them out.
        self.freedom = DEGREES_OF_FREEDOM + len(sds)

    def draw(self, count: int, rng: Generator) -> tuple[Floats, Floats]:
        z = rng.standard_normal((count, len(self.mean)))
        z *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        size, ends = (
            len(self.place),
            np.cumsum([len(self.firsts), len(self.place), len(self.place)]),
        )
        log_rates, scores, diagonal, others = np.split(self.mean + z @ self.factor.T, ends, axis=1)
        bartlett = np.exp(diagonal)[..., None] * np.eye(size)
        bartlett[:, self.below] = others
        lower = np.tril(bartlett @ np.linalg.inv(self._scale_factor(log_rates)))
        centre, factor = self._means_given(lower)
        mu = centre + np.linalg.solve(factor.mT, scores[..., None])
        whiteners = np.concatenate([-lower @ mu, lower], axis=2)
        return _reordered(whiteners, np.argsort(self.order)), self._weights(whiteners, log_rates)

    def weigh(self, groups: Floats, rng: Generator) -> Floats:
        whiteners = _reordered(whiteners_of(groups, self.prior), self.order)
        return self._weights(whiteners, self._draw_log_rates(whiteners, rng))

    def _draw_log_rates(self, whiteners: Floats, rng: Generator) -> Floats:
        """Each term's log(1 / a), from its posterior given the covariance."""
        traces = np.add.reduceat((whiteners[..., 1:] ** 2).sum(axis=1), self.firsts, axis=1)
        shapes = (np.bincount(self.term, NU + self.width - 1) + 1) / 2
        rates = NU * traces + self.normals[SIGMA, self.firsts, 1] ** -2
        return np.log(rng.standard_gamma(shapes, traces.shape) / rates)

    def _scale_factor(self, log_rates: Floats) -> Floats:
        """The Cholesky factor of the inverse-Wishart's scale."""
        stretch = np.exp(self.following * (log_rates - self.usual_rates)[:, self.term] / 2)
        prior = 2 * NU * np.exp(log_rates[:, self.term, None]) * np.eye(len(self.term))
        return np.linalg.cholesky(prior + stretch[:, None] * self.scatter * stretch[..., None])

    def _means_given(self, lower: Floats) -> tuple[Floats, Floats]:
        """The means' approximate mean, as a column, and their precision's Cholesky factor."""
        inverse, (mean, sd) = np.linalg.inv(lower), self.normals[MU].T
        from_data = np.linalg.inv(inverse @ inverse.mT / self.people + self.noise)
        precision = from_data + np.diag(sd**-2.0)
        pull = ((mean - self.centre) / sd**2)[:, None]
        centre = self.centre[:, None] + np.linalg.solve(precision, pull)
        return centre, np.linalg.cholesky((precision + precision.mT) / 2)

    def _coordinates(self, whiteners: Floats, log_rates: Floats) -> tuple[Floats, Floats]:
        """The points, and the log Jacobians to them from the means and the whiteners' entries."""
        lower, scale = whiteners[..., 1:], self._scale_factor(log_rates)
        bartlett, (centre, factor) = lower @ scale, self._means_given(lower)
        scores = (factor.mT @ (moments_of(whiteners)[0][..., None] - centre))[..., 0]
        diagonal = _log_diagonal(bartlett)
        jacobian = (
            _log_diagonal(factor) + (self.width - self.place) * _log_diagonal(scale) - diagonal
        )
        return np.hstack([log_rates, scores, diagonal, bartlett[:, self.below]]), jacobian.sum(
            axis=1
        )

    def _weights(self, whiteners: Floats, log_rates: Floats) -> Floats:
        points, log_jacobian = self._coordinates(whiteners, log_rates)
        size, half = len(self.mean), self.freedom / 2
        squared = (np.linalg.solve(self.factor, (points - self.mean).T) ** 2).sum(axis=0)
        constant = math.lgamma(half + size / 2) - math.lgamma(half)
        constant -= size / 2 * math.log(self.freedom * math.pi) + _log_diagonal(self.factor).sum()
        density = constant - (half + size / 2) * np.log1p(squared / self.freedom)
        return self._log_prior(whiteners, log_rates) - density - log_jacobian

    def _log_prior(self, whiteners: Floats, log_rates: Floats) -> Floats:
        """Of the means, each log(1 / a), and the whitener's entries."""
        (mean, sd), scales = self.normals[MU].T, self.normals[SIGMA, self.firsts, 1]
        of_means = -0.5 * ((moments_of(whiteners)[0] - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_2PI
        gammas = np.exp(log_rates) / scales**2
        of_rates = 0.5 * np.log(gammas / np.pi) - gammas
        # Under the prior, these entries are standard normals, with chi variables on the diagonal.
        roots = np.sqrt(2 * NU * np.exp(log_rates[:, self.term]))
        bartlett, freedom = whiteners[..., 1:] * roots[:, None], NU + self.place
        of_rows = (freedom - 1) * _log_diagonal(bartlett) - (bartlett**2).sum(axis=2) / 2
        of_rows -= (freedom / 2 - 1) * math.log(2) + [math.lgamma(each / 2) for each in freedom]
        of_rows += (self.width - self.place) * np.log(roots) - self.place * LOG_ROOT_2PI
        return (of_means + of_rows).sum(axis=1) + of_rates.sum(axis=1)


def _reordered(whiteners: Floats, order: Integers) -> Floats:
    """The same populations' whiteners, for their parameters in another order."""
    # Triangular again, with the same precision matrix, and without squaring its condition number.
    upper = np.asarray(np.linalg.qr(whiteners[..., np.append(1 + order[::-1], 0)], mode="r"))
    backwards = upper[:, ::-1, ::-1]
    return np.ascontiguousarray(backwards * np.sign(np.diagonal(backwards, 1, 1, 2))[..., None])


def _log_diagonal(matrices: Floats) -> Floats:
    return np.log(np.diagonal(matrices, axis1=-2, axis2=-1))


def _denoised(scores: Floats) -> Floats:
    """The covariance's principal axes, each with the variance that held-out draws show along it.

    An axis's own variance is biased, as it was chosen for being extreme (Abadir, Distaso and
    Zikes 2014). The folds are stretches of the chains, which are nearly independent.
    """
    folds, variances = np.array_split(np.arange(len(scores)), 8), np.zeros(scores.shape[1])
    for fold in folds:
        others = np.delete(scores, fold, axis=0)
        axes = np.linalg.eigh(others.T @ others)[1]
        variances += ((scores[fold] @ axes) ** 2).sum(axis=0) / len(scores)
    axes = np.linalg.eigh(scores.T @ scores)[1]
    return (axes * np.maximum(variances, 1e-8)) @ axes.T
