"""The default sampler: warm up, then sample until converged or out of budget."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from fit.hierarchy.population import independent_group, moments_of, whiteners_of
from fit.hierarchy.prior import MU
from fit.numerics.compiled import Floats
from fit.sampling.adaptation import first_tuning, release_group, retune
from fit.sampling.chain import new_chain, with_mixtures
from fit.sampling.diagnostics import pooled
from fit.sampling.exploration import find_modes, settle
from fit.sampling.posterior import MIN_GROUP_ESS, STARTS, Posterior, Target
from fit.sampling.proposals import TwoModes
from fit.sampling.sweeps import Record, new_record, sweep

# The lengths below are tuned for speed. Convergence is checked whatever they are.
# Warm-up, as (draws, sweeps per draw). The group is held still at first: were it to follow
# participants who have not yet spread out, its sigmas would collapse.
HELD_WINDOWS = ((20, 1), (20, 1), (20, 2))
EARLY_WINDOWS = ((40, 1), (50, 1))
SETTLED_WINDOWS = ((50, 2), (100, 2), (150, 2))
SCOUT_WINDOWS = ((40, 2), (80, 2))
# Scouts' sigmas are this much wider than the group's. Under a narrow one, noise in their summaries
# would pin a parameter that the data leave free.
SCOUT_WIDTH = 1.5
# Each chain keeps between this many draws and twice as many, by thinning as it goes.
DRAWS = 320
FIRST_THINNING = 4
# Each chain starts each group parameter one of these many steps of `Target.scatter` from a
# plausible value. A positive parameter then starts at between half and twice that value.
START_STEPS = (-2.3, -0.75, 0.75, 2.3)
CHAINS = len(START_STEPS)
# Compiled code cannot be interrupted, so it runs this many sweeps at a time.
SWEEPS_PER_CALL = 200


class Chains:
    def __init__(
        self,
        target: Target,
        groups: Floats,
        starts: Floats,
        threads: Executor,
        rng: np.random.Generator,
    ) -> None:
        """Each chain begins at one of `groups` and `starts`. All `starts` tune the first moves."""
        self.target, self.threads, self.sweeps = target, threads, 0
        self.tuning = first_tuning(
            starts, groups.shape[1], np.isin(range(len(target.start)), target.logs)
        )
        self.chains = [
            new_chain(target.likelihood, target.prior, *start)
            for start in zip(groups, starts[:CHAINS], strict=True)
        ]
        self.rngs = rng.spawn(CHAINS)

    def run(self, draws: int, thin: int) -> Record:
        record = new_record(
            CHAINS, draws, len(self.chains[0].state.group), *self.target.start.shape
        )
        step = max(1, SWEEPS_PER_CALL // thin)
        for start in range(0, draws, step):
            parts = [record.part(chain, slice(start, start + step)) for chain in range(CHAINS)]
            list(self.threads.map(self._sweep, range(CHAINS), parts, [thin] * CHAINS))
        self.sweeps += draws * thin
        return record

    def _sweep(self, chain: int, part: Record, thin: int) -> None:
        likelihood, prior = self.target.likelihood, self.target.prior
        sweep(likelihood, prior, self.tuning, self.chains[chain], thin, part, self.rngs[chain])

    def warm_up(self, windows: tuple[tuple[int, int], ...], *, settled: bool) -> Record:
        """Retune after each window, and return the last one's draws."""
        for draws, thin in windows:
            record = self.run(draws, thin)
            self.tuning = retune(self.tuning, record, self.target, settled=settled)
        return record

    def use_modes(self, modes: TwoModes) -> None:
        self.tuning = self.tuning._replace(modes=modes)
        self.chains = [with_mixtures(chain, modes.sites.shape[2]) for chain in self.chains]


