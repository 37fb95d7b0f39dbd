import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiment.design.trial_list import make_trial_list
from experiment.study import Study
from experiment.trials import read_trials
from fit.example_study import EXAMPLE_TRIALS
from fit.hierarchy.prior import truncated_prior
from fit.pipeline import compare_models
from lookalike.errors import InputError
from simulate.example import example_trials
from simulate.synthetic import simulate_observers
from simulate.synthetic.population import Population, draw_participants
from stimuli.distance_files import read_distances
from stimuli.example_study import example_distance_files, example_manifest
from stimuli.extraction import image_distances
from stimuli.objects import render_objects

CATEGORY = example_manifest()["category"].iloc[0]


def behaviour(trials):
    answered = trials[trials["rt"] >= 0.2]
    correct = (answered["response"] == "same") == (answered["same_identity"] == 1)
    return correct.mean(), answered["rt"].quantile([0.1, 0.5, 0.9]).to_numpy()


def test_the_command_writes_the_labs_design_as_a_trial_table(tmp_path, lookalike):
    arguments = ("observers", "--participants", 3, "--seed", 4, "--out", tmp_path)
    assert lookalike(*arguments).status == 0
    trials = read_trials(tmp_path)
    listed = make_trial_list(example_manifest(), Study(), rng=np.random.default_rng(4))
    shown = listed.loc[listed["practice"] == "0", ["trial", "study_image", "test_image"]]
    assert trials[shown.columns].to_numpy().tolist() == shown.to_numpy().tolist() * 3
    assert set(trials["run_mode"]) == {"simulated"}
    assert ((trials["response"] == "") == trials["rt"].isna()).all()
    assert 0 < trials["rt"].isna().mean() < 0.03
    assert len(pd.read_csv(tmp_path / "truth.csv")) == 5 * 7 * (2 + 3)
    lookalike(*arguments).refused("trials.csv exists")


def test_choices_follow_the_stated_formula_on_distances_scaled_as_in_a_fit():
    # Identical observers with equal drift SDs, no start noise and no lapses.
    means = {"A": 1e-6, "B": 0.05, "t0": 0.3, "s_same": 0.2, "s_diff": 0.2, "c": 1.1, "beta": 0.45}
    population = {f"mu_{n}": m for n, m in means.items()} | {f"sigma_{n}": 1e-9 for n in means}
    trials = simulate_observers(400, population=population, categories=[CATEGORY], lapse=0).trials
    table = read_distances(example_distance_files()["resnet50"])
    distance = table.between(trials["study_image"], trials["test_image"])
    psi = np.exp(-1.1 * distance / distance[distance > 0].mean())
    expected = stats.norm.cdf((2 * psi / (psi + 0.45) - 1) / (0.2 * np.sqrt(2)))
    by_trial = pd.DataFrame({"seen": trials["response"] == "same", "p": expected})
    by_trial = by_trial.groupby(trials["trial"]).mean()
    z = (by_trial["seen"] - by_trial["p"]) / np.sqrt(by_trial["p"] * (1 - by_trial["p"]) / 400)
    assert stats.chi2.sf((z**2).sum(), len(z)) > 1e-3


@pytest.mark.parametrize("model", ["resnet50", "free"])
def test_default_observers_behave_like_the_papers_participants(shared_data, model):
    accuracy, quantiles = behaviour(read_trials(shared_data / "novel_objects/trials.csv.gz"))
    simulated = behaviour(simulate_observers(200, model=model).trials)
    assert simulated[0] == pytest.approx(accuracy, abs=0.03)
    assert simulated[1] == pytest.approx(quantiles, rel=0.1)


def test_a_shorter_deadline_gives_time_outs():
    study = Study.checked({"timing": {"deadline_ms": 900}})
    trials = simulate_observers(20, study=study, trials=40).trials
    assert trials["rt"].max() <= 0.9
    assert 0.1 < trials["rt"].isna().mean() < 0.4


