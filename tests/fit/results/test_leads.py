from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from experiment.trials import read_trials
from fit.design.objects import objects_shown, stated_objects
from fit.outputs import read_comparison
from fit.pipeline import compare_models
from fit.report_page import write_report
from fit.results.ceiling import ceiling_table
from fit.results.leads import measure_leads
from fit.results.predictions import by_distance
from fit.results.trial_scores import image_pairs
from fit.results.verdict import answer
from fit.sampling.evidence import Evidence
from lookalike.errors import InputError
from tests.fresh_objects import DESIGNS, coverage, fresh_leads, fresh_study
from tests.reference import textbook_densities
from tests.study import small_study


def crossed(rng, people, objects, own_lists=False, trials=60):
    shown = rng.integers(objects, size=(people if own_lists else 1, trials, 2))
    shown[:, ::2, 1] = shown[:, ::2, 0]
    table = {"participant": np.arange(people).repeat(trials), "category": "x"}
    table["cell"] = np.resize(["same", "different"], people * trials)
    return pd.DataFrame(table), np.broadcast_to(shown, (people, trials, 2)).reshape(-1, 2)


def test_the_error_is_the_sum_over_every_two_trials_that_share_a_person_or_an_object():
    rng = np.random.default_rng(0)
    trials, shown = crossed(rng, 6, 12, own_lists=True, trials=40)
    difference = rng.normal(size=len(trials)) + rng.normal(size=12)[shown].sum(axis=1) + 1
    leads = measure_leads(np.column_stack([difference, 0 * difference]), trials, shown)

    centred = (
        difference - pd.Series(difference).groupby(trials["cell"]).transform("mean").to_numpy()
    )
    people = trials["participant"].to_numpy()
    joined = [
        people[:, None] == people,
        (shown[:, None, :, None] == shown[:, None]).any(axis=(2, 3)),
    ]
    error = np.sqrt(sum(centred @ each @ centred / (1 - each.mean()) for each in joined))
    assert leads.lead[0, 1] == -leads.lead[1, 0] == pytest.approx(difference.sum())
    assert leads.error[0, 1] == leads.error[1, 0] == pytest.approx(error)
    freedom = 1 / max(each.mean() for each in joined) - 1
    assert leads.margin[0, 1] == pytest.approx(stats.t.ppf(0.975, freedom) * error)


@pytest.mark.parametrize(
    ("objects", "own_lists"), [(40, False), (40, True), (10, False), (7, True)]
)
def test_intervals_cover_a_known_lead_where_errors_over_trials_do_not(objects, own_lists):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        trials, shown = crossed(rng, 20, objects, own_lists)
        of_pairs = rng.normal(size=(objects, objects))[shown.min(axis=1), shown.max(axis=1)]
        difference = rng.normal(size=objects)[shown].mean(axis=1) + of_pairs
        difference += 0.3 * rng.normal(size=20).repeat(60) + rng.normal(size=1200)
        leads = measure_leads(np.column_stack([difference, 0 * difference]), trials, shown)
        covered.append(
            abs(leads.lead[0, 1]) < [leads.margin[0, 1], 2 * difference.std() * 1200**0.5]
        )
    ours, over_trials = np.mean(covered, axis=0)
    assert ours >= 0.9
    assert over_trials < 0.6


def test_intervals_of_fitted_models_cover_their_lead_on_fresh_objects():
    design = DESIGNS["ten objects"] | {"people": 8, "trials": 80}
    studies = [fresh_leads(seed, ["free", "net"], **design) for seed in range(10)]
    # If the true rate is 95%, fewer than 8 in 10 come once in 100 runs.
    assert coverage(studies) >= 0.8


