import json
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from filelock import FileLock

from fit.drift_models import DRIFT_MODELS, DriftModel, Parameter
from fit.netcdf import read_fit
from fit.parallel.executor import Workers
from fit.pipeline import compare_models
from lookalike.provenance import file_hash
from tests.study import small_study, write_study


@pytest.fixture(scope="module")
def finished(tmp_path_factory, lookalike):
    """A comparison's arguments, its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("study")
    arguments = write_study(folder, categories=("cups", "mugs"))
    done = lookalike("compare", *arguments, "--workers", 1, "--out", folder / "out")
    assert done.status == 0
    return arguments, folder / "out", done.output


@pytest.fixture
def resumable(finished, tmp_path):
    return finished[0], shutil.copytree(finished[1], tmp_path / "out")


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.nc")}


def test_the_tables_add_up_and_four_people_name_no_winner(finished):
    _, out, printed = finished
    table = pd.read_csv(out / "comparison.csv").set_index(["model", "category"])
    assert table["converged"].all()
    parts = table.loc["true"].drop("all")
    total, free = table.loc["true", "all"], table.loc["free", "all"]
    assert total["log_evidence"] == pytest.approx(parts["log_evidence"].sum())
    assert total["log10_bf_se"] == pytest.approx(np.linalg.norm(parts["log10_bf_se"]))
    difference = total["log_evidence"] - free["log_evidence"]
    assert total["log10_bf"] == pytest.approx(difference / np.log(10))
    assert total["log10_bf"] > 2
    assert "There are too few people (4, where 5 are needed) to name a winner." in printed
    assert f"true is ahead of free by a log10 Bayes factor of {total.log10_bf:.2f}" in printed
    assert not pd.read_csv(out / "verdict.csv")["holds"].any()
    parameters = pd.read_csv(out / "parameters.csv")
    assert (parameters["rhat"] <= 1.01).all()
    assert (parameters["ess_bulk"] >= 400).all()
    people = pd.read_csv(out / "participant_parameters.csv", dtype={"participant": str})
    assert set(people["participant"]) == {"000", "001", "002", "003"}


def test_a_fit_opens_in_arviz_with_the_same_summary_and_its_provenance(finished):
    arguments, out, _ = finished
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ announces its next version when imported.
        import arviz

        data = arviz.from_netcdf(out / "true.cups.nc")
        theirs = arviz.summary(data, var_names=["mu_c", "t0"], round_to="none")
    fit = read_fit(out / "true.cups.nc")
    ours = {
        "mu_c": fit.parameters().query("parameter == 'mu_c'"),
        "t0[002]": fit.participant_parameters().query("parameter == 't0' and participant == '002'"),
    }
    for name, row in ours.items():
        expected = theirs.loc[name, ["mean", "sd", "r_hat", "ess_bulk"]].to_numpy()
        assert row[["mean", "sd", "rhat", "ess_bulk"]].to_numpy()[0] == pytest.approx(
            expected, 5e-3
        )
    provenance = json.loads(data.posterior.attrs["provenance"])
    assert provenance["inputs"]["files"][arguments[0]] == file_hash(Path(arguments[0]))
    assert provenance["versions"]["numpy"] == np.__version__
    assert json.loads(data.posterior.attrs["settings"])["seed"] == 0


def test_a_killed_run_on_two_workers_resumes_to_the_unbroken_result(finished, tmp_path, lookalike):
    arguments, unbroken, _ = finished
    arguments = [*arguments, "--workers", "2", "--out", tmp_path]
    command = [sys.executable, "-m", "fit.compare", *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("[ft]*.nc")):
            assert process.poll() is None
            time.sleep(0.005)
        for victim in [process, *process.children(recursive=True)]:
            victim.kill()
    saved = {name: stamp for name, stamp in stamps(tmp_path).items() if name[0] != "."}
    assert not (tmp_path / "comparison.csv").exists()
    assert lookalike("compare", *arguments).status == 0
    assert saved.items() <= stamps(tmp_path).items()
    for name in ("comparison.csv", "parameters.csv", "participant_parameters.csv"):
        assert (tmp_path / name).read_text() == (unbroken / name).read_text()


def test_adding_a_model_fits_only_that_model(resumable, lookalike):
    arguments, out = resumable
    before = stamps(out)
    done = lookalike(
        "compare", *arguments, "--models", "true,true+free", "--workers", 1, "--out", out
    )
    assert done.status == 0
    assert before.items() <= stamps(out).items()
    assert set(stamps(out)) - set(before) == {"true+free.cups.nc", "true+free.mugs.nc"}


def test_changed_inputs_are_refused_or_moved_aside_whole(resumable, tmp_path, lookalike):
    arguments, out = resumable
    before = {path.name: path.read_bytes() for path in out.glob("[!.]*.*")}
    other = write_study(tmp_path, categories=("cups", "mugs"), seed=1)
    for changed, message in [
        ([*arguments, "--seed", 1], "fitted with seed 0, not 1"),
        ([*arguments[:2], f"true={tmp_path / 'other.csv'}"], "other distances"),
        ([*other, "--models", "free", "--category", "mugs"], "other trials"),
    ]:
        lookalike("compare", *changed, "--out", out).refused(message)
    assert before == {path.name: path.read_bytes() for path in out.glob("[!.]*.*")}

    replacing = [*other, "--models", "free", "--category", "mugs", "--replace"]
    assert lookalike("compare", *replacing, "--out", out).status == 0
    assert before == {path.name: path.read_bytes() for path in (out / "replaced-1").glob("*.*")}
    assert set(stamps(out)) == {"free.mugs.nc"}


def test_a_users_own_files_and_a_running_comparison_are_safe(resumable, tmp_path, lookalike):
    arguments, out = resumable
    with FileLock(out / ".lock"):
        lookalike("compare", *arguments, "--out", out).refused("Another run")
    (tmp_path / "parameters.csv").write_text("mine")
    lookalike("compare", *arguments, "--out", tmp_path).refused("would be overwritten")


def test_a_fit_that_did_not_converge_is_marked_everywhere_and_can_be_finished(tmp_path, lookalike):
    arguments, out = [*write_study(tmp_path), "--workers", 1], tmp_path / "out"
    done = lookalike("compare", *arguments, "--max-sweeps", 1100, "--out", out)
    assert done.status == 3
    assert "NOT CONVERGED" in done.output
    assert "mixed badly (R-hat over 1.05): 00" in done.output
    assert "NOT CONVERGED" in (out / "report.html").read_text(encoding="utf-8")
    for path in out.glob("*.csv"):
        marks = pd.read_csv(path).filter(["converged", "settled", "holds"])
        assert path.name == "exclusions.csv" or (marks.size and not marks.any(axis=None))
    assert not read_fit(out / "true.cups.nc").converged
    assert lookalike("compare", *arguments, "--out", out).status == 0


def test_the_published_recipe_runs_under_the_same_diagnostics():
    comparison = compare_models(small_study()[0], sampler="paper")
    assert comparison.fits[0].groups.shape[0] == 2 * 9
    assert comparison.parameters["rhat"].max() > 1.01
    assert not comparison.converged


def test_awkward_participants_are_ordinary_data():
    trials, tables = small_study(participants=6, categories=("cups", "mugs"))
    who = trials["participant"]
    trials.loc[(who == "000") & trials["rt"].notna(), "response"] = "same"
    trials.loc[who == "001", ["response", "rt"]] = ["", np.nan]
    trials = trials[(who != "002") | (trials["category"] == "cups")]
    trials = trials[(trials["participant"] != "003") | (trials.index % 40 == 0)]
    comparison = compare_models(trials, {"true": tables["true"]}, workers=1)
    assert comparison.converged
    assert comparison.fits_of("true")[0].problem.participants == ["000", "002", "003", "004", "005"]
    assert any("no fit, for: 001" in note for note in comparison.notes)
    assert {"000", "001"} <= set(comparison.suspects["participant"])


def test_one_participant_can_be_fitted_without_lapses():
    trials, tables = small_study(participants=1, trials=100)
    comparison = compare_models(trials, {"true": tables["true"]}, lapse=0, workers=1)
    assert comparison.converged
    t0 = comparison.participant_parameters.query("parameter == 't0'")
    assert (t0["q97.5"] < trials["rt"].min()).all()


def test_a_new_drift_model_is_one_declaration(monkeypatch):
    def design(trials, distances):
        return [Parameter("top"), Parameter("slope", start=0.3)], distances.values[None]

    def drift(parameters, columns, v):
        for i in range(len(v)):
            v[i] = parameters[0] - parameters[1] * columns[0, i]
        return 0.0

    monkeypatch.setitem(DRIFT_MODELS, "+linear", DriftModel(design, drift))
    trials, tables = small_study(trials=100)
    comparison = compare_models(trials, tables, models=["true+linear"], workers=Workers(2))
    slopes = comparison.participant_parameters.query("parameter == 'slope'")
    assert comparison.converged
    assert (slopes["q2.5"] > 0.1).all()
