import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from fit.pipeline import compare_models
from stimuli.distance_files import read_distances
from tests.reference import textbook_densities
from tests.shuffled_tables import QuickLeads, shuffled_table
from tests.study import small_study


def evidences(comparison):
    return comparison.ranking.set_index("model")["log_evidence"]


@pytest.mark.parametrize(
    "trials",
    ["tiny/trials.csv", "messy/spreadsheet_german.csv", "messy/title_and_milliseconds.csv"],
)
def test_the_tiny_study_has_its_exact_evidences(shared_data, trials):
    distances = {"toy": shared_data / "tiny/distances.csv"}
    found = evidences(compare_models(shared_data / trials, distances, priors="paper", workers=1))
    for row in pd.read_csv(shared_data / "tiny/expected.csv").itertuples():
        assert found[row.model] == pytest.approx(row.log_evidence, abs=0.3)


@pytest.fixture(scope="module")
def greeble1(shared_data):
    folder = shared_data / "novel_objects"
    return compare_models(
        folder / "trials.csv.gz",
        {"cnn": folder / "distances.csv.gz"},
        models=["cnn", "cnn+free"],
        categories=["greeble1"],
        priors="paper",
    )


def test_the_real_network_holds_over_free_and_shuffled_ones_do_not(shared_data, greeble1):
    folder, rng = shared_data / "novel_objects", np.random.default_rng(0)
    lead = greeble1.verdict.set_index(["category", "model", "rival"]).loc["all", "cnn+free", "free"]
    assert lead["holds"]
    quick, real = QuickLeads(greeble1.fits_of("free")), read_distances(folder / "distances.csv.gz")
    assert quick.of(real).loc["all", "lead"] == pytest.approx(lead["lead"], rel=0.25)
    trials = pd.read_csv(folder / "trials.csv.gz").query("category == 'greeble1'")
    trials = trials.drop_duplicates(["study_image", "test_image"])
    shuffled = [quick.of(read_distances(shuffled_table(trials, real, rng))) for _ in range(20)]
    assert np.mean([(each["lead"] > each["margin"]).any() for each in shuffled]) <= 0.05


def test_the_papers_participants_give_the_expected_evidences_and_parameters(shared_data, greeble1):
    folder, comparison = shared_data / "novel_objects", greeble1
    assert comparison.converged
    for row in pd.read_csv(folder / "expected_evidence_greeble1.csv").itertuples():
        allowed = 1.5 if row.model == "cnn+free" else 1
        assert evidences(comparison)[row.model] == pytest.approx(row.log_evidence, abs=allowed)
    means = comparison.fits_of("cnn")[0].parameters().set_index("parameter")["mean"]
    for row in pd.read_csv(folder / "expected_parameters_greeble1.csv").itertuples():
        assert means[row.parameter] == pytest.approx(row.mean, abs=row.sd / 2)


def test_every_chain_finds_the_tail_mode_of_a_participant_who_guesses(shared_data):
    folder = shared_data / "novel_objects"
    trials = pd.read_csv(folder / "trials.csv.gz").query("category == 'ziggerin2'")
    trials = trials[trials["participant"].between(150, 170)]
    distances = {"resnet": folder / "pairs_resnet.csv"}
    for fit in compare_models(trials, distances, priors="paper", workers=1).fits:
        in_tail = (fit.thetas[:, :, :2].sum(axis=2) < 0.05).mean(axis=1)
        guesser = fit.problem.participants.index("161")
        assert in_tail[:, guesser].min() > 0.9
        assert np.delete(in_tail, guesser, axis=1).max() < 0.1


def averaged_over_the_prior(trials, drift, ms, rng, draws=400_000):
    """One participant's log evidence and its error, by brute force."""

    def positive(mean, sd):
        return stats.truncnorm.ppf(rng.random((len(ms), draws, 1)), -mean / sd, np.inf, mean, sd)

    m = np.array(ms)[:, None, None]
    theta = positive(positive(m, m), positive(m, m))
    same, rt = (trials["response"] == "same").to_numpy(), trials["rt"].to_numpy()
    logs = np.log(textbook_densities(same, rt, drift(theta[5:]), theta[:5])).sum(axis=1)
    weights = np.exp(logs - logs.max())
    return logsumexp(logs) - np.log(draws), weights.std() / weights.mean() / np.sqrt(draws)


def test_weighted_distances_have_the_evidence_of_the_papers_unpinned_prior():
    trials = small_study(participants=1, trials=6, seed=2)[0].drop_duplicates(
        ["study_image", "test_image"]
    )
    rng = np.random.default_rng(0)
    apart = (trials["study_image"] != trials["test_image"]).to_numpy()
    squared = rng.exponential(size=(3, len(trials))) ** 3 * apart
    pairs = trials[["study_image", "test_image"]].assign(
        **{f"squared_{k + 1}": squared[k] for k in range(3)}
    )
    squared /= np.sqrt(squared.sum(axis=0))[apart].mean() ** 2

    def drift(parameters):
        c, beta, *weights = parameters
        total = sum(w * row for w, row in zip(weights, squared, strict=True))
        psi = np.exp(-c * np.sqrt(3 * total / sum(weights)))
        return psi / (psi + beta)

    expected, error = averaged_over_the_prior(trials, drift, [1, 0.4, 0.3, *[1] * 7], rng)
    comparison = compare_models(
        trials, {"x": pairs}, models=["x+weights"], priors="paper", target_error=0.04, workers=1
    )
    assert error < 0.03
    assert evidences(comparison)["x+weights"] == pytest.approx(expected, abs=0.17)
