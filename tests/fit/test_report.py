import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logsumexp

from fit.pipeline import compare_models
from fit.report_page import write_report
from fit.results.loo import pointwise_loo
from fit.results.predictions import predict
from fit.results.verdict import answer
from tests.reference import textbook_densities
from tests.study import QUICK_PRIORS, small_study

CATEGORY = "=1+$\\x$ <script>document.title='run'</script> ../Würfel"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Awkward labels, with images, the check of the priors, and PSIS-LOO."""
    folder = tmp_path_factory.mktemp("report")
    trials, tables = small_study(participants=10, trials=50, categories=(CATEGORY, "mugs"))
    trials["participant"] = trials["participant"].replace("000", "@<b>me</b>")
    (folder / "images").mkdir()
    for number, name in enumerate(tables["true"].index):
        Image.new("L", (20, 30), 15 * number).save(folder / "images" / f"{name}.png")
    comparison = compare_models(
        trials,
        {"true": tables["true"]},
        images=folder / "images",
        out=folder / "out",
        priors=QUICK_PRIORS,
        sensitivity=True,
        loo=True,
    )
    return comparison, folder / "out", trials


@pytest.mark.window
def test_the_page_opens_in_a_browser_with_its_answer_first_and_users_text_as_text(study, tmp_path):
    comparison, out, _ = study
    probe = """<script>onload = () => document.body.dataset.probe = [document.title,
        [...document.images].filter(image => image.naturalWidth > 500).length,
        document.images.length, document.documentElement.scrollWidth <= innerWidth]</script>"""
    page = tmp_path / "alone.html"
    page.write_text((out / "report.html").read_text(encoding="utf-8") + probe, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'user'}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    assert browser, "This test needs chromium on the PATH."
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        check=True,
        timeout=90,
        encoding="utf-8",
    ).stdout
    assert 'data-probe="Model comparison,7,7,true"' in shown
    assert "<b>me</b>" not in shown
    assert not re.search(r'(src|href)="(?!data:)', shown)
    assert shown.index(answer(comparison)[0][:40]) < shown.index("<h2>")


def test_labels_stay_text_in_files_and_spreadsheets(study):
    _, out, _ = study
    assert len(list(out.glob("*.nc"))) == 4
    assert len(list(out.glob("figures/*.pdf"))) == len(list(out.glob("figures/*.png"))) == 7
    for path in out.glob("*.csv"):
        pooled = path.name == "predicted_distances.csv"
        assert ("all" if pooled else f"'{CATEGORY}") in set(pd.read_csv(path)["category"])


def test_the_report_is_rebuilt_from_saved_results_alone(study, tmp_path, lookalike):
    out = shutil.copytree(study[1], tmp_path / "moved")
    (out / "report.html").unlink()
    assert lookalike("report", out).status == 0
    assert (out / "report.html").read_bytes() == (study[1] / "report.html").read_bytes()
    lookalike("report", tmp_path).refused("no finished comparison")


def test_predictions_cover_data_from_the_model_and_observed_values_are_the_datas(study):
    comparison, _, trials = study
    conditions = predict(comparison.fits_of("true")).conditions.dropna(subset=["observed", "low"])
    assert conditions["observed"].between(conditions["low"], conditions["high"]).mean() > 0.85
    cell = trials.query("same_identity == 0 and viewpoint == 'same' and rt >= 0.2")
    observed = conditions.query("category == 'all' and cell == 'different_same'")
    observed = observed.groupby("measure")["observed"].agg(list)
    assert observed["accuracy"] == pytest.approx([(cell["response"] == "different").mean()])
    correct = cell.loc[cell["response"] == "different", "rt"]
    quantiles = np.quantile(correct, [0.1, 0.3, 0.5, 0.7, 0.9], method="inverted_cdf")
    assert observed["correct_rt"] == pytest.approx(quantiles, abs=1e-3)


def test_sensitivity_refits_under_other_widths_and_says_when_the_winner_changes(study):
    comparison, _, trials = study
    free = comparison.sensitivity.query("model == 'free' and category == 'mugs'")
    alone = compare_models(
        trials, categories=["mugs"], priors=QUICK_PRIORS, prior_width=2, workers=1
    )
    assert free["prior_width"].tolist() == [0.5, 1, 2, 1, 1]
    assert free["prior_shift"].tolist() == [0, 0, 0, -1, 1]
    assert free["log_evidence"].iloc[2] == alone.ranking["log_evidence"].iloc[0]
    unchanged = "also wins under priors half and twice as wide, and centred one SD lower and higher"
    assert f"true {unchanged}." in " ".join(answer(comparison))

    table = comparison.sensitivity
    swapped = table["model"].where(
        table["prior_width"] != 2, table["model"].map({"true": "free", "free": "true"})
    )
    changed = replace(comparison, sensitivity=table.assign(model=swapped))
    assert "CHANGES: under priors 2 times as wide, free wins." in " ".join(answer(changed))
    lost = replace(
        comparison, sensitivity=table.assign(wins=table["wins"] & (table["prior_width"] > 0.5))
    )
    assert "CHANGES: under priors 0.5 times as wide, no model wins." in " ".join(answer(lost))


def test_loo_agrees_with_plain_importance_sampling_on_the_textbook_density(study):
    comparison, *_ = study
    fit = comparison.fits_of("true")[1]
    trials = fit.problem.trials
    theta = np.moveaxis(fit.thetas.astype(float), 2, 0).reshape(7, -1, 10)
    theta = theta[:, :, trials["participant"].cat.codes]
    v = 1 / (1 + theta[6] * np.exp(theta[5] * fit.problem.columns[0]))
    same = (trials["response"] == "same").to_numpy()
    densities = textbook_densities(same, trials["rt"].to_numpy(), v, theta[:5])
    plain = np.log(len(densities)) - logsumexp(-np.log(densities), axis=0)
    assert np.median(np.abs(pointwise_loo(fit)[0] - plain)) < 0.01
    totals = comparison.loo.set_index(["model", "category"])
    assert totals.loc[("true", "mugs"), "elpd_loo"] == pytest.approx(plain.sum(), abs=2)
    lead = comparison.verdict.set_index(["model", "category"]).loc[("true", "all")]
    assert totals.loc[("true", "all"), "elpd_diff"] == pytest.approx(lead["lead"], rel=0.1)
    assert totals.loc[("true", "all"), "elpd_diff_se"] == lead["lead_se"]


def test_loo_smooths_the_weights_that_plain_importance_sampling_gets_wrong(study, monkeypatch):
    """With a normal likelihood and normal draws, the left-out density is known."""
    fit, rng = study[0].fits[0], np.random.default_rng(0)
    # The posterior has an SD of 1, and would have 1.6 without the trial.
    precision = 1 - 1 / 1.6**2
    exact = -0.5 * np.log(1 + precision * 1.6**2)
    made = []

    def densities(likelihood, participant, draws, scratch):
        made.append(np.exp(-0.5 * precision * rng.standard_normal((len(draws), 60)) ** 2))
        return made[-1]

    monkeypatch.setattr("fit.results.loo.trial_densities", densities)
    elpd, pareto_k = pointwise_loo(fit)
    plain = -np.log(np.mean(1 / np.hstack(made), axis=0))
    assert np.mean((elpd - exact) ** 2) < 0.7 * np.mean((plain - exact) ** 2)
    # The weights' tail has a Pareto shape equal to that precision, approached from below.
    assert 0.4 < pareto_k.mean() < precision + 0.05


def test_images_go_to_bayes_factors_in_one_command(study, tmp_path, lookalike):
    _, first, trials = study
    trials[trials["category"] == "mugs"].to_csv(tmp_path / "trials.csv", index=False)
    images = shutil.copytree(first.parent / "images", tmp_path / "images")
    arguments = ["compare", tmp_path / "trials.csv", "--images", images, "--out", tmp_path / "out"]
    assert lookalike(*arguments, "--models", "pixels").status == 0
    assert set(pd.read_csv(tmp_path / "out/comparison.csv")["model"]) == {"free", "pixels"}
    by_name = {path.name: path for path in images.iterdir()}
    # The folder would be refused if these gave other distances.
    out = tmp_path / "out"
    in_hand = compare_models(tmp_path / "trials.csv", images=by_name, models="pixels", out=out)
    write_report(in_hand, tmp_path / "new", images=by_name)
    assert (tmp_path / "new/figures/worst_pairs.png").exists()
    (images / "o3a.png").unlink()
    lookalike(*arguments, "--models", "pixels").refused(
        r"trials.csv, row \d+: image 'o3a' is not in"
    )
