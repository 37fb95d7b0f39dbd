"""The default priors must not decide a verdict."""

import numpy as np
import pandas as pd

from fit import compare_models, fit_model
from simulate import simulate_observers
from stimuli import example_distance_files
from tests.study import small_study


def test_coin_flips_give_a_network_no_support():
    trials = simulate_observers(6, categories="vosk").trials.dropna(subset="rt")
    trials["response"] = np.random.default_rng(0).choice(["same", "different"], len(trials))
    comparison = compare_models(trials, example_distance_files(), models="resnet50", workers=1)
    assert comparison.ranking.set_index("model")["log10_bf"]["resnet50"] < 1


def test_exchanging_same_and_different_leaves_the_free_models_evidence():
    trials = small_study(6, 80)[0].drop(columns="viewpoint")
    mirrored = trials.replace({"response": {"same": "different", "different": "same"}})
    mirrored["same_identity"] = 1 - mirrored["same_identity"]
    first, second = (fit_model(each, workers=1).evidence for each in (trials, mirrored))
    assert abs(first.log_evidence - second.log_evidence) < 3.5 * np.hypot(first.error, second.error)


def test_weights_converge_where_one_dominates(shared_data):
    folder = shared_data / "cells"
    trained = pd.read_csv(folder / "participants.csv").query("group == 'train'")["participant"]
    trials = pd.read_csv(folder / "trials.csv.gz").query("category == 'HD'")
    trials = trials[trials["participant"].isin(trained)]
    grid = pd.read_csv(folder / "grid.csv", index_col="image")[["x", "y"]]
    pairs = trials[["study_image", "test_image"]].drop_duplicates()
    gaps = grid.loc[pairs["study_image"]].to_numpy() - grid.loc[pairs["test_image"]].to_numpy()
    pairs[["squared_1", "squared_2"]] = gaps**2
    fit = fit_model(trials, "grid+weights", {"grid": pairs}, workers=1)
    weights = fit.parameters().set_index("parameter")["mean"]
    assert fit.converged
    # They were taught a boundary along x.
    assert weights["mu_w_1"] > 5 * weights["mu_w_2"]
