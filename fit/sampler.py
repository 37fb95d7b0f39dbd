"""The default sampler: warm up, then sample until converged or out of budget."""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np

from fit.chain import new_chain
from fit.posterior import MIN_GROUP_ESS, Posterior, Target
from fit.sweeps import Record, new_record, sweep
from fit.tuning import first_tuning, release_group, retune

CHAINS = 4
# Warm-up, as (draws, sweeps per draw). The group is held still at first: were it to follow
# participants who have not yet spread out, its sigmas would collapse.
HELD_WINDOWS = ((20, 1), (20, 1), (20, 2))
EARLY_WINDOWS = ((40, 1), (50, 1))
SETTLED_WINDOWS = ((50, 2), (100, 2), (150, 2))
# Each chain keeps between this many draws and twice as many, by thinning as it goes.
DRAWS = 320
FIRST_THINNING = 4
# Compiled code cannot be interrupted, so it runs this many sweeps at a time.
SWEEPS_PER_CALL = 200


class _Chains:
    def __init__(self, target: Target, threads: Executor, rng: np.random.Generator) -> None:
        starts = target.scattered_starts(64, rng=rng)
        self.target, self.threads, self.sweeps = target, threads, 0
        self.tuning = first_tuning(starts)
        self.chains = [
            new_chain(target.likelihood, target.wide_group(), s) for s in starts[:CHAINS]
        ]
        self.rngs = rng.spawn(CHAINS)

    def run(self, draws: int, thin: int) -> Record:
        record = new_record(CHAINS, draws, *self.target.start.shape)
        step = max(1, SWEEPS_PER_CALL // thin)
        for start in range(0, draws, step):
            parts = [record.part(chain, slice(start, start + step)) for chain in range(CHAINS)]
            list(self.threads.map(self._sweep, range(CHAINS), parts, [thin] * CHAINS))
        self.sweeps += draws * thin
        return record

    def _sweep(self, chain: int, part: Record, thin: int) -> None:
        likelihood, prior = self.target.likelihood, self.target.prior
        sweep(likelihood, prior, self.tuning, self.chains[chain], thin, part, self.rngs[chain])

    def warm_up(self, windows: tuple[tuple[int, int], ...], *, settled: bool) -> None:
        for draws, thin in windows:
            self.tuning = retune(self.tuning, self.run(draws, thin), settled=settled)


def sample(
    target: Target,
    *,
    max_sweeps: int,
    min_ess: int = MIN_GROUP_ESS,
    threads: Executor,
    rng: np.random.Generator,
) -> Iterator[Posterior]:
    """Yield the posterior and then, while asked and within budget, ever longer runs of it.

    The number of threads does not change the draws.
    """
    chains = _Chains(target, threads, rng)
    chains.warm_up(HELD_WINDOWS, settled=False)
    chains.tuning = release_group(chains.tuning)
    chains.warm_up(EARLY_WINDOWS, settled=False)
    chains.warm_up(SETTLED_WINDOWS, settled=True)

    thin = int(np.clip((max_sweeps - chains.sweeps) // DRAWS, 1, FIRST_THINNING))
    while True:
        record = chains.run(DRAWS, thin)
        posterior = Posterior(record.groups, record.thetas, chains.sweeps, min_ess)
        far_off = posterior.group_diagnostics[1].min() < MIN_GROUP_ESS / 3
        if not far_off or chains.sweeps + 4 * DRAWS * thin > max_sweeps:
            posterior = _extend(chains, posterior, thin, max_sweeps)
            yield posterior
            if chains.sweeps + 2 * DRAWS * thin > max_sweeps:
                return
        # These draws become more warm-up, since tuning must not change within the kept ones.
        record = record._replace(groups=posterior.groups, thetas=posterior.thetas)
        chains.tuning = retune(chains.tuning, record, settled=True)
        thin *= 2


def _extend(chains: _Chains, posterior: Posterior, thin: int, max_sweeps: int) -> Posterior:
    kept = DRAWS * (posterior.min_ess // MIN_GROUP_ESS)
    while not posterior.converged and chains.sweeps + kept // 4 * thin <= max_sweeps:
        more = chains.run(kept // 4, thin)
        groups = np.concatenate([posterior.groups, more.groups], axis=1)
        thetas = np.concatenate([posterior.thetas, more.thetas], axis=1)
        if groups.shape[1] > 2 * kept:
            groups, thetas, thin = groups[:, 1::2].copy(), thetas[:, 1::2].copy(), 2 * thin
        posterior = Posterior(groups, thetas, chains.sweeps, posterior.min_ess)
    return posterior
