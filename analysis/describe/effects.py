"""The effects of identity, viewpoint and size, with participants as the unit of analysis.

Each participant's cell means give one contrast per term, and a model of those contrasts tests
whether their mean is zero. For two-level factors this is the repeated-measures ANOVA, in which
every term has its own error. It allows for people who differ in the effect itself.
"""

import gc
from collections.abc import Iterable, Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from analysis.describe.measures import can_estimate_error, factors_of, with_pooled

MEASURES = ("accuracy", "log_rt")
COLUMNS = ["category", "measure", "term", "participants", "estimate", "se", "low", "high", "t", "p"]


def estimate_effects(cells: pd.DataFrame) -> pd.DataFrame:
    """Each term as different minus same, from `score_cells` by every factor.

    An interaction is a difference of such differences. `p_holm` allows for the other terms of
    the same category and measure.
    """
    contrasts = [
        (category, measure, term, participant, value)
        for category, part in cells.groupby("category", observed=True)
        for measure, term, values in _contrasts(part)
        for participant, value in values
    ]
    keys = ["category", "measure", "term"]
    table = with_pooled(pd.DataFrame(contrasts, columns=[*keys, "participant", "value"]))
    people = table.groupby([*keys, "participant"], observed=True, sort=False)["value"].mean()
    rows = [
        dict(zip(keys, key, strict=True)) | _test(values.dropna().to_numpy())
        for key, values in people.reset_index().groupby(keys, observed=True, sort=False)["value"]
    ]
    effects = pd.DataFrame(rows, columns=COLUMNS)
    families = effects.groupby(["category", "measure"])["p"]
    return effects.assign(p_holm=families.transform(_holm))


def _holm(p: pd.Series) -> pd.Series:
    """Holm's adjustment of one family of tests. A term that could not be tested does not count."""
    tested = p.dropna()
    if tested.empty:
        return p
    # statsmodels collects garbage on every call, which takes about 60 ms unless the objects that
    # exist already are set aside.
    gc.freeze()
    try:
        adjusted = multipletests(tested, method="holm")[1]
    finally:
        gc.unfreeze()
    return pd.Series(adjusted, tested.index).reindex(p.index)


def _contrasts(cells: pd.DataFrame) -> Iterator[tuple[str, str, Iterable[tuple[str, float]]]]:
    """For each measure and term, each participant's contrast: NaN if they lack a cell for it."""
    factors = [name for name in factors_of(cells) if cells[name].nunique() == 2]
    person, participants = pd.factorize(cells["participant"].to_numpy())
    place = (person, *((cells[name] == "different").to_numpy(dtype=int) for name in factors))
    means = np.full((len(participants), *[2] * len(factors)), np.nan)
    in_design = np.zeros(means.shape[1:], dtype=bool)
    in_design[place[1:]] = True
    axes = range(len(factors))
    terms = [term for order in axes for term in combinations(axes, order + 1)]
    for measure, term in product(MEASURES, terms):
        means[place] = cells[measure].to_numpy()
        differences = means
        for axis in term:
            differences = np.diff(differences, axis=axis + 1)
        # A design may lack cells, such as different objects from the same viewpoint. Then a term
        # is measured only at those levels of the other factors that have all of its own.
        crossed = in_design.all(axis=term, keepdims=True)
        values = (
            differences[:, crossed].mean(axis=1) if crossed.any() else np.full(len(means), np.nan)
        )
        yield (
            measure,
            " x ".join(factors[axis] for axis in term),
            zip(participants, values, strict=True),
        )


def _test(values: NDArray[np.float64]) -> dict[str, float]:
    if not len(values):
        return {"participants": 0}
    described = {"participants": len(values), "estimate": values.mean()}
    if not can_estimate_error(len(values), values.std()):
        return described
    fit = OLS(values, np.ones(len(values))).fit()
    low, high = fit.conf_int()[0]
    return described | {
        "se": fit.bse[0],
        "low": low,
        "high": high,
        "t": fit.tvalues[0],
        "p": fit.pvalues[0],
    }
