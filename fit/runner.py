"""Several chains that share their tuning, run side by side in threads."""

from concurrent.futures import Executor

import numpy as np

from fit.hierarchy.truncated_normal import MU
from fit.numerics.compiled import Floats
from fit.sampling.adaptation import first_tuning, retune
from fit.sampling.chain import new_chain, with_spare_lanes
from fit.sampling.posterior import Target
from fit.sampling.proposals import TwoModes
from fit.sampling.sweeps import Record, new_record, sweep

# Each chain starts each group parameter at one of these multiples of a plausible value.
START_FACTORS = (0.5, 0.8, 1.25, 2.0)
CHAINS = len(START_FACTORS)
# Compiled code cannot be interrupted, so it runs this many sweeps at a time.
SWEEPS_PER_CALL = 200


class Chains:
    def __init__(
        self, target: Target, group: Floats | None, threads: Executor, rng: np.random.Generator
    ) -> None:
        """All chains start at `group`. Without one they start far apart, as R-hat assumes."""
        starts = target.scattered_starts(64, rng=rng)
        self.target, self.threads, self.sweeps = target, threads, 0
        self.tuning = first_tuning(starts)
        if group is None:
            factors = rng.permuted(np.tile(START_FACTORS, (2, len(target.start), 1)), axis=2)
            factors = np.moveaxis(factors, 2, 0)
            groups, thetas = (
                target.wide_group() * factors,
                starts[:CHAINS] * factors[:, MU, :, None],
            )
        else:
            groups, thetas = np.array([group] * CHAINS), starts[:CHAINS]
        self.chains = [
            new_chain(target.likelihood, *start) for start in zip(groups, thetas, strict=True)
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

    def warm_up(self, windows: tuple[tuple[int, int], ...], *, settled: bool) -> Record:
        """Retune after each window, and return the last one's draws."""
        for draws, thin in windows:
            record = self.run(draws, thin)
            self.tuning = retune(self.tuning, record, settled=settled)
        return record

    def leap_between(self, modes: TwoModes) -> None:
        self.tuning = self.tuning._replace(modes=modes)
        self.chains = [with_spare_lanes(chain, modes.sites.shape[2]) for chain in self.chains]
