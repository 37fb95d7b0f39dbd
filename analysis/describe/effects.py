"""The effects of within-participant factors, with participants as the unit of analysis.

Each participant's cell means give one set of contrasts per term, and a test asks whether their
means are zero. This is the repeated-measures ANOVA, in which every term has its own error. It
allows for people who differ in the effect itself.
"""

import gc
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.linalg import helmert
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from analysis.describe.measures import can_estimate_error, factors_of, pooled_name, proportions_of

COLUMNS = ["category", "measure", "term", "contrast", "participants"]
COLUMNS += ["estimate", "se", "low", "high", "t", "f", "df", "df_error", "p"]
# These say nothing new where every factor is same or different.
FOR_ANY_LEVELS = ["contrast", "f", "df", "df_error"]
# A factor with more levels is a scale, whose pairs of levels nobody would read.
MAX_PAIRED_LEVELS = 6


class Effect(NamedTuple):
    """What is tested. `contrast` is empty for a term with several degrees of freedom."""

    measure: str
    term: str
    contrast: str
    # The levels of each factor in the term.
    levels: tuple[tuple[str, ...], ...]


def estimate_effects(cells: pd.DataFrame) -> pd.DataFrame:
    """Test each term, from `score_cells` by every factor.

    A factor with two levels is estimated as the second minus the first, and an interaction of such
    factors as a difference of differences. A factor with a few more levels has a row for each pair
    after its own. `p_holm` allows for the other terms of the same category and measure, and in a
    pair's row for the factor's other pairs.
    """
    contrasts = {
        category: found
        for category, part in cells.groupby("category", observed=True)
        if (found := dict(_contrasts(part)))
    }
    if len(contrasts) > 1:
        contrasts[pooled_name(cells)] = _pooled(list(contrasts.values()))
    rows = [
        {"category": category, **effect._asdict(), **_test(values.dropna().to_numpy())}
        for category, found in contrasts.items()
        for effect, values in found.items()
    ]
    effects = pd.DataFrame(rows, columns=COLUMNS)
    family = effects["term"].where(is_pair(effects), "")
    families = effects.groupby(["category", "measure", family])["p"]
    return effects.assign(p_holm=families.transform(_holm))


def is_pair(effects: pd.DataFrame) -> pd.Series:
    """Which rows of `estimate_effects` compare two of a factor's several levels."""
    return effects.duplicated(["category", "measure", "term"])


def _pooled(categories: list[dict[Effect, pd.DataFrame]]) -> dict[Effect, pd.DataFrame]:
    """Each participant's mean contrasts, over the categories that have all of a term's levels."""
    levels: dict[tuple[str, str], set[tuple[str, ...]]] = defaultdict(set)
    for effect in chain(*categories):
        levels[effect.measure, effect.term] |= set(product(*effect.levels))
    parts = defaultdict(list)
    for found in categories:
        for effect, values in found.items():
            if set(product(*effect.levels)) == levels[effect.measure, effect.term]:
                parts[effect].append(values)
    pooled = {
        effect: pd.concat(values).groupby(level=0, sort=False).mean()
        for effect, values in parts.items()
    }
    # A term that no category has in full keeps its row, with nobody in it.
    whole = {(effect.measure, effect.term) for effect in pooled}
    return pooled | {Effect(*key, "", ()): pd.DataFrame() for key in levels if key not in whole}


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


def _contrasts(cells: pd.DataFrame) -> Iterator[tuple[Effect, pd.DataFrame]]:
    """For each effect, a row of contrasts for each participant: NaN if they lack a cell for it."""
    factors = [name for name in factors_of(cells) if cells[name].nunique() > 1]
    used = [cells[name].cat.remove_unused_categories().cat for name in factors]
    person, participants = pd.factorize(cells["participant"].to_numpy())
    place = (person, *(factor.codes.to_numpy() for factor in used))
    means = np.full((len(participants), *(len(factor.categories) for factor in used)), np.nan)
    in_design = np.zeros(means.shape[1:], dtype=bool)
    in_design[place[1:]] = True
    axes = range(len(factors))
    terms = [term for order in axes for term in combinations(axes, order + 1)]
    for measure, term in product([*proportions_of(cells, distinct=True), "log_rt"], terms):
        means[place] = cells[measure].to_numpy()
        margins = _margins(means, in_design, term)
        name = " x ".join(factors[axis] for axis in term)
        levels = tuple(tuple(used[axis].categories) for axis in term)
        for contrast, values in _comparisons(margins, levels):
            yield Effect(measure, name, contrast, levels), pd.DataFrame(values, participants)


def _margins(
    means: NDArray[np.float64], in_design: NDArray[np.bool_], term: tuple[int, ...]
) -> NDArray[np.float64]:
    """Each participant's means in a term's cells, averaged equally over the other factors."""
    # A design may lack cells, such as different objects from the same viewpoint. Then a term is
    # measured only at those levels of the other factors that have all of its own.
    crossed = in_design.all(axis=term).ravel()
    own_first = np.moveaxis(means, [axis + 1 for axis in term], range(1, len(term) + 1))
    flat = own_first.reshape(*own_first.shape[: len(term) + 1], -1)
    return flat[..., crossed].mean(axis=-1) if crossed.any() else np.full(flat.shape[:-1], np.nan)


def _comparisons(
    margins: NDArray[np.float64], levels: tuple[tuple[str, ...], ...]
) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """A term's contrasts under their name, and then those of its pairs of levels."""
    values = margins
    for own in levels:
        # The F test needs contrasts that are orthogonal and of equal length.
        values = np.tensordot(values, [[-1, 1]] if len(own) == 2 else helmert(len(own)), (1, 1))
    values = values.reshape(len(margins), -1)
    names = [f"{own[-1]} - {own[0]}" for own in levels]
    name = names[0] if len(names) == 1 else " x ".join(f"({name})" for name in names)
    yield name if values.shape[1] == 1 else "", values
    if len(levels) == 1 and 2 < len(own := levels[0]) <= MAX_PAIRED_LEVELS:
        for first, second in combinations(range(len(own)), 2):
            yield f"{own[second]} - {own[first]}", margins[:, [second]] - margins[:, [first]]


def _test(contrasts: NDArray[np.float64]) -> dict[str, float]:
    n, size = contrasts.shape
    if not n:
        return {"participants": 0}
    described = {"participants": n} | ({"estimate": contrasts.mean()} if size == 1 else {})
    if not can_estimate_error(n, contrasts.std(axis=0).max()):
        return described
    return described | _f_test(contrasts) | (_t_test(contrasts[:, 0]) if size == 1 else {})


def _f_test(contrasts: NDArray[np.float64]) -> dict[str, float]:
    """With Greenhouse and Geisser's degrees of freedom, which statsmodels' `AnovaRM` lacks.

    Without them the test is too lenient wherever some levels are more alike than others.
    """
    n, covariance = len(contrasts), np.atleast_2d(np.cov(contrasts, rowvar=False))
    f = n * (contrasts.mean(axis=0) ** 2).sum() / covariance.trace()
    df = covariance.trace() ** 2 / (covariance**2).sum()
    return {"f": f, "df": df, "df_error": df * (n - 1), "p": stats.f.sf(f, df, df * (n - 1))}


def _t_test(values: NDArray[np.float64]) -> dict[str, float]:
    fit = OLS(values, np.ones(len(values))).fit()
    low, high = fit.conf_int()[0]
    return {
        "se": fit.bse[0],
        "low": low,
        "high": high,
        "t": fit.tvalues[0],
        "p": fit.pvalues[0],
    }
