from functools import partial

import numpy as np
import pytest

from fit.accumulators import lba
from fit.accumulators.lba_kernel import log_likelihood
from fit.accumulators.lba_tail_mode import may_have_tail_mode, scouts_for
from fit.drift_models import linear_drift
from fit.likelihood import log_likelihoods, pack

pack_lba = partial(pack, function=log_likelihood)

USUAL, GUESSER = [0.1, 0.26, 0.14, 0.26, 0.21], [0.001, 0.002, 0.03, 0.2, 0.25]


def responses(races, window):
    counts = np.full(len(races), 120)
    drifts, constants = np.full(counts.sum(), 0.55), np.array([*window, 0.02])
    rng = np.random.default_rng(0)
    return counts, *lba.simulate(drifts, counts, np.array(races), constants, True, rng)


@pytest.mark.parametrize("window", [(0.2, 3.0), (0.1, 1.5), (0.25, 10.0)])
def test_the_screen_picks_everyone_who_responds_from_the_tail_and_no_ordinary_person(window):
    counts, _, rt = responses([USUAL, GUESSER] * 30, window)
    assert may_have_tail_mode(rt, counts, window).tolist() == list(range(1, 60, 2))


def test_a_window_from_zero_leaves_no_tail():
    counts, _, rt = responses([GUESSER], (0.0, 3.0))
    assert not len(may_have_tail_mode(rt, counts, (0.0, 3.0)))


def test_each_scout_sees_the_true_likelihood_in_its_own_mode_and_none_in_the_other():
    counts, same, rt = responses([USUAL, GUESSER], (0.2, 3.0))
    likelihood = pack_lba(
        counts, np.array([rt, same, np.ones(len(rt))]), linear_drift, (0.2, 3, 0.02)
    )
    start = np.array([[*USUAL, 0.55]] * 2).T
    usual, tail = scouts_for(np.array([1]), likelihood, start)
    for scout, other in ((usual, tail), (tail, usual)):
        unfenced = log_likelihoods(likelihood, scout.start.repeat(2, axis=1))[1]
        assert log_likelihoods(scout.likelihood, scout.start) == unfenced > -np.inf
        assert log_likelihoods(scout.likelihood, other.start) == -np.inf