def test_participants_are_truncated_normals():
    z = np.linspace(-4, 4, 9)
    expected = stats.truncnorm.ppf(stats.norm.cdf(z), -0.5, np.inf, 0.1, 0.2)
    prior = truncated_prior(np.ones((2, 1, 2)), np.arange(0), np.ones(1, bool))
    assert draw_participants(np.array([0.1, 0.2]), prior, z[None])[0] == pytest.approx(expected)


def test_a_population_comes_from_a_file_or_an_earlier_fit(tmp_path):
    (tmp_path / "people.toml").write_text("mu_t0 = 0.4\nsigma_v = 0.02\ncorrelation = 1\n")
    observers = simulate_observers(12, model="free", population=tmp_path / "people.toml")
    truth = observers.truth.groupby(["participant", "parameter"])["value"]
    assert truth.first()["", "mu_t0"] == 0.4
    assert truth.first()["", "sigma_v_same_same"] == 0.02
    assert truth.std().max() < 1e-9

    out = tmp_path / "fit"
    (fit,) = compare_models(observers.trials, categories=CATEGORY, out=out, workers=1).fits
    (path,) = out.glob("*.nc")
    assert Population.load(path).values["mu_t0"] == pytest.approx(0.4, abs=0.08)
    assert Population.load(fit) == Population.load(path)
    assert set(simulate_observers(1, population=path).truth["model"]) == {"free"}
    with pytest.raises(InputError, match="fit of free, which has no c"):
        simulate_observers(1, population=path, model="pixels")
    assert "SIMULATED DATA" in (out / "report.html").read_text(encoding="utf-8")


def test_a_front_end_without_a_file_is_run_on_a_manifests_images(tmp_path):
    manifest = render_objects(tmp_path, families=[CATEGORY], exemplars=4, pixels=32)
    options = {"model": "pixels", "study": {"trials_per_category": 20}}
    given = {"pixels": image_distances(tmp_path, "pixels")}
    pd.testing.assert_frame_equal(
        simulate_observers(3, stimuli=manifest, **options).trials,
        simulate_observers(3, stimuli=tmp_path, distances=given, **options).trials,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"population": {"sigma_B": 0}}, "sigma_B is 0"),
        ({"population": {"mu_B": -1}}, "mu_B is -1"),
        ({"population": {"mu_t0": 250}}, "t0 is in seconds"),
        ({"population": {"mu_threshold": 1}}, "no parameter 'mu_threshold'"),
        ({"population": {"t0": 0.3}}, "no setting 't0'"),
        ({"model": "pixels+weights", "population": {"mu_w": 0}}, "cannot all have a mu of 0"),
        ({"population": "absent.nc"}, "absent.nc: there is no such file"),
        ({"model": "alexnet"}, "no distances called 'alexnet'"),
        ({"distances": pd.DataFrame(np.eye(2))}, "Give each table of distances a name"),
        ({"population": [1.0]}, "A population is one fit"),
        ({"trials": 0}, "trials_per_category"),
        ({"participants": 0}, "at least one participant"),
        ({"participants": 10**7}, "The limit is"),
    ],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate_observers(**{"participants": 2} | arguments)


def test_the_example_participants_are_those_that_the_rebuild_command_makes():
    stored, rebuilt = read_trials(EXAMPLE_TRIALS), example_trials()
    assert set(stored["run_mode"]) == {"simulated"}
    assert (stored["response"] == rebuilt["response"]).mean() > 0.999
    assert np.isclose(stored["rt"], rebuilt["rt"], atol=2e-4, equal_nan=True).mean() > 0.999


def test_pairs_have_difficulties_of_the_stated_size_that_everyone_shares():
    def by_pair(pair_sd, drift):
        population = {"mu_v": drift, "sigma_v": 0.001}
        trials = simulate_observers(
            400, model="free", population=population, categories="vosk", trials=600, pair_sd=pair_sd
        ).trials
        return (trials["response"] == "same").groupby(trials["trial"]).mean()

    plain = by_pair(0, 0.5)
    slope = (by_pair(0, 0.55).mean() - by_pair(0, 0.45).mean()) / 0.1
    added = np.sqrt(by_pair(0.05, 0.5).var() - plain.var())
    assert added / slope == pytest.approx(0.05, rel=0.15)
