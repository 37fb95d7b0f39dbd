"""Reading a million trials, whose target is 3 s, and describing the real study's behaviour."""

import numpy as np
import pandas as pd
import pytest

from analysis.behaviour_report import write_report
from analysis.describe import describe_behaviour
from experiment.trials import read_trials

N = 1_000_000


@pytest.fixture(scope="module")
def million():
    rng, number = np.random.default_rng(0), np.arange(N)
    images = np.array([f"object_{i:03}.png" for i in range(40)])
    return pd.DataFrame(
        {
            "participant": number // 900,
            "category": np.array(["cups", "hats", "cars", "keys", "pots"])[number // 180 % 5],
            "trial": number % 900,
            **{name: rng.choice(images, N) for name in ("study_image", "test_image")},
            "same_identity": number % 2,
            **{c: rng.choice(["same", "different"], N) for c in ("viewpoint", "size", "response")},
            "rt": rng.lognormal(-0.5, 0.3, N).round(4),
        }
    )


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}], ids=["plain", "german"])
def test_reading_a_million_trials(benchmark, million, tmp_path, form):
    million.to_csv(tmp_path / "trials.csv", index=False, **form)
    trials = benchmark.pedantic(read_trials, [tmp_path / "trials.csv"], rounds=3)
    np.testing.assert_array_equal(trials["rt"], million["rt"])


def test_the_behavioural_report_of_the_real_data(benchmark, shared_data, tmp_path):
    trials = shared_data / "novel_objects" / "trials.csv.gz"
    page = benchmark.pedantic(lambda: write_report(describe_behaviour(trials), tmp_path))
    assert "215 participants" in page.read_text(encoding="utf-8")
