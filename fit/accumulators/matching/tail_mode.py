"""The LBA's second way to explain someone who mostly guesses fast.

With A and B near 0, nearly every race ends before the window. What is left is the far tail, whose
RTs have a density proportional to 1 / (rt - t0)^2. That mode is narrow and far from the usual one,
so chains seldom find it, and yet it can hold nearly all of a participant's posterior.
"""

import numpy as np

from fit.likelihood import Likelihood, of_participants
from fit.numerics.compiled import Floats, Integers
from fit.sampling.posterior import STARTS, Scouts, Target

# In log-likelihood. It is generous, as the prior gives so narrow a mode very little mass.
MARGIN = 10.0
# As multiples of the window's start: the t0s to try, a point in the mode, and the A + B that
# parts it from the usual one.
T0_GRID = (0.0, 0.25, 0.5, 0.75, 0.9)
A_B_AND_T0 = (0.005, 0.005, 0.25)
FENCE = 0.25


def may_have_tail_mode(rt: Floats, counts: Integers, window: tuple[float, float]) -> Integers:
    """The participants whose RTs the tail explains nearly as well as a log-normal does."""
    (lower, upper), person = window, np.repeat(np.arange(len(counts)), counts)
    if not lower:
        return np.empty(0, dtype=np.int64)

    def tail(t0: float) -> Floats:
        normaliser = 1 / (lower - t0) - 1 / (upper - t0)
        return -2 * np.bincount(person, np.log(rt - t0)) - counts * np.log(normaliser)

    mean = np.bincount(person, np.log(rt)) / counts
    variance = np.bincount(person, (np.log(rt) - mean[person]) ** 2) / counts
    # The floor keeps one trial, or equal RTs, from having an infinite density.
    log_normal = -counts * (mean + 0.5 + 0.5 * np.log(2 * np.pi * np.maximum(variance, 0.01)))
    best_tail = np.max([tail(lower * share) for share in T0_GRID], axis=0)
    return np.flatnonzero(best_tail > log_normal - MARGIN)


def scouts_for(people: Integers, target: Target) -> Scouts:
    """These people's usual mode and their tail mode, each fenced off from the other."""
    lower, theirs = target.likelihood.constants[0], of_participants(target.likelihood, people)
    usual, tail = target.start[:, people], target.start[:, people]
    tail[:3] = lower * np.array(A_B_AND_T0)[:, None]
    steps = np.random.default_rng(0).standard_normal((STARTS, *usual.shape))

    def fenced(low: float, high: float, start: Floats) -> tuple[Likelihood, Floats]:
        constants = np.append(theirs.constants, [low, high])
        return theirs._replace(constants=constants), target.moved(start, steps)

    return Scouts(people, (fenced(FENCE * lower, np.inf, usual), fenced(0, FENCE * lower, tail)))
