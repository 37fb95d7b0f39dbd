import json
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fit.design.problem import Problem
from fit.parallel.executor import Workers
from lookalike.errors import InputError
from simulate.replication import replicates, scores
from simulate.studies import run_recovery
from tests.dask_fixture import dask_cluster

SMALL = {"participants": 12, "trials": 100}
# Priors near real people's values keep a calibration study quick.
NARROW = {"A": 0.2, "B": 0.3, "t0": 0.15, "s_same": 0.25, "s_diff": 0.25, "c": 1.5, "beta": 0.3}
PRIORS = {
    f"{level}_{name}": {"mean": share * mean, "sd": share * mean / 4}
    for name, mean in NARROW.items()
    for level, share in (("mu", 1), ("sigma", 0.25))
}


def test_scores_are_those_of_the_textbook_formulas():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(6, 30)) + 5 * rng.normal(size=(6, 1))
    mean = true + rng.normal(0.3, 1, true.shape)

    def outcome(x, y):
        rows = np.array([x, y, y - 1, y + 1])
        estimates = {
            "participant": {"A": [rows.tolist()]},
            "group": {"mu_A": [rows[:, :1].tolist()]},
        }
        return {"participants": 30, "trials": 9, "objects": 5, "estimates": estimates}

    table = scores.score_parameters(map(outcome, true, mean))[0].set_index("level")
    within = [(values - values.mean(axis=1, keepdims=True)).ravel() for values in (true, mean)]
    error = mean - true
    assert table.loc[
        "participant", ["correlation", "bias", "rmse", "coverage95"]
    ].tolist() == pytest.approx(
        [
            np.corrcoef(within)[0, 1],
            error.mean(),
            np.sqrt((error**2).mean()),
            (abs(error) <= 1).mean(),
        ]
    )
    assert table.loc["group", "correlation"] == pytest.approx(
        np.corrcoef(true[:, 0], mean[:, 0])[0, 1]
    )


@pytest.mark.parametrize(
    ("model", "population", "own"),
    [
        ("resnet50", {}, ["c", "beta"]),
        ("resnet50+free", {"mu_g": 0.4, "sigma_g": 0.25}, ["g", "v_same_same"]),
    ],
)
def test_a_model_recovers_its_own_parameters(model, population, own):
    recovery = run_recovery(
        "parameters", 30, 2, trials=300, models=[model], population=population, workers=1
    )
    people = recovery.table[recovery.table["level"] == "participant"].set_index("parameter")
    assert recovery.converged
    assert (people.loc[[*own, "B", "t0"], "correlation"] > 0.6).all()
    assert 0.9 < people["coverage95"].mean() < 0.99
    # Two replicates would give every group parameter a correlation of 1 or -1.
    assert recovery.table.query("level == 'group'")["correlation"].isna().all()
    assert "mu_" not in " ".join(recovery.answer())


def test_weights_are_recovered():
    population = {f"mu_w_{k + 1}": mu for k, mu in enumerate([0.2, 2.6, 0.3, 1.5, 0.4])}
    recovery = run_recovery(
        "parameters",
        16,
        1,
        models=["resnet50+weights"],
        population=population,
        spread=0,
        workers=1,
    )
    weights = recovery.details[recovery.details["parameter"].str.startswith("mu_w")]
    assert recovery.converged
    assert weights["true"].corr(weights["recovered"]) > 0.9


def test_models_are_told_apart_and_planning_draws_curves(tmp_path, lookalike):
    arguments = ["--models", "free,pixels", "--participants", 12, "--objects", "4,40"]
    done = lookalike("recovery", "models", *arguments, "--replicates", 1, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "recovery.csv").set_index("objects")
    assert done.status == 0
    assert len(table) == 2 * 2 * 2
    many = table.loc[40]
    assert (many["wins"] == (many["generating"] == many["model"])).all()
    assert (many["log10_bf_median"] > 0).all()
    assert (many["holds_share"] <= many["wins"]).all()
    assert many["holds_share"].any()
    assert not table.loc[4, "holds_share"].any()
    assert "and a wrong model's in 0%" in done.output
    assert json.loads((tmp_path / "recovery.json").read_text())["settings"]["pair_sd"] == 0.07
    assert (tmp_path / "figures/planning.pdf").exists()


def calibrate(count, **options):
    return run_recovery("calibration", 4, count, trials=60, priors=PRIORS, workers=1, **options)


