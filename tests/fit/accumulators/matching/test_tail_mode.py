import numpy as np
import pytest

from fit.accumulators.matching.exact import simulate
from fit.accumulators.matching.kernel import pack
from fit.accumulators.matching.tail_mode import may_have_tail_mode, scouts_for
from fit.drift_models import linear_drift
from fit.hierarchy.prior import truncated_prior
from fit.likelihood import log_likelihoods
from fit.sampling.posterior import Target

USUAL, GUESSER = [0.1, 0.26, 0.14, 0.26, 0.21], [0.001, 0.002, 0.03, 0.2, 0.25]


def responses(races, window):
    counts = np.full(len(races), 120)
    drifts, constants = np.full(counts.sum(), 0.55), np.array([*window, 0.02])
    rng = np.random.default_rng(0)
    return counts, *simulate(drifts, counts, np.array(races), constants, True, rng)


@pytest.mark.parametrize("window", [(0.2, 3.0), (0.1, 1.5), (0.25, 10.0)])
def test_the_screen_picks_everyone_who_responds_from_the_tail_and_no_ordinary_person(window):
    counts, _, rt = responses([USUAL, GUESSER] * 30, window)
    assert may_have_tail_mode(rt, counts, window).tolist() == list(range(1, 60, 2))


def test_a_window_from_zero_leaves_no_tail():
    counts, _, rt = responses([GUESSER], (0.0, 3.0))
    assert not len(may_have_tail_mode(rt, counts, (0.0, 3.0)))


def test_each_scout_sees_the_true_likelihood_in_its_own_mode_and_none_in_the_other():
    counts, same, rt = responses([USUAL, GUESSER], (0.2, 3.0))
    prior = truncated_prior(np.ones((2, 6, 2)), np.empty(0, dtype=np.int64), np.ones(6, bool))
    rows = np.array([rt, same, np.ones(len(rt))])
    likelihood = pack(counts, rows, linear_drift, (0.2, 3, 0.02), prior.bounded)
    start = np.array([[*USUAL, 0.55]] * 2).T
    usual, tail = scouts_for(np.array([1]), Target(likelihood, prior, start, np.zeros(6))).modes
    for (fenced, own), (_, others) in ((usual, tail), (tail, usual)):
        for inside, outside in zip(own, others, strict=True):
            unfenced = log_likelihoods(likelihood, inside.repeat(2, axis=1))[1]
            assert log_likelihoods(fenced, inside) == unfenced > -np.inf
            assert log_likelihoods(fenced, outside) == -np.inf