def sample(
    target: Target,
    *,
    max_sweeps: int,
    min_ess: int = MIN_GROUP_ESS,
    max_split_error: float = math.inf,
    threads: Executor,
    rng: np.random.Generator,
) -> Iterator[Posterior]:
    """Yield the posterior and then, while asked and within budget, ever longer runs of it.

    The number of threads does not change the draws.
    """
    chains = _far_apart(target, threads, rng)
    chains.warm_up(HELD_WINDOWS, settled=False)
    chains.tuning = release_group(chains.tuning)
    chains.warm_up(EARLY_WINDOWS, settled=False)
    for windows in (SETTLED_WINDOWS[:1], SETTLED_WINDOWS[1:]):
        _scout(chains, chains.warm_up(windows, settled=True), rng)

    thin = int(np.clip((max_sweeps - chains.sweeps) // DRAWS, 1, FIRST_THINNING))
    while True:
        began, record = chains.sweeps, chains.run(DRAWS, thin)
        posterior = Posterior(
            *record[:2], chains.tuning.modes, chains.sweeps, min_ess, max_split_error
        )
        far_off = posterior.group_diagnostics[1][: 2 * len(target.start)].min() < MIN_GROUP_ESS / 3
        if not far_off or chains.sweeps + 4 * DRAWS * thin > max_sweeps:
            posterior = _extend(chains, posterior, began, thin, max_sweeps)
            yield posterior
        thin = _rerun_thinning(chains.sweeps - began)
        if chains.sweeps + DRAWS * thin > max_sweeps:
            return
        # These draws become more warm-up, since tuning must not change within the kept ones.
        record = record._replace(groups=posterior.groups, thetas=posterior.thetas)
        chains.tuning = retune(chains.tuning, record, target, settled=True)
        _scout(chains, record, rng)


def _rerun_thinning(sweeps: int) -> int:
    """The thinning under which `DRAWS` take at least half as long again as a run of `sweeps`."""
    return math.ceil(1.5 * sweeps / DRAWS)


def _far_apart(target: Target, threads: Executor, rng: np.random.Generator) -> Chains:
    """Chains whose groups and participants start far apart, as R-hat assumes."""
    starts = target.scattered_starts(STARTS, rng=rng)
    steps = np.moveaxis(rng.permuted(np.tile(START_STEPS, (2, len(target.start), 1)), axis=2), 2, 0)
    groups = target.wide_groups(steps)
    starts[:CHAINS] = target.moved(starts[:CHAINS], steps[:, MU, :, None])
    if target.known_modes is None:
        starts = settle(target, groups, starts[:CHAINS], threads, rng)
    return Chains(target, groups, starts, threads, rng)


def _scout(chains: Chains, record: Record, rng: np.random.Generator) -> None:
    """Summarise each mode from chains of its own, with the group held among its recent draws."""
    target, whiteners = chains.target, whiteners_of(pooled(record.groups), chains.target.prior)
    mu, covariance = (each.mean(axis=0) for each in moments_of(whiteners))
    group = independent_group(mu, SCOUT_WIDTH * np.sqrt(np.diag(covariance)), target.prior)
    scouts = target.known_modes or find_modes(target, group, record.thetas, chains.threads, rng)
    if not len(scouts.people):
        return
    sites = []
    for likelihood, starts in scouts.modes:
        within = replace(target, likelihood=likelihood, start=starts[0])
        mappers = Chains(within, np.array([group] * CHAINS), starts, chains.threads, rng)
        mappers.warm_up(HELD_WINDOWS, settled=False)
        mappers.warm_up(SCOUT_WINDOWS, settled=True)
        sites.append(mappers.tuning.sites)
    columns = np.stack([*sites, chains.tuning.sites[..., scouts.people]], axis=3)
    chains.use_modes(TwoModes(scouts.people, columns.reshape(*columns.shape[:2], -1)))


def _extend(
    chains: Chains, posterior: Posterior, began: int, thin: int, max_sweeps: int
) -> Posterior:
    """Add draws to the run that `began` at that sweep, until it converges or needs new tuning."""
    kept = DRAWS * (posterior.min_ess // MIN_GROUP_ESS)
    while not posterior.converged and chains.sweeps + kept // 4 * thin <= max_sweeps:
        # Retuning puts all chains' modes in the archive, which frees a participant sooner.
        rerun_fits = (
            chains.sweeps + 2 * DRAWS * _rerun_thinning(chains.sweeps - began) <= max_sweeps
        )
        if posterior.group_converged and posterior.someone_is_stuck and rerun_fits:
            break
        more = chains.run(kept // 4, thin)
        groups = np.concatenate([posterior.groups, more.groups], axis=1)
        thetas = np.concatenate([posterior.thetas, more.thetas], axis=1)
        if groups.shape[1] > 2 * kept:
            groups, thetas, thin = groups[:, 1::2].copy(), thetas[:, 1::2].copy(), 2 * thin
        posterior = replace(posterior, groups=groups, thetas=thetas, sweeps=chains.sweeps)
    return posterior
