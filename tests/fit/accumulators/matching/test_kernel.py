import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fit import drift_models
from fit.accumulators.matching.exact import simulate
from fit.accumulators.matching.kernel import pack, trial_drifts
from fit.likelihood import log_likelihoods, new_scratch, trial_densities
from fit.numerics.vector_math import upper_quantiles
from tests.reference import exact_log_likelihood, textbook_densities


def single(values):
    """Trials are stored in single precision, so the exact answer is for those same numbers."""
    return np.asarray(values, dtype=np.float32).astype(float)


def participant(theta, lapse, seed, trials=180):
    rng, counts, constants = np.random.default_rng(seed), np.array([trials]), (0.2, 3.0, lapse)
    distance = single(rng.choice(np.r_[0, 0, 0, rng.uniform(0.3, 2, 9)], trials))
    drift, bounded = drift_models.similarity_drift, np.ones(len(theta), bool)
    blank = pack(counts, np.array([distance] * 3), drift, constants, bounded)
    v = trial_drifts(blank, np.float32([theta[5:]]), new_scratch(blank))
    same, rt = simulate(v, counts, theta[None], blank.constants, True, rng)
    likelihood = pack(counts, np.array([rt, same, distance]), drift, constants, bounded)
    return likelihood, same, single(rt), 1 / (1 + theta[6] * np.exp(theta[5] * distance))


def error_against_mpmath(theta, lapse, seed):
    theta = single(theta)
    likelihood, same, rt, v = participant(theta, lapse, seed)
    exact = exact_log_likelihood(same, rt, v, theta[:5], lapse=lapse)
    return abs(log_likelihoods(likelihood, theta[:, None])[0] - exact)


@settings(max_examples=25)
@given(
    A=st.floats(-9, 0.5).map(lambda exponent: 10**exponent),
    B=st.floats(0.02, 1.5),
    t0=st.floats(0.001, 0.8),
    s=st.tuples(st.floats(0.08, 3), st.floats(0.08, 3)),
    drift=st.tuples(st.floats(0.05, 5), st.floats(0.02, 3)),
    lapse=st.sampled_from([0.02, 0.0]),
    seed=st.integers(0, 1000),
)
def test_180_trials_are_within_a_thousandth_of_exact(A, B, t0, s, drift, lapse, seed):
    assert error_against_mpmath([A, B, t0, *s, *drift], lapse, seed) < 1e-3


@pytest.mark.parametrize(
    "race",
    [
        [0.002, 0.001, 0.02, 0.15, 0.2],  # the window holds only the far tail
        [0.1, 8.0, 0.1, 0.3, 0.3],  # and only the leading edge
        [0.2, 0.3, 0.1, 0.01, 0.02],  # drifts hardly vary
    ],
)
def test_cases_beyond_single_precision_are_still_exact(race):
    assert error_against_mpmath([*race, 1.0, 0.4], 0.02, seed=0) < 1e-3


@pytest.mark.parametrize("size", [0.1, 1e-12])
def test_responses_before_t0_are_lapses_however_low_the_threshold(size):
    likelihood, *_ = participant(np.array([0.2, 0.3, 0.1, 0.3, 0.3, 1, 0.4]), 0.0, seed=0)
    theta = np.array([[size, size, 3.0, 0.6, 0.3, 1, 0.4]]).T
    assert log_likelihoods(likelihood, theta)[0] == -np.inf
    with_lapses = likelihood._replace(constants=np.array([0.2, 3.0, 0.02]))
    assert log_likelihoods(with_lapses, theta)[0] == pytest.approx(180 * np.log(0.02 / 5.6))


@pytest.mark.parametrize("trials", [1, 15, 17, 2500])
def test_any_number_of_trials_gives_the_textbook_densities(trials):
    theta = np.array([0.2, 0.3, 0.15, 0.26, 0.2, 1.0, 0.4])
    likelihood, same, rt, v = participant(theta, 0.02, seed=trials, trials=trials)
    expected = textbook_densities(same, rt, v, theta[:5])
    densities = trial_densities(likelihood, 0, theta[None], new_scratch(likelihood))
    assert densities[0] == pytest.approx(expected, rel=1e-4)
    total = log_likelihoods(likelihood, theta[:, None])[0]
    assert total == pytest.approx(np.log(expected).sum(), abs=1e-3)


def test_a_parameter_that_is_not_positive_is_impossible():
    theta = np.array([0.2, 0.3, 0.15, 0.26, 0.2, 1.0, 0.4])
    likelihood, *_ = participant(theta, 0.02, seed=0)
    for value in (0, -0.1, np.nan):
        assert log_likelihoods(likelihood, np.r_[theta[:6], value][:, None])[0] == -np.inf


def test_weights_matter_only_through_their_shares():
    squared = np.random.default_rng(0).uniform(0, 1, (3, 20))
    rows = np.vstack([np.zeros((2, 20)), squared])
    likelihood = pack(np.array([20]), rows, drift_models.weights_drift, (), np.ones(10, bool))
    psi = np.exp(-1.5 * np.sqrt(np.array([0.5, 1, 1.5]) @ squared))
    for scale in (1, 7):
        parameters = np.float32([[1.5, 0.4, scale, 2 * scale, 3 * scale]])
        drifts = trial_drifts(likelihood, parameters, new_scratch(likelihood))
        assert drifts == pytest.approx(psi / (psi + 0.4), rel=1e-5)


def test_the_normal_quantile_agrees_with_scipy():
    masses = np.r_[np.geomspace(1e-130, 0.5, 400), 1 - np.geomspace(1e-6, 0.5, 100)]
    assert upper_quantiles(masses) == pytest.approx(stats.norm.isf(masses), abs=1e-8)