def test_objects_come_from_a_manifest_or_from_chains_of_same_trials():
    rows = [("a1", "a2", "same"), ("a2", "a3", "same"), ("a3", "b1", "different")]
    rows += [("b2", "a1", "different")]
    trials = pd.DataFrame(rows, columns=["study_image", "test_image", "correct_response"])
    assert objects_shown(trials, {}).tolist() == [[0, 0], [0, 0], [0, 1], [2, 0]]
    names = ["a1", "a2", "a3", "b1", "b2"]
    manifest = pd.DataFrame(
        {"image": [f"{n}.png" for n in names], "view": names, "object": list("aaabb")}
    )
    stated = stated_objects(trials, manifest)
    assert objects_shown(trials, stated).tolist() == [[0, 0], [0, 0], [0, 1], [1, 0]]
    with pytest.raises(InputError, match="t, row 1: image 'b2' is not in the manifest"):
        stated_objects(trials.assign(source_file="t", source_row=1), manifest[:4])


@pytest.fixture(scope="module")
def clear():
    """A clear win, in observers who follow their model exactly."""
    trials, tables = small_study(participants=24, trials=160)
    return compare_models(trials, tables, workers=1), trials, tables


def test_a_clear_win_holds_and_its_model_reaches_the_ceiling(clear):
    comparison = clear[0]
    total = comparison.verdict.query("category == 'all'").set_index(["model", "rival"])
    assert len(total) == 6
    assert total.loc["true", "holds"].all()
    assert not total.xs("true", level="rival")["holds"].any()
    assert comparison.winner == "true"
    assert answer(comparison)[0].startswith("true wins")
    assert "MISFIT" not in " ".join(answer(comparison))
    shares = comparison.ceiling.query("category == 'all'").set_index("model")
    assert shares.loc["true", "explained"] == pytest.approx(shares.loc["true", "ceiling"], abs=0.03)
    assert shares.loc["free", "explained_within"] == pytest.approx(0, abs=0.05)


def test_the_ceiling_is_the_share_of_variance_that_is_not_noise(clear):
    fit, rng = clear[0].fits[0], np.random.default_rng(0)
    pair, person = np.tile(np.arange(500), 30), np.arange(30).repeat(500)
    known, unknown = rng.normal(size=(2, 500))
    # Variances between pairs' means: 1 explained, 1 not, and 30 / 30 of noise.
    rt = (known + unknown)[pair] + rng.normal(0, 30**0.5, len(pair)) + person
    labels = {"participant": person, "study_image": pair, "test_image": pair, "cell": "same"}
    said = pd.Categorical(["same"] * len(rt), fit.problem.coding.responses)
    problem = replace(fit.problem, trials=pd.DataFrame(labels | {"rt": rt, "response": said}))
    scores = pd.DataFrame({"mean_rt": known[pair], "p_tracked": 0.0})
    row = ceiling_table([replace(fit, problem=problem, stored_scores=scores)]).iloc[0]
    assert row[["explained_rt", "ceiling_rt"]].tolist() == pytest.approx([1 / 3, 2 / 3], abs=0.08)
    assert np.isnan(row["explained"])


def test_held_out_densities_sum_to_those_of_leaving_out_each_pair(clear):
    fit = clear[0].fits_of("true")[0]
    trials = fit.problem.trials
    theta = np.moveaxis(fit.thetas.astype(float), 2, 0).reshape(7, -1, 24)[:, ::2]
    theta = theta[:, :, trials["participant"].cat.codes]
    v = 1 / (1 + theta[6] * np.exp(theta[5] * fit.problem.columns[0]))
    same, rt = (trials["response"] == "same").to_numpy(), trials["rt"].to_numpy()
    logs = np.log(textbook_densities(same, rt, v, theta[:5], window=fit.problem.window))
    by_pair = pd.DataFrame(logs.T).groupby(image_pairs(trials)).sum().to_numpy()
    left_out = np.log(len(logs)) - logsumexp(-by_pair, axis=1)
    ours = fit.scores["held_out"].groupby(image_pairs(trials)).sum()
    assert np.median(np.abs(ours - left_out)) < 0.05
    assert abs(ours.sum() - left_out.sum()) < 0.1 * (logs.mean(axis=0).sum() - left_out.sum())


