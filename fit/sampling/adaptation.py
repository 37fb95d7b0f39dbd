"""Warm-up's learning: from a stretch of draws to better `Tuning`."""

import numpy as np

from fit.hierarchy.truncated_normal import SIGMA
from fit.numerics.compiled import Floats, Singles
from fit.sampling.diagnostics import ess_mean, pooled, spaced
from fit.sampling.proposals import no_second_modes
from fit.sampling.sites import fit_sites
from fit.sampling.sweeps import Record, Tuning

# The constants of this module are tuned for speed. None can change a posterior.
ARCHIVE_SIZE = 256
GROUP_ROUNDS = 3
# Acceptance rates to aim for. A random walk does best between 0.23 and 0.44.
STEP_RATE, CROSSOVER_RATE, GROUP_RATE = 0.3, 0.2, 0.3
# A direction's *freedom* is the share of the group's posterior variance that is left along it when
# the participants are held still. A non-centred update costs a likelihood per participant, and
# pays in directions with less freedom than this.
ENOUGH_FREEDOM = 0.3
# The *ridge* is the line along which parameters can grow together with little change in behaviour.
# Where the scale parameter's SD along it is this share of its value, every sweep moves along it.
LONG_RIDGE = 0.12


def first_tuning(starts: Floats) -> Tuning:
    """Crossovers with the group held still, from `starts`: draw x parameter x participant."""
    _, size, people = starts.shape
    return Tuning(
        sites=np.zeros((size, size + 1, people)),
        steps=np.full(people, 0.2),
        archive=_archive(starts),
        crossover_scales=np.full(people, 0.3),
        crossover_rates=np.full(people, 3.0),
        group_archive=np.zeros((2, 2 * size)),
        directions=np.zeros((2 * size, 2, size)),
        non_centred_scales=np.ones(2 * size),
        non_centred_rates=np.zeros(2 * size),
        ridge=np.zeros(size),
        ridge_scale=np.ones(1),
        ridge_rate=0.0,
        group_rounds=0,
        modes=no_second_modes(size),
    )


def release_group(tuning: Tuning) -> Tuning:
    return tuning._replace(group_rounds=GROUP_ROUNDS, crossover_rates=tuning.crossover_rates / 3)


def retune(tuning: Tuning, record: Record, scale_parameter: int, *, settled: bool) -> Tuning:
    """Learn from all chains' record. Until they have `settled`, earlier lessons are dropped."""
    groups, thetas = pooled(record.groups), pooled(record.thetas)
    crossover_scales = _rescale(tuning.crossover_scales, record.crossovers, CROSSOVER_RATE)
    tuning = tuning._replace(
        sites=fit_sites(groups, thetas, tuning.sites if settled else None),
        steps=np.minimum(_rescale(tuning.steps, record.steps, STEP_RATE), 1.0),
        archive=_archive(thetas),
        crossover_scales=np.minimum(crossover_scales, 1.0),
    )
    if not tuning.group_rounds:
        return tuning
    directions, positions, freedom = _slow_directions(groups, people=thetas.shape[2])
    ridge = _ridge(thetas)
    return tuning._replace(
        ridge=ridge,
        ridge_scale=np.minimum(_rescale(tuning.ridge_scale, record.scale_moves, GROUP_RATE), 3),
        ridge_rate=min(1.0, float(abs(ridge[scale_parameter])) / LONG_RIDGE) ** 2,
        crossover_rates=_crossover_rates(tuning, record) if settled else tuning.crossover_rates,
        group_archive=np.ascontiguousarray(_spaced(positions)),
        directions=directions,
        non_centred_scales=np.minimum(
            _rescale(tuning.non_centred_scales, record.non_centred, GROUP_RATE), 1.7
        ),
        non_centred_rates=np.maximum(0.5 * (1 - freedom / ENOUGH_FREEDOM), 0.005),
    )


def _spaced(draws: Floats | Singles) -> Floats:
    return spaced(draws, ARCHIVE_SIZE).astype(np.float64)


def _archive(thetas: Floats | Singles) -> Floats:
    return np.ascontiguousarray(_spaced(thetas).transpose(2, 0, 1))


def _rescale(scales: Floats, counts: Floats, target: float) -> Floats:
    """Lengthen steps that are accepted more often than `target`, and shorten the others."""
    accepted, tried = counts.sum(axis=0)
    return scales * np.clip((accepted + 5 * target) / (tried + 5) / target, 0.25, 4) ** 0.8


def _crossover_rates(tuning: Tuning, record: Record) -> Floats:
    """More crossovers for those who mix worse than most: their Gaussian summary is poor."""
    ess = ess_mean(record.thetas).min(axis=0)
    wanted = (tuning.crossover_rates + 2) * (np.median(ess) / ess) ** 0.7 - 2
    # Everyone gets more while the Crank-Nicolson move has to take short steps.
    return np.clip(0.4 * wanted, 0.1 + 2 * (1 - tuning.steps), 20)


def _ridge(thetas: Singles) -> Floats:
    """The first principal component of the logs of the participants' means, one SD long."""
    logs = np.log(thetas.mean(axis=2, dtype=np.float64))
    sds = logs.std(axis=0) + 1e-12
    variances, axes = np.linalg.eigh(np.cov((logs / sds).T))
    return axes[:, -1] * np.sqrt(variances[-1]) * sds


def _slow_directions(groups: Floats, people: int) -> tuple[Floats, Floats, Floats]:
    """Uncorrelated directions of the group's posterior, from the slowest to the fastest.

    Returns the directions, each draw's position along them, and their freedom.
    """
    sigma = np.exp(np.log(groups[:, SIGMA]).mean(axis=0))
    # The standard errors of a normal's mean and SD, from that many known values.
    held = np.concatenate([sigma, sigma / np.sqrt(2)]) / np.sqrt(people)
    scaled = (groups - groups.mean(axis=0)).reshape(len(groups), -1) / held
    variances, rotation = np.linalg.eigh(np.cov(scaled.T))
    directions = (rotation * held[:, None]).T[::-1].reshape(-1, *groups.shape[1:])
    return directions.copy(), (scaled @ rotation)[:, ::-1], 1 / np.maximum(variances[::-1], 1)
