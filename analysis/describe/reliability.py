"""Split-half reliability: would the same people come out on top in another set of trials?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from analysis.describe.measures import (
    detection_counts,
    factors_of,
    proportions_of,
    signal_detection,
)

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
        for measure, values in _half_scores(part[sizes >= MIN_TRIALS], rng).items():
            rows.append((category, measure, *_correlation(values)))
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


def _half_scores(scored: pd.DataFrame, rng: np.random.Generator) -> dict[str, NDArray[np.float64]]:
    """Each measure's scores, by split, participant and half."""
    person = pd.factorize(scored["participant"])[0]
    cell = scored.groupby(["participant", *factors_of(scored)], observed=True).ngroup().to_numpy()
    proportions = proportions_of(scored, distinct=True)
    detection = dict(detection_counts(scored)) if "was_signal" in scored else {}
    counted = scored[proportions].assign(
        **detection, trials=1, timed=scored["log_rt"].notna(), log_rt=scored["log_rt"].fillna(0)
    )
    n, columns = person.max(initial=-1) + 1, np.ascontiguousarray(counted.to_numpy(float).T)
    splits = np.empty((SPLITS, 2 * n, len(columns)))
    for split in splits:
        half = 2 * person + _random_halves(cell, rng)
        split.T[:] = [np.bincount(half, values, 2 * n) for values in columns]
    sums = pd.DataFrame(splits.reshape(-1, len(columns)), columns=counted.columns)
    scores = sums[proportions].div(sums["trials"], axis=0)
    if detection:
        scores = scores.join(signal_detection(**sums[list(detection)])[["d_prime", "criterion"]])
    scores["log_rt"] = sums["log_rt"] / sums["timed"]
    return {name: scores[name].to_numpy().reshape(SPLITS, n, 2) for name in scores}


def _correlation(values: NDArray[np.float64]) -> tuple[int, float]:
    """How many participants have every half-score, and the mean correlation over the splits."""
    complete = values[:, np.isfinite(values).all(axis=(0, 2))]
    if (n := complete.shape[1]) < MIN_PARTICIPANTS:
        return n, np.nan
    # Scores that are all alike, as at ceiling, have no correlation.
    varied = complete[complete.std(axis=1).min(axis=1) > 1e-9]
    if len(varied) <= SPLITS / 2:
        return n, np.nan
    return n, stats.pearsonr(varied[..., 0], varied[..., 1], axis=1)[0].mean()


def _random_halves(cell: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """0 or 1 for each trial, dealt in turn from each shuffled cell to balance the halves."""
    half = np.empty(len(cell), dtype=np.intp)
    half[np.argsort(cell + rng.random(len(cell)))] = np.arange(len(cell)) % 2
    return half