def test_calibration_passes(tmp_path):
    recovery = calibrate(50, out=tmp_path)
    assert recovery.table["passed"].all()
    assert "Calibration passed" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_calibration_fails_for_a_likelihood_that_forgets_its_window(monkeypatch):
    right = Problem.likelihood
    monkeypatch.setattr(
        Problem, "likelihood", lambda self: right(self)._replace(constants=np.array([0.2, 3, 0.02]))
    )
    recovery = calibrate(20, min_rt=0.5)
    assert not recovery.table["passed"].all()
    assert recovery.answer()[0].startswith("Calibration FAILED")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("recovery")
    run_recovery("parameters", replicates=6, **SMALL, out=out, workers=1)
    return out


def test_a_study_of_the_first_format_is_taken_up_as_it_stands(tmp_path):
    out = shutil.copytree(Path(__file__).parent / "fixtures" / "recovery-1", tmp_path / "old")
    (out / ".lookalike-recovery").touch()
    stored = pd.read_csv(out / "recovery.csv")
    again = run_recovery("parameters", 2, 2, trials=40, priors="paper", out=out)
    assert again.table["rmse"].tolist() == pytest.approx(stored["rmse"].tolist(), rel=1e-5)


def test_a_rerun_does_only_what_is_missing_and_failures_are_counted(
    finished, tmp_path, monkeypatch
):
    out = shutil.copytree(finished, tmp_path / "out")
    files = sorted((out / "replicates").iterdir())
    files[2].unlink()
    kept = [path.stat().st_mtime_ns for path in files[:2]]
    with monkeypatch.context() as patch:
        patch.setattr(replicates, "sample_problem", lambda *_: 1 / 0)
        broken = run_recovery("parameters", replicates=6, **SMALL, out=out, workers=1)
    assert not broken.converged
    assert set(broken.table["failed"]) == {1}
    assert "ZeroDivisionError" in (out / "report.html").read_text(encoding="utf-8")

    run_recovery("parameters", replicates=6, **SMALL, out=out, workers=1)
    assert [path.stat().st_mtime_ns for path in files[:2]] == kept
    assert (out / "recovery.csv").read_text() == (finished / "recovery.csv").read_text()
    with pytest.raises(InputError, match="differs in: population"):
        run_recovery("parameters", replicates=6, **SMALL, out=out, population={"mu_B": 0.3})


def test_unconverged_replicates_are_shown_and_exit_with_3(tmp_path, lookalike):
    arguments = ["--participants", 5, "--replicates", 1, "--max-sweeps", 1100, "--out", tmp_path]
    done = lookalike("recovery", "parameters", *arguments)
    assert done.status == 3
    assert "1 did NOT CONVERGE" in done.output
    assert set(pd.read_csv(tmp_path / "recovery.csv")["unconverged"]) == {1}
    assert lookalike("recovery", "parameters", *arguments, "--max-sweeps", 10**5).status == 0


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_numbers(finished, tmp_path):
    with dask_cluster(workers=2) as cluster:

        def kill_after_the_first_replicate():
            for _ in range(6000):
                if list(tmp_path.glob("replicates/[!.]*.json")):
                    return cluster.workers[0].kill()
                time.sleep(0.02)

        killer = threading.Thread(target=kill_after_the_first_replicate, daemon=True)
        killer.start()
        workers = Workers(scheduler=cluster.address)
        run_recovery("parameters", replicates=6, **SMALL, out=tmp_path, workers=workers)
        assert cluster.workers[0].poll() is not None
    assert (tmp_path / "recovery.csv").read_text() == (finished / "recovery.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["models", "--models", "free"], "two models or more"),
        (["parameters", "--models", "free,pixels"], "takes one model"),
        (["parameters", "--trials", "ten"], "whole numbers"),
        (["parameters", "--spread", "-1"], "spread"),
        (["models", "--objects", "51"], "from 2 to 50"),
        (["models", "--pair-sd", "7"], "units of drift"),
        (["calibration", "--pair-sd", "0.1"], "no population or pair_sd"),
        (["calibration", "--trials", "10,20"], "one size"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tmp_path, lookalike, arguments, message):
    out = tmp_path / "out"
    lookalike("recovery", *arguments, "--participants", 5, "--replicates", 2, "--out", out).refused(
        message
    )
    assert not out.exists()