def test_behaviour_by_distance_is_that_of_the_trials(clear):
    comparison, trials, _ = clear
    bins = by_distance(comparison.fits_of("true")).query("measure == 'p_different'")
    fitted = trials[trials["rt"] >= 0.2]
    assert np.average(bins["observed"], weights=bins["trials"]) == pytest.approx(
        (fitted["response"] == "different").mean()
    )
    assert bins["observed"].to_numpy() == pytest.approx(bins["predicted"].to_numpy(), abs=0.1)
    assert bins["observed"].corr(bins["distance"]) > 0.8


def with_fit(comparison, model, **changes):
    fits = [replace(f, **changes) if f.problem.model == model else f for f in comparison.fits]
    return replace(comparison, fits=fits)


def test_a_lead_needs_its_bayes_factor_too(clear):
    best = clear[0].ranking["log_evidence"].iloc[0]
    close = with_fit(clear[0], "other", evidence=Evidence(best - 1, 0.1))
    assert close.winner is None
    assert "true and other cannot be told apart" in answer(close)[0]
    assert "too weak to prefer either. Its lead over free does hold." in answer(close)[0]


def test_an_unconverged_model_spoils_the_verdict_only_if_it_is_near(clear, tmp_path):
    best = clear[0].ranking["log_evidence"].iloc[0]
    far = with_fit(clear[0], "other", evidence=Evidence(best - 500, 2), chains_converged=False)
    assert far.winner == "true"
    assert "do not report the estimates of other. The verdict stands" in answer(far)[-1]
    write_report(far, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "NOT CONVERGED: other in cups" in page
    assert "<strong>NOT CONVERGED" not in page
    for spoilt in (
        with_fit(far, "other", evidence=Evidence(best - 30, 2)),
        with_fit(clear[0], "true", chains_converged=False),
    ):
        assert spoilt.winner is None
        assert answer(spoilt)[0].endswith("Do not report this.")


def test_a_lead_must_hold_without_someone_who_swapped_the_keys(clear):
    _, trials, tables = clear
    other = trials["response"].replace({"same": "different", "different": "same"})
    trials = trials.assign(response=other.where(trials["participant"] == "007", trials["response"]))
    comparison = compare_models(trials, {"true": tables["true"]}, workers=1)
    assert comparison.winner == "true"
    assert "The keys seem swapped for participant 007 in cups" in answer(comparison)[0]
    # A lead that is clear over everyone, and nil without that person.
    free, true = comparison.fits
    theirs = (true.problem.trials["participant"] == "007").to_numpy()
    scores = true.scores.assign(held_out=free.scores["held_out"] + np.where(theirs, 0.01, 0))
    assert with_fit(comparison, "true", stored_scores=scores).winner is None


def test_pairs_with_difficulties_of_their_own_are_a_misfit_and_a_meaningless_table_does_not_hold(
    tmp_path,
):
    rng = np.random.default_rng(0)
    trials, distances = fresh_study(
        rng, objects=20, own_lists=False, people=40, trials=60, pair_sd=0.2
    )
    order = rng.permutation(distances.index)
    shuffled = distances.set_axis(order).set_axis(order, axis=1)
    objects = pd.DataFrame({"image": order, "object": [n[:-1] for n in order], "view": order})
    comparison = compare_models(
        trials, {"x": shuffled}, models="x+free", manifest=objects, out=tmp_path, workers=1
    )
    assert not comparison.verdict.query("rival == 'free'")["holds"].any()
    assert set(comparison.verdict["objects"]) == {20}
    assert "GROSS MISFIT" in " ".join(answer(comparison))
    assert read_comparison(tmp_path).verdict.equals(comparison.verdict)


def test_too_few_objects_give_no_verdict(clear):
    images = set(read_trials(clear[1])["study_image"])
    few = replace(clear[0], objects={name: int(name[1]) // 2 for name in images})
    assert few.verdict["lead_se"].isna().all()
    assert answer(few)[0].startswith("There are too few objects (4, where 6 are needed)")
