"""What a sampler is given, what it returns, and when that counts as converged."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fit.hierarchy.truncated_normal import GroupPrior
from fit.likelihood import Likelihood
from fit.numerics.compiled import Floats, Integers, Singles
from fit.sampling.diagnostics import ess_tail, rhat_and_ess
from fit.sampling.proposals import TwoModes

# The first two are the recommendations of Vehtari et al. (2021) for four chains. Among thousands of
# participants' parameters some would miss them by chance, so theirs are looser.
MAX_GROUP_RHAT = 1.01
MIN_GROUP_ESS = 400
MAX_PARTICIPANT_RHAT = 1.05
MIN_PARTICIPANT_SHARE = 0.99
# Above this R-hat, some chain has hardly visited one of a participant's modes.
STUCK_RHAT = 1.1


@dataclass(frozen=True)
class Scout:
    """What a *scout* needs: a short chain that is kept within one mode, in order to map it.

    The likelihood is that of a target's `two_moded` people, and 0 outside the mode.
    """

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
    # The parameter that shows how far all can grow together, such as a threshold.
    scale_parameter: int = -1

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
    max_split_error: float = math.inf

    @cached_property
    def group_diagnostics(self) -> tuple[Floats, Floats]:
        return rhat_and_ess(self.groups)

    @cached_property
    def participant_diagnostics(self) -> tuple[Floats, Floats]:
        return rhat_and_ess(self.thetas)

    @property
    def split_error(self) -> float:
        """How far the participants whose chains disagree could move the log evidence.

        The evidence is the mass of one of a participant's modes over the share of draws in it.
        From n effective draws, the log of a share of a half has a variance of 1 / n.
        """
        rhat, ess = self.participant_diagnostics
        split = rhat.max(axis=0) > MAX_PARTICIPANT_RHAT
        return math.sqrt((1 / ess.min(axis=0)[split]).sum())

    @cached_property
    def group_converged(self) -> bool:
        rhat, ess = self.group_diagnostics
        return bool(
            rhat.max() <= MAX_GROUP_RHAT
            and ess.min() >= self.min_ess
            and ess_tail(self.groups).min() >= self.min_ess
        )

    @property
    def someone_is_stuck(self) -> bool:
        return bool(self.participant_diagnostics[0].max() > STUCK_RHAT)

    @property
    def converged(self) -> bool:
        # The group comes first, as its diagnostics cost much less than everyone's.
        return bool(
            self.group_converged
            and np.mean(self.participant_diagnostics[0] <= MAX_PARTICIPANT_RHAT)
            >= MIN_PARTICIPANT_SHARE
            and not self.someone_is_stuck
            and self.split_error <= self.max_split_error
        )
