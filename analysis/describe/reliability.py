"""Split-half reliability: would the same people come out on top in another set of trials?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from analysis.describe.measures import factors_of, signal_detection

MEASURES = ("accuracy", "d_prime", "criterion", "log_rt")
# More splits would make the result depend less on the seed, and take longer.
SPLITS = 100
# A correlation over fewer people could be almost anything.
MIN_PARTICIPANTS = 5
# Half-scores from fewer trials are noise, and would hide how reliable the others' are.
MIN_TRIALS = 8


def split_half_reliability(scored: pd.DataFrame, *, rng: np.random.Generator) -> pd.DataFrame:
    """Each measure's mean correlation between random halves, and its Spearman-Brown reliability.

    `scored` is the result of `score_trials`.
    """
    rows = []
    for category, part in scored.groupby("category", observed=True):
        sizes = part.groupby("participant", observed=True)["rt"].transform("size")
        correlations, counts = _correlations(part[sizes >= MIN_TRIALS], rng)
        for measure, r, n in zip(MEASURES, correlations, counts, strict=True):
            rows.append((category, measure, n, r))
    table = pd.DataFrame(rows, columns=["category", "measure", "participants", "half_correlation"])
    # Fisher's z of a correlation over n people is near normal, with variance 1 / (n - 3). That is
    # for one split, so it errs on the wide side for a mean over many.
    z = np.arctanh(table["half_correlation"].clip(-0.999999, 0.999999))
    margin = stats.norm.ppf(0.975) / np.sqrt((table["participants"] - 3).clip(lower=1))
    for name, shift in {"reliability": 0, "low": -margin, "high": margin}.items():
        # A share of variance, which a negative correlation puts at nothing.
        r = np.tanh(z + shift).clip(lower=0)
        # Spearman-Brown: from the reliability of half the trials to that of them all.
        table[name] = 2 * r / (1 + r)
    return table


def _correlations(scored: pd.DataFrame, rng: np.random.Generator) -> tuple[list[float], list[int]]:
    """For each measure, the mean correlation over splits, and the participants that it rests on."""
    person = pd.factorize(scored["participant"])[0]
    cell = scored.groupby(["participant", *factors_of(scored)], observed=True).ngroup().to_numpy()
    was_same, said_same, log_rt = (
        scored[c].to_numpy() for c in ("was_same", "said_same", "log_rt")
    )
    counted = {
        "same": was_same,
        "different": ~was_same,
        "hits": said_same & was_same,
        "false_alarms": said_same & ~was_same,
        "timed": ~np.isnan(log_rt),
        "log_rt": np.nan_to_num(log_rt),
    }
    n = person.max(initial=-1) + 1
    sums = np.empty((SPLITS, 2 * n, len(counted)))
    for split in sums:
        half = 2 * person + _random_halves(cell, rng)
        split.T[:] = [np.bincount(half, values, 2 * n) for values in counted.values()]
    scores = _scores(pd.DataFrame(sums.reshape(-1, len(counted)), columns=list(counted)))
    halves = scores[list(MEASURES)].to_numpy().reshape(SPLITS, n, 2, len(MEASURES))

    correlations, counts = [], []
    for values in np.moveaxis(halves, -1, 0):
        complete = values[:, np.isfinite(values).all(axis=(0, 2))]
        counts.append(complete.shape[1])
        # Scores that are all alike, as at ceiling, have no correlation.
        varied = complete[complete.std(axis=1).min(axis=1) > 1e-9] if counts[-1] else complete
        enough = counts[-1] >= MIN_PARTICIPANTS and len(varied) > SPLITS / 2
        r = stats.pearsonr(varied[..., 0], varied[..., 1], axis=1)[0].mean() if enough else np.nan
        correlations.append(r)
    return correlations, counts


def _random_halves(cell: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """0 or 1 for each trial, dealt in turn from each shuffled cell to balance the halves."""
    half = np.empty(len(cell), dtype=np.intp)
    half[np.argsort(cell + rng.random(len(cell)))] = np.arange(len(cell)) % 2
    return half


def _scores(sums: pd.DataFrame) -> pd.DataFrame:
    right = sums["hits"] + sums["different"] - sums["false_alarms"]
    return signal_detection(
        sums["hits"], sums["same"], sums["false_alarms"], sums["different"]
    ).assign(
        accuracy=right / (sums["same"] + sums["different"]), log_rt=sums["log_rt"] / sums["timed"]
    )
