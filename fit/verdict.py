"""A comparison in plain words, for the terminal and for the report."""

import math

import pandas as pd

from fit.comparison import TOTAL, Comparison
from fit.posterior import MAX_GROUP_RHAT, MAX_PARTICIPANT_RHAT
from fit.results import Fit

DECISIVE = 2.0
# Jeffreys's grades, by the log10 Bayes factor that each needs.
GRADES = {
    DECISIVE: "decisive",
    1.5: "very strong",
    1.0: "strong",
    0.5: "substantial",
    0.0: "too weak to prefer either",
}
# A lead of fewer Monte Carlo errors than this might reverse with another seed.
SAFE_ERRORS = 3


def lead(ranking: pd.DataFrame) -> tuple[float, float]:
    """The log10 Bayes factor of the first model against the second, and its error."""
    first, second = ranking.iloc[0], ranking.iloc[1]
    error = math.hypot(first["log_evidence_se"], second["log_evidence_se"])
    return (first["log_evidence"] - second["log_evidence"]) / math.log(10), error / math.log(10)


def answer(comparison: Comparison) -> list[str]:
    """Which model wins, by how much, and whether that can be trusted."""
    ranking, table = comparison.ranking, comparison.table
    unfinished = sum(not fit.converged for fit in comparison.fits)
    if unfinished:
        trust = f"NOT CONVERGED: {unfinished} of {len(comparison.fits)} fits. Do not report this."
    else:
        trust = "Every fit converged." if comparison.converged else "The main fits converged."
    if ranking["log_evidence"].isna().any():
        return [trust, "An evidence could not be estimated, so there is no ranking."]
    if len(ranking) == 1:
        return [f"Only {ranking['model'].iloc[0]} was fitted, so there is no comparison.", trust]

    best, second = ranking["model"].iloc[:2]
    margin, error = lead(ranking)
    size = f"a log10 Bayes factor of {margin:.2f} ± {error:.2f}"
    if not margin > SAFE_ERRORS * error:
        sentences = [f"{best} leads {second} by {size}, which is within Monte Carlo error."]
    else:
        grade = next(word for needed, word in GRADES.items() if margin >= needed)
        sentences = [f"{best} beats the next model, {second}, by {size}: evidence that is {grade}."]
    by_category = table[table["category"] != TOTAL].dropna(subset="log_evidence")
    winners = by_category.loc[by_category.groupby("category")["log_evidence"].idxmax()]
    if len(others := winners[winners["model"] != best]):
        pairs = (f"{row.model} in {row.category}" for row in others.itertuples())
        sentences.append(f"Another model leads in some categories: {', '.join(pairs)}.")
    elif len(winners) > 1:
        sentences.append(f"It leads in each of the {len(winners)} categories.")
    sentences = [trust, *sentences] if unfinished else [*sentences, trust]
    return sentences + _sensitivity(comparison, best) + _second_opinion(comparison, best)


def _sensitivity(comparison: Comparison, best: str) -> list[str]:
    if (table := comparison.sensitivity) is None:
        return []
    sentences = []
    for width, ranking in table[table["category"] == TOTAL].groupby("prior_width"):
        winner, (margin, error) = ranking["model"].iloc[0], lead(ranking)
        if winner != best:
            close = "" if margin > SAFE_ERRORS * error else ", though within Monte Carlo error"
            sentences.append(
                f"THE WINNER CHANGES to {winner} under priors {width:g} times as wide{close}."
            )
    sentences = sentences or [f"{best} also leads under priors half and twice as wide."]
    if not table["converged"].all():
        sentences.append("NOT CONVERGED: the rows so marked in sensitivity.csv.")
    return sentences


def _second_opinion(comparison: Comparison, best: str) -> list[str]:
    if (table := comparison.loo) is None:
        return []
    totals = table[table["category"] == TOTAL]
    choice = totals.loc[totals["elpd_loo"].idxmax(), "model"]
    return [f"PSIS-LOO {'also ranks' if choice == best else 'disagrees: it ranks'} {choice} first."]


def fit_warnings(comparison: Comparison) -> list[str]:
    """Why each unconverged fit is so, and who mixed badly in any fit."""
    warnings = []
    for fit in comparison.fits:
        name = f"{fit.problem.model} in {fit.problem.category}"
        if not fit.converged:
            warnings.append(f"NOT CONVERGED: {name}. {_shortfall(fit)}")
        if people := fit.badly_mixed():
            listed = ", ".join(people[:20]) + (f" and {len(people) - 20} more" * (len(people) > 20))
            warnings.append(
                f"{name}: participants who mixed badly "
                f"(R-hat over {MAX_PARTICIPANT_RHAT}): {listed}."
            )
    return warnings


def _shortfall(fit: Fit) -> str:
    options, group = fit.problem.options, fit.parameters()
    if fit.chains_converged:
        error = f"{fit.evidence.error:.2g}, over {options.target_error}"
        return f"The evidence's error stayed at {error}. Raise --max-sweeps."
    remedy = "Use the default sampler." if options.sampler == "paper" else "Raise --max-sweeps."
    return (
        f"After {fit.sweeps} sweeps, the worst group R-hat is {group['rhat'].max():.3f} (at most "
        f"{MAX_GROUP_RHAT} is needed) and the lowest ESS {group['ess_bulk'].min():.0f} "
        f"(at least {options.min_ess}). {remedy}"
    )


def exclusion_summary(comparison: Comparison) -> pd.DataFrame:
    """By category: who and what was fitted."""
    counts = comparison.exclusions.assign(participants=comparison.exclusions["fitted"] > 0)
    columns = ["participants", "fitted", "too_fast", "too_slow", "no_response"]
    summary = counts.groupby("category", as_index=False)[columns].sum()
    windows = {
        f.problem.category: "{:g} to {:g} s".format(*f.problem.window) for f in comparison.fits
    }
    return summary.assign(window=summary["category"].map(windows).fillna(""))


def readable_ranking(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `comparison.csv`, as text."""

    def with_error(column: str, digits: int) -> list[str]:
        pairs = zip(table[column], table[f"{column}_se"], strict=True)
        return [
            f"{value:.{digits}f} ± {error:.{digits}f}" if error else "0" for value, error in pairs
        ]

    return table[["category", "model"]].assign(
        **{
            "log evidence": with_error("log_evidence", 2),
            "log10 BF v. free": with_error("log10_bf", 2),
        },
        converged=table["converged"].map({True: "yes", False: "NO"}),
    )
