"""How much of the variance between image pairs a model explains, and how much any model could."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fit.design.category import TOTAL
from fit.design.objects import has_images
from fit.numerics.compiled import Floats, Integers
from fit.results.fit import Fit
from fit.results.trial_scores import is_tracked

# The columns' endings: the tracked share of choices, and mean RT, overall and within cells.
ENDINGS = ("", "_within", "_rt", "_rt_within")
# The share of trials whose pair must come again. Only repeats tell noise from a pair's difficulty.
MIN_REPEATED = 0.5


def ceiling_table(fits: Sequence[Fit]) -> pd.DataFrame:
    """Shares of the variance between pairs, by model, in total and in each category.

    Args:
        fits: A fit of each model to each category.

    Returns:
        The rows of `ceiling.csv`. `explained` is 1 less the squared error of the model's
        predictions for pairs, over the pairs' variance. `ceiling` is 1 less the share of that
        variance which is sampling noise, and is NaN where pairs are seldom repeated.
    """
    keys = pd.MultiIndex.from_tuples(
        [(fit.problem.category, fit.problem.model) for fit in fits], names=["category", "model"]
    )
    sums = pd.DataFrame([_sums_of_squares(fit).ravel() for fit in fits], keys)
    totals = sums.groupby("model", sort=False).sum(skipna=False)
    sums = pd.concat([pd.concat({TOTAL: totals}, names=["category"]), sums])
    between, missed, noise = sums.to_numpy().reshape(-1, len(ENDINGS), 3).T
    between = np.where(between > 1e-12, between, np.nan)
    table = pd.DataFrame(index=sums.index)
    for k, ending in enumerate(ENDINGS):
        table[f"explained{ending}"] = 1 - missed[k] / between[k]
        table[f"ceiling{ending}"] = np.maximum(1 - noise[k] / between[k], 0)
    fine = pd.Series([fit.converged for fit in fits], keys)
    converged = [*fine.groupby("model", sort=False).all(), *fine]
    return table.assign(converged=converged).reset_index()


def _sums_of_squares(fit: Fit) -> Floats:
    """For each of `ENDINGS`: between pairs, of the model's errors, and expected from noise."""
    trials = fit.problem.trials
    if not has_images(trials):
        return np.full((len(ENDINGS), 3), np.nan)

    def numbered(*columns: str) -> Integers:
        return trials.groupby(list(columns), observed=True).ngroup().to_numpy()

    pairs, cells = numbered("study_image", "test_image", "cell"), numbered("cell")
    # People's means are taken out, as they differ between pairs if people see different pairs.
    people, own_cells = numbered("participant"), numbered("participant", "cell")
    sizes = np.bincount(pairs)

    def between(values: Floats) -> float:
        return float((np.bincount(pairs, values) ** 2 / sizes).sum())

    rows = []
    measures = {
        "p_tracked": is_tracked(fit.problem, fit.problem.responses),
        "mean_rt": trials["rt"],
    }
    for name, measure in measures.items():
        observed, predicted = np.asarray(measure, float), fit.scores[name].to_numpy(float)
        noise = _noise(_centred(observed, own_cells), pairs)
        for groups, means in ((people, 1), (own_cells, cells.max() + 1)):
            both = (
                between(_centred(values, groups)) for values in (observed, observed - predicted)
            )
            rows.append([*both, noise * (1 - means / len(sizes))])
    return np.array(rows)


def _centred(values: Floats, groups: Integers) -> Floats:
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]


def _noise(values: Floats, pairs: Integers) -> float:
    """The sum of the variances within pairs. A pair seen once gets the mean of the others'."""
    sizes = np.bincount(pairs)
    if sizes[sizes > 1].sum() < MIN_REPEATED * len(values):
        return np.nan
    squares = np.bincount(pairs, _centred(values, pairs) ** 2)
    return float((squares[sizes > 1] / (sizes[sizes > 1] - 1)).mean() * len(sizes))
