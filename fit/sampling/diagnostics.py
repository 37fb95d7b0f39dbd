"""Rank-normalised R-hat, and bulk and tail ESS (Vehtari et al. 2021), for many parameters at once.

They equal ArviZ's, which takes parameters one by one and would cost as much as the sampling.
Draws are shaped chain x draw x anything.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fit.numerics.compiled import Floats
from fit.numerics.vector_math import upper_quantiles

Draws = NDArray[np.floating]
# Parameters at a time, which keeps the work in the processor's cache.
BATCH = 64


def pooled(draws: NDArray[Any]) -> NDArray[Any]:
    """All chains' draws along one axis."""
    return draws.reshape(-1, *draws.shape[2:])


def spaced(draws: NDArray[Any], most: int) -> NDArray[Any]:
    """Up to `most` of some pooled draws, evenly spaced."""
    return draws[np.linspace(0, len(draws) - 1, min(len(draws), most)).astype(int)]


def rhat_and_ess(draws: Draws) -> tuple[Floats, Floats]:
    """R-hat is the larger of two: of the draws' ranks, and of their distances to the median."""
    columns, results = draws.reshape(*draws.shape[:2], -1), []
    for start in range(0, columns.shape[2], BATCH):
        halves = _split(columns[:, :, start : start + BATCH])
        scores = _normal_scores(halves)
        folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        results.append([np.maximum(*map(_plain_rhat, (scores, folded))), _effective_size(scores)])
    rhat, ess = np.concatenate(results, axis=1).reshape(2, *draws.shape[2:])
    return rhat, ess


def ess_mean(draws: Draws) -> Floats:
    """The ESS of the values themselves, which gives the standard error of their mean."""
    return _effective_size(_split(draws)).reshape(draws.shape[2:])


def ess_tail(draws: Draws) -> Floats:
    """The smaller ESS of a 95% interval's two ends, each that of whether a draw lies below it."""
    ends = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
    return np.minimum(*(ess_mean((draws <= end).astype(np.float64)) for end in ends))


def _split(draws: Draws) -> Draws:
    """Parameter x half-chain x draw."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.ascontiguousarray(halves.reshape(len(halves), half, -1).transpose(2, 0, 1))


@functools.lru_cache(maxsize=4)
def _scores_by_double_rank(count: int) -> Floats:
    return -upper_quantiles((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))


def _normal_scores(halves: Draws) -> Floats:
    together = halves.reshape(len(halves), -1)
    order = np.argsort(together, axis=1)
    ordered = np.take_along_axis(together, order, axis=1)
    # Rejected proposals make ties, which share the mean of their first and last rank.
    starts = np.ones(together.shape, dtype=bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    tied = _scores_by_double_rank(together.shape[1])[2 * (first % together.shape[1]) + lengths - 1]
    scores = np.empty(together.shape)
    np.put_along_axis(scores, order, np.repeat(tied, lengths).reshape(together.shape), axis=1)
    return scores.reshape(halves.shape)


def _variances(halves: Draws) -> tuple[Floats, Floats]:
    """Within chains, and overall. A parameter that never moved gets a tiny positive one."""
    length = halves.shape[2]
    within = halves.var(axis=2, ddof=1).mean(axis=1) + 1e-300
    return within, within * (length - 1) / length + halves.mean(axis=2).var(axis=1, ddof=1)


def _plain_rhat(halves: Draws) -> Floats:
    within, overall = _variances(halves)
    return np.where(within > 1e-20, np.sqrt(overall / within), np.inf)


def _effective_size(halves: Draws) -> Floats:
    _, chains, length = halves.shape
    padded = 2 ** int(np.ceil(np.log2(2 * length)))
    spectrum = np.fft.rfft(halves - halves.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power, padded)[:, :length] / length
    within, overall = _variances(halves)
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1

    # Geyer's rule: sum pairs of lags while they are positive, and never let them rise.
    even, odd = correlation[:, 0 : length - 2 : 2], correlation[:, 1 : length - 1 : 2]
    pairs = even + odd
    ended = pairs <= 0
    ended[:, -1] = True
    end = ended.argmax(axis=1)[:, None]
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(pairs.shape[1]) < end)
    last = np.maximum(np.take_along_axis(even, end, axis=1)[:, 0], 0)
    time = np.maximum(2 * kept.sum(axis=1) - 1 + last, 1 / np.log10(chains * length))
    return chains * length / time
