"""What a sampler is given, what it returns, and when that counts as converged."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fit.compiled import Floats, Integers, Singles
from fit.diagnostics import rhat_and_ess
from fit.hierarchy import GroupPrior
from fit.likelihood import Likelihood
from fit.proposals import TwoModes

MAX_GROUP_RHAT = 1.01
MIN_GROUP_ESS = 400
MAX_PARTICIPANT_RHAT = 1.05
MIN_PARTICIPANT_SHARE = 0.99


@dataclass(frozen=True)
class Scout:
    """The likelihood of a target's `two_moded` people within one mode, and a start inside it."""

    likelihood: Likelihood
    start: Floats


@dataclass(frozen=True)
class Target:
    likelihood: Likelihood
    prior: GroupPrior
    start: Floats  # parameter x participant: plausible values, around which chains begin
    # The participants who may have two modes, and a way to map each mode.
    two_moded: Integers = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    scouts: tuple[Scout, ...] = ()

    def scattered_starts(self, count: int, *, rng: np.random.Generator) -> Floats:
        return self.start * np.exp(0.3 * rng.standard_normal((count, *self.start.shape)))

    def wide_group(self) -> Floats:
        """Group parameters that leave participants free to find their own values."""
        return np.stack([self.start.mean(axis=1)] * 2)


@dataclass(frozen=True)
class Posterior:
    groups: Floats  # chain x draw x (mu or sigma) x parameter
    thetas: Singles  # chain x draw x parameter x participant
    modes: TwoModes
    sweeps: int  # per chain, with warm-up
    min_ess: int = MIN_GROUP_ESS

    @cached_property
    def group_diagnostics(self) -> tuple[Floats, Floats]:
        return rhat_and_ess(self.groups)

    @cached_property
    def participant_diagnostics(self) -> tuple[Floats, Floats]:
        return rhat_and_ess(self.thetas)

    @property
    def converged(self) -> bool:
        rhat, ess = self.group_diagnostics
        return bool(
            rhat.max() <= MAX_GROUP_RHAT
            and ess.min() >= self.min_ess
            and np.mean(self.participant_diagnostics[0] <= MAX_PARTICIPANT_RHAT)
            >= MIN_PARTICIPANT_SHARE
        )
