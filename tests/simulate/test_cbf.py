"""The paper's simulations, their measures, and model recovery in matching by kind."""

import numpy as np
import pandas as pd
import pytest

from experiment.study import Study
from fit.parallel.executor import Workers
from simulate.cbf_tasks import TRAINING, Simulation
from simulate.cbf_tasks.chorus import best_accuracy, right_orderings
from simulate.cbf_tasks.figures import crossing_lines
from simulate.cbf_tasks.morphs import seen_line_morphs, seen_morphs
from simulate.cbf_tasks.report import errors_by_share, unit_counts
from simulate.cbf_tasks.selectivity import unit_selectivity
from simulate.studies import run_recovery
from stimuli.categorisation import categorise_images
from stimuli.cbf import CBF
from stimuli.extraction import image_distances
from stimuli.morph_sets import render_morphs
from stimuli.morph_sets.morph_space import random_morphs
from stimuli.tuned_units import TunedUnits


@pytest.fixture(scope="module")
def out(tmp_path_factory, lookalike):
    folder = tmp_path_factory.mktemp("cbf")
    assert lookalike("cbf", "--out", folder, "--repeats", 1).status == 0
    return folder


def test_both_schemes_are_learnt_and_the_page_says_how_well(out):
    accuracy = pd.read_csv(out / "accuracy.csv", index_col="task")
    assert (accuracy.loc[["cat_dog", "three_class"], "train"] >= 0.99).all()
    assert accuracy.loc["cat_dog_30_units", "test"] >= 0.9
    assert accuracy.loc["three_class", "test"] >= 0.7
    page = (out / "report.html").read_text(encoding="utf-8")
    assert f"{accuracy.loc['three_class', 'test']:.1%} on the test stimuli" in page
    assert page.count("<img") == 4


def test_cats_and_dogs_are_told_apart_on_average_over_training_sets(out):
    """The claim is about the mean. One training set's SD of 0.7% is half of the margin."""
    scores = [pd.read_csv(out / "accuracy.csv", index_col="task").loc["cat_dog", "test"]]
    test, settings = seen_line_morphs(), Simulation()
    # The default run's other seeds, without their other tasks.
    for seed in range(1, settings.repeats):
        train = seen_morphs(random_morphs(TRAINING["cat_dog"], rng=np.random.default_rng(seed)))
        units = TunedUnits.cover(train.features, afferents=settings.afferents, sigma=settings.sigma)
        said = CBF(units).fit(train.features, train.table["cat_dog"]).predict(test.features)
        scores.append(np.mean(said.to_numpy() == test.table["cat_dog"]))
    assert np.mean(scores) >= 0.95


def test_errors_lie_at_the_boundary(out):
    responses = pd.read_csv(out / "responses.csv")
    lines = crossing_lines(responses.query("task == 'cat_dog'"))
    assert lines.groupby("line").size().tolist() == [10] * 9
    errors = errors_by_share(responses).set_index("own class's share")
    assert errors["stimuli"].tolist() == [18, 18, 18, 18, 54]
    assert errors.loc[0.8:, "errors, cat_dog"].sum() == 0
    accuracy = pd.read_csv(out / "accuracy.csv", index_col="task").loc["cat_dog", "test"]
    assert errors["errors, cat_dog"].sum() == round(126 * (1 - accuracy))


def test_basic_units_help_above_and_are_not_enough_below(out):
    test = pd.read_csv(out / "hierarchy.csv").groupby(["level", "inputs"])["test"].mean()
    for level in ("mammal", "arbitrary"):
        assert test[level, "SSCUs and basic"] > test[level, "SSCUs"]
    assert test["breed", "basic"] < 0.5 < test["breed", "SSCUs and basic"]


def test_a_chorus_serves_one_scheme_and_cbfs_all(out):
    scores = pd.read_csv(out / "chorus.csv", index_col="model").drop(columns="seed")
    assert scores.loc["CBF"].min() > 0.7
    chorus = scores.drop("CBF").to_numpy()
    assert ((chorus > 0.7) == np.eye(3, 4)).all()


def test_only_some_selective_units_respect_the_boundary(out):
    counts = unit_counts(pd.read_csv(out / "selectivity.csv")).set_index("layer")
    assert counts.loc["CBF", "respects_boundary"] == 2
    assert counts.loc["SSCU", "category_selective"] < counts.loc["SSCU", "stimulus_selective"]


def test_selectivity_of_units_whose_tuning_is_known():
    cat, number = np.arange(100) < 50, np.arange(100)
    flat, one_in_two, some_cats = np.zeros(100), number % 2, number < 20
    activity = np.column_stack([flat, one_in_two, some_cats, cat, ~cat])
    found = unit_selectivity(activity, cat, rng=np.random.default_rng(0))
    assert found.iloc[:, :3].sum(axis=1).tolist() == [0, 1, 2, 3, 3]
    assert found["sorted_rightly"].tolist()[3:] == [1, 1]


def test_the_measures_of_a_chorus():
    assert best_accuracy(list("xxyyyy"), list("aabbcc")) == pytest.approx(4 / 6)
    by_kind, by_class = np.eye(2).repeat(3, axis=0), np.tile(np.eye(3), (2, 1))
    assert right_orderings({"cat_dog": by_kind, "three_class": by_class}) == 1
    assert right_orderings({"cat_dog": by_class, "three_class": by_kind}) == 0
    anywhere = np.random.default_rng(0).normal(size=(6, 4))
    assert right_orderings({"cat_dog": anywhere, "three_class": anywhere}) == 0.5


def test_bad_options_and_other_peoples_files_are_refused(tmp_path, lookalike):
    assert lookalike("cbf", "--out", tmp_path / "new", "--afferents", 300).status == 2
    (tmp_path / "report.html").write_text("mine")
    assert lookalike("cbf", "--out", tmp_path).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_model_recovery_tells_category_from_shape(tmp_path):
    render_morphs(tmp_path, random=60, pixels=96)
    distances = {
        "cbf": categorise_images(tmp_path, "hmax", cache=False).distances,
        "shape": image_distances(tmp_path, "hmax", cache=False),
    }
    recovery = run_recovery(
        "models",
        [4],
        1,
        models=list(distances),
        distances=distances,
        stimuli=tmp_path,
        study=Study(match="category"),
        workers=Workers(count=1),
    )
    assert recovery.converged
    assert recovery.confusion().to_numpy().tolist() == [[1, 0], [0, 1]]
