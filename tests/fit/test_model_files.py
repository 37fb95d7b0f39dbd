"""A model file, from the command to the report, and back from the folder."""

import numpy as np
import pandas as pd
import pytest

from fit import Model, compare_models, fit_model, read_comparison, read_fit
from simulate import run_recovery, simulate_observers
from tests.choice_study import LOG_B, SLOPE, choice_study

MODELS = """
[null]
accumulator = "lba"
v = "match + match:contrast"
A = 0.6
population = "independent"

[caution]
base = "null"
B = "emphasis"
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, lookalike):
    folder = tmp_path_factory.mktemp("declared")
    choice_study(8, 200).to_csv(folder / "trials.csv", index=False)
    (folder / "models.toml").write_text(MODELS)
    arguments = ["compare", folder / "trials.csv", "--model-file", folder / "models.toml"]
    arguments += ["--workers", 1, "--out", folder / "out"]
    done = lookalike(*arguments, "--loo")
    assert done.status == 0, done.errors
    return folder, arguments, done


def test_the_true_model_wins_across_people_against_the_files_first(finished):
    folder, _, done = finished
    assert "caution wins: its lead over every other model holds across 8 people." in done.output
    table = pd.read_csv(folder / "out/comparison.csv", keep_default_na=False)
    assert table.query("category == 'all'")["log10_bf"].gt(0).tolist() == [True, False]
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "log(B) ~ emphasis" in page
    assert "image" not in page.replace("data:image", "")


def test_effects_are_the_true_ones_in_the_users_own_units(finished):
    effects = pd.read_csv(finished[0] / "out/effects.csv").query("model == 'caution'")
    rows = effects.set_index("contrast")
    thresholds = {name: np.exp(value) for name, value in LOG_B.items()}
    for row, column, truth in [
        ("speed - accuracy", "", LOG_B["speed"] - LOG_B["accuracy"]),
        ("speed - neutral", "natural_", thresholds["speed"] - thresholds["neutral"]),
        ("match, per unit of contrast", "", SLOPE),
        ("mismatch, per unit of contrast", "", 0),
    ]:
        mean, low, high = rows.loc[row, [f"{column}{name}" for name in ("mean", "q2.5", "q97.5")]]
        assert abs(mean - truth) < high - low < (abs(truth) or SLOPE)


def test_predictions_are_by_the_models_own_conditions(finished):
    table = pd.read_csv(finished[0] / "out/predicted_conditions.csv").query("model == 'caution'")
    medians = table.query("measure == 'correct_rt' and quantile == 0.5 and category == 'all'")
    assert medians["cell"].str.split(",").str[0].value_counts().to_dict() == dict.fromkeys(LOG_B, 3)
    np.testing.assert_allclose(medians["predicted"], medians["observed"], atol=0.03)


def test_saved_fits_hold_their_model_and_an_edited_one_is_not_reused(finished, lookalike):
    folder, arguments, done = finished
    (folder / "models.toml").write_text(MODELS.replace("A = 0.6", "A = 0.5"))
    lookalike(*arguments).refused("as another model of that name")
    assert lookalike("report", folder / "out").output == done.output
    fit = read_fit(folder / "out/caution.default.nc")
    assert fit.problem.declaration.parameters["B"] == "emphasis"
    assert read_comparison(folder / "out").baseline == "null"
    (folder / "models.toml").write_text(MODELS + "# a comment\n")
    assert "Reusing 2 finished fits" in lookalike(*arguments, "--baseline", "caution").errors


def test_observers_like_a_fit_behave_like_its_people(finished):
    trials = pd.read_csv(finished[0] / "trials.csv")
    fit = finished[0] / "out/caution.default.nc"
    observers = simulate_observers(200, population=fit, design=trials).trials

    def summary(table):
        right = table["response"] == table["correct_response"]
        return table.assign(right=right).groupby("emphasis").agg({"right": "mean", "rt": "median"})

    np.testing.assert_allclose(summary(observers), summary(trials), atol=0.045)


CONDITIONS = pd.DataFrame({"correct_response": list("abcabc"), "cue": list("xxxyyy")})


def test_a_typed_design_is_enough_to_recover_parameters():
    model = {"mine": Model(accumulator="lnr", m="match + cue")}
    recovery = run_recovery(
        "parameters", 20, 1, models=model, design=CONDITIONS, trials=240, workers=1
    )
    people = recovery.table.query("level == 'participant'").set_index("parameter")
    assert recovery.converged
    assert people.loc["m[match - mismatch]", "correlation"] > 0.7
    assert people["coverage95"].mean() > 0.85


@pytest.mark.parametrize(
    "keys",
    [
        {"accumulator": "lnr", "m": "match"},
        {"accumulator": "lba", "v": "0 + match"},
        {"accumulator": "ddm", "v": "distance(resnet50)"},
        {"accumulator": "ddm", "v": "correct_response", "upper": "different"},
        {"accumulator": "ddm", "upper": "correct"},
    ],
)
def test_default_observers_do_better_than_chance(keys):
    trials = simulate_observers(10, model=Model(**keys), categories="vosk").trials
    assert ((trials["response"] == "same") == trials["same_identity"]).mean() > 0.56


def test_names_and_units_move_no_evidence():
    trials = choice_study(5, 90)
    other = trials.replace({"left": "z", "accuracy": "x"}).assign(
        contrast=trials["contrast"] / -100
    )
    model = Model(accumulator="ddm", v="0 + match + match:contrast", a="emphasis")
    first, second = (fit_model(each, model, workers=1).evidence for each in (trials, other))
    assert abs(first.log_evidence - second.log_evidence) < 3.5 * np.hypot(first.error, second.error)


def test_a_prior_that_the_data_contradict_is_named():
    priors = {"mu_t0": {"mean": -3, "sd": 0.1}}
    model = Model(accumulator="lnr", m=-2, s=0.3, priors=priors)
    answer = " ".join(
        compare_models(choice_study(5, 60), models={"mine": model}, workers=1).answer()
    )
    assert "PRIOR CONFLICT" in answer
    assert "mu_t0 of mine" in answer


def test_the_forstmann_evidence_is_the_known_one(shared_data):
    priors = {"mu": {"mean": 0, "sd": 1}, "sigma": {"scale": 1}}
    model = Model(
        accumulator="lba", v="0 + match", b="0 + emphasis", links={"v": "log"}, priors=priors
    )
    pure = {"min_rt": 0, "max_rt": np.inf, "lapse": 0}
    fit = fit_model(shared_data / "choices/forstmann.csv.gz", model, workers=1, **pure)
    assert fit.converged
    assert fit.evidence.log_evidence == pytest.approx(7488.9, abs=0.9)
