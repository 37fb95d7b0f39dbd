import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from fit.accumulators.matching import exact
from tests.reference import exact_accumulator


def log_uniform(low, high):
    return st.floats(np.log10(low), np.log10(high)).map(lambda exponent: 10**exponent)


def test_densities_agree_with_rtdists_and_400_digit_arithmetic(shared_data):
    for row in pd.read_csv(shared_data / "lba_densities.csv").itertuples():
        first, second = (
            exact.accumulator(row.rt - row.t0, row.A, row.b - row.A, v, s)
            for v, s in ((row.v1, row.s1), (row.v2, row.s2))
        )
        log_density = first[0] + second[1] if row.response == 1 else second[0] + first[1]
        assert log_density == pytest.approx(row.log_density_exact, abs=1e-9)
        assert np.exp(log_density) == pytest.approx(row.density_rtdists, abs=1e-9)


@given(
    t=log_uniform(0.01, 30),
    A=log_uniform(1e-12, 5),
    B=log_uniform(1e-3, 3),
    v=st.floats(-6, 8),
    s=log_uniform(0.02, 5),
)
def test_an_accumulator_agrees_with_mpmath_for_tiny_A_and_far_tails(t, A, B, v, s):
    expected = [float(mp.log(value)) for value in exact_accumulator(t, A, B, v, s)]
    assert exact.accumulator(t, A, B, v, s) == pytest.approx(expected, rel=1e-9, abs=1e-8)


def test_nothing_finishes_before_t0():
    assert exact.race_at(0.3, 0.6, np.array([0.2, 1e-12, 0.3, 0.3, 0.3])) == (-np.inf, -np.inf, 0)


RACES = [
    (0.6, [0.2, 0.3, 0.15, 0.26, 0.2]),
    (0.3, [1e-9, 0.4, 0.3, 1.0, 2.0]),
    (2.5, [1.5, 0.1, 0.0, 0.4, 1.5]),
]


@pytest.mark.parametrize(("v", "race"), RACES)
def test_the_density_and_two_negative_drifts_add_up_to_one(v, race):
    def density(log_time):
        time = np.exp(log_time)
        return time * np.exp(exact.race_at(race[2] + time, v, np.array(race))[:2]).sum()

    never = stats.norm.cdf(-v / race[3]) * stats.norm.cdf((v - 1) / race[4])
    assert integrate.quad(density, -8, 25, limit=300)[0] + never == pytest.approx(1, abs=1e-7)


def simulated(v, race, window, inside, count=40_000):
    arguments = (np.full(count, v), np.array([count]), np.array([race]), np.array(window))
    return exact.simulate(*arguments, inside, np.random.default_rng(1))


def fit_of_simulation(same, rt, v, race, window):
    """The p-value of a chi-squared test of binned responses against the windowed density."""
    lower, upper, lapse = window
    edges = np.r_[lower, np.quantile(rt, np.linspace(0, 1, 13)[1:-1]), upper]
    log_mass = exact.log_window_mass(lower, upper, v, np.array(race))

    def density(time, side):
        log_race = exact.race_at(time, v, np.array(race))[side] - log_mass
        return (1 - lapse) * np.exp(log_race) + lapse / (2 * (upper - lower))

    expected = [
        len(rt) * integrate.quad(density, *ends, args=(side,))[0]
        for side in (0, 1)
        for ends in zip(edges, edges[1:], strict=False)  # noqa: RUF007
    ]
    observed = np.r_[np.histogram(rt[same], edges)[0], np.histogram(rt[~same], edges)[0]]
    assert sum(expected) == pytest.approx(len(rt), rel=1e-5)
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1)


@pytest.mark.parametrize(("v", "race"), RACES)
def test_the_simulator_matches_the_density(v, race):
    window = (0.2, 3.0, 0.02)
    same, rt = simulated(v, race, window, inside=False)
    kept = (rt >= 0.2) & (rt <= 3)
    mass = np.exp(exact.log_window_mass(0.2, 3.0, v, np.array(race)))
    assert stats.binomtest(int(kept.sum()), len(rt), mass).pvalue > 1e-3
    assert fit_of_simulation(same[kept], rt[kept], v, race, window) > 1e-3
    assert fit_of_simulation(same[kept], rt[kept], v + 0.2, race, window) < 1e-6


def test_the_simulator_reaches_a_window_that_races_almost_never_end_in():
    v, race, window = 0.6, [0.002, 0.003, 0.01, 0.1, 0.1], (0.2, 3.0, 0.02)
    assert exact.log_window_mass(0.2, 3.0, v, np.array(race)) < -20
    assert fit_of_simulation(*simulated(v, race, window, True, 5000), v, race, window) > 1e-3
