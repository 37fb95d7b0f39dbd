"""Each accumulator's density: against other software, against 1, and against its simulator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import cumulative_simpson

from fit.accumulators import ACCUMULATORS, lba
from fit.models import simulation
from fit.models.coding import Coding

DIFFUSION = {"v": 1.1, "a": 1.4, "z": 0.4, "sv": 0, "sz": 0, "st0": 0, "t0": 0.2}
RACE = {"v": [2.5, 1.0, 0.4], "s": [1, 0.8, 1.3], "A": 0.6, "B": [0.9, 1.2, 0.7], "t0": 0.2}
CASES = {
    "lba": ("lba", 0, RACE),
    "lba without a range": ("lba", 0, RACE | {"A": 0}),
    "lba, positive": ("lba", lba.POSITIVE, RACE | {"v": [2.5, -1, -4], "t0": [0.2, 0.1, 0.3]}),
    "lba, by b": ("lba", lba.WHOLE, {"v": [3, 2], "s": 1, "A": 0.6, "b": [1.5, 0.9], "t0": 0.2}),
    "rdm": ("rdm", 0, RACE | {"A": 0}),
    "rdm with a range": ("rdm", 0, RACE),
    "rdm with a tiny range": ("rdm", 0, RACE | {"A": 1e-7}),
    "lnr": ("lnr", 0, {"m": [-1, -0.4, 0], "s": [0.5, 0.9, 0.3], "t0": 0.2}),
    "ddm": ("ddm", 0, DIFFUSION),
    "ddm, strong drift": ("ddm", 0, DIFFUSION | {"v": -6, "a": 2.5}),
    "ddm with sv": ("ddm", 0, DIFFUSION | {"sv": 1.5}),
    "ddm with all three": ("ddm", 0, DIFFUSION | {"sv": 1, "sz": 0.4, "st0": 0.2}),
}
TIMES = np.geomspace(0.1, 400, 20_001)


def coding(accumulator, variant=0):
    return Coding(
        accumulator=accumulator,
        variant=variant,
        responses=[],
        population="correlated",
        predictors=[],
    )


def on_trials(values, count):
    columns = np.broadcast_arrays(*(np.reshape(value, (-1, 1)) * 1.0 for value in values.values()))
    return {
        name: column.repeat(count, axis=1) for name, column in zip(values, columns, strict=True)
    }


def distributions(accumulator, variant, values):
    """The chance of each ending by each of `TIMES`, from the density alone."""
    given = on_trials(values, len(TIMES))
    endings = range(max(len(given["t0"]), 2))
    density = [
        simulation.densities(coding(accumulator, variant), given, np.full(len(TIMES), k), TIMES)
        for k in endings
    ]
    return cumulative_simpson(density, x=TIMES, initial=0)


def survivor(accumulator, variant, values, times):
    """The chance that no accumulator has finished, as the window uses it."""
    given = coding(accumulator, variant), on_trials(values, len(times)), np.zeros(len(times), int)
    return simulation._each_accumulator(*given, times, 0).prod(axis=0)


@pytest.mark.parametrize("case", CASES)
def test_the_density_and_the_survivor_add_up_to_one_at_every_time(case):
    finished = distributions(*CASES[case]).sum(axis=0)[::200]
    # The last case's ranges are integrated by quadrature.
    tolerance = 2e-4 if "three" in case else 2e-6
    np.testing.assert_allclose(finished + survivor(*CASES[case], TIMES[::200]), 1, atol=tolerance)
    accumulator, variant, values = CASES[case]
    never = 0.0
    if accumulator == "lba" and not variant & lba.POSITIVE:
        never = stats.norm.cdf(0, values["v"], values["s"]).prod()
    assert finished[-1] == pytest.approx(1 - never, abs=2e-4)


@pytest.mark.parametrize("case", CASES)
def test_the_simulator_follows_the_density(case):
    (accumulator, variant, values), count = CASES[case], 200_000
    run = ACCUMULATORS[accumulator].simulate
    endings, rt = run(on_trials(values, count), variant, np.random.default_rng(0))
    for ending, expected in enumerate(distributions(*CASES[case])):
        found = np.searchsorted(np.sort(rt[endings == ending]), TIMES) / count
        assert np.abs(found - expected).max() < stats.kstwo.isf(1e-4, count)


def race_of(table, **columns):
    return {name: table[list(pair)].to_numpy().T for name, pair in columns.items()}


def assert_match(found, expected, rtol=1e-6):
    assert (expected > 1e-10).sum() > 100
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-10)


def test_the_racing_diffusion_matches_other_software(shared_data):
    table = pd.read_csv(shared_data / "choices/rdm_densities.csv")
    found = pd.Series(np.nan, table.index)
    for _, part in table.groupby(table["A"] == 0):
        values = race_of(
            part, v=("v1", "v2"), s=("s1", "s2"), B=("B1", "B2"), A="AA", t0=("t0", "t0")
        )
        found[part.index] = simulation.densities(
            coding("rdm"), values, np.zeros(len(part), int), part["rt"].to_numpy()
        )
    assert_match(found, table["density"])


def test_the_log_normal_race_matches_other_software(shared_data):
    table = pd.read_csv(shared_data / "choices/lnr_densities.csv")
    values = race_of(table, m=("m1", "m2"), s=("s1", "s2"), t0=("t0", "t0"))
    found = simulation.densities(coding("lnr"), values, np.zeros(200, int), table["rt"].to_numpy())
    assert_match(found, table["density"])


def test_the_lba_matches_exact_arithmetic(shared_data):
    table = pd.read_csv(shared_data / "lba_densities.csv")
    values = race_of(table, v=("v1", "v2"), s=("s1", "s2"), A="AA", b="bb", t0=("t0", "t0"))
    endings = table["response"].to_numpy() - 1
    found = simulation.densities(coding("lba", lba.WHOLE), values, endings, table["rt"].to_numpy())
    assert_match(found, np.exp(table["log_density_exact"]))


@pytest.mark.parametrize(("file", "rtol"), [("ddm", 1e-6), ("ddm_full", 1e-3)])
def test_the_diffusion_model_matches_other_software(shared_data, file, rtol):
    table = pd.read_csv(shared_data / f"choices/{file}_densities.csv")
    found = []
    for row in table.rename(columns={"w": "z", "sw": "sz"}).to_dict("records"):
        values = on_trials({name: row.get(name, 0) for name in DIFFUSION}, 1)
        ending = np.array([row["response"] == "upper"])
        found += list(simulation.densities(coding("ddm"), values, ending, np.array([row["rt"]])))
    assert_match(found, table["density"], rtol)


@pytest.mark.parametrize(
    ("case", "change"), [("lba, by b", {"A": 1.0}), ("ddm", {"z": 0.1, "sz": 0.3})]
)
def test_impossible_parameters_have_no_density(case, change):
    accumulator, variant, values = CASES[case]
    given = on_trials(values | change, 1)
    assert np.isnan(
        simulation.densities(coding(accumulator, variant), given, np.zeros(1), np.ones(1))
    )
