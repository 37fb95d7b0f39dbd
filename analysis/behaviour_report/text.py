"""The behavioural results in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.describe import TRIAL_FATES, Behaviour

# An effect is called clear if its p value, after Holm's adjustment, is below this convention.
ALPHA = 0.05
MEASURE_NAMES = {
    "accuracy": "accuracy",
    "d_prime": "d'",
    "criterion": "criterion",
    "log_rt": "log RT",
    "median_rt": "median RT (s)",
}
CONTRASTS = {
    "identity": "With different objects rather than the same one",
    "viewpoint": "With a change of viewpoint",
    "size": "With a change of size",
}


def findings(behaviour: Behaviour) -> list[str]:
    """A few sentences on the whole study. With several categories, they span them all."""
    overall, people = behaviour.overall.iloc[-1], behaviour.participants
    n_categories = max(len(behaviour.overall) - 1, 1)
    scores = [f"Mean accuracy was {overall['accuracy']:.1%}"]
    if np.isfinite(overall["d_prime"]):
        scores.append(f"d' {overall['d_prime']:.2f}, criterion {overall['criterion']:.2f}")
    if np.isfinite(overall["median_rt"]):
        scores.append(f"and the median RT of correct answers {overall['median_rt']:.3f} s")
    total = people[list(TRIAL_FATES)].sum().sum()
    sentences = [
        f"{overall['trials']:,} of {total:,} trials were analysed, from "
        f"{_count(overall['participants'], 'participant', 'participants')} and "
        f"{_count(n_categories, 'category', 'categories')}. {', '.join(scores)}."
    ]
    effects = in_percent(overall_effects(behaviour))
    for factor, opening in CONTRASTS.items():
        if len(rows := effects[effects["term"] == factor]):
            parts = [_describe(row, overall["participants"]) for row in rows.itertuples()]
            sentences.append(f"{opening}, {'; '.join(parts)}.")
    clear = effects[effects["term"].str.contains(" x ") & (effects["p_holm"] < ALPHA)]
    if len(clear):
        listed = "; ".join(
            f"in {MEASURE_NAMES[measure]}, {', '.join(part['term'])}"
            for measure, part in clear.groupby("measure")
        )
        sentences.append(f"Those are averages, and the factors interact ({listed}).")
    if len(reliable := behaviour.reliability.query("measure == 'd_prime'").dropna()):
        ends = dict.fromkeys(f"{r:.2f}" for r in reliable["reliability"].agg(["min", "max"]))
        by_category = ", depending on the category" if len(ends) > 1 else ""
        sentences.append(f"The split-half reliability of d' is {' to '.join(ends)}{by_category}.")
    if suspects := behaviour.suspects["participant"].nunique():
        sentences.append(
            f"The data of {_count(suspects, 'participant', 'participants')} look suspect. "
            "They are still in these results."
        )
    return sentences


def overall_effects(behaviour: Behaviour) -> pd.DataFrame:
    """The effects across the categories, or those of the only one that has any."""
    effects = behaviour.effects
    return effects[effects["category"].isin(effects["category"].tail(1))]


def in_percent(effects: pd.DataFrame) -> pd.DataFrame:
    """Effects on accuracy in percentage points, and on log RT as a change in percent."""
    values = effects[["estimate", "low", "high"]].astype(float)
    return effects.assign(**100 * values.mask(effects["measure"] == "log_rt", np.expm1(values)))


def format_p(p: float) -> str:
    """A p value to three places, or nothing for a test that could not be made."""
    return "" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _describe(effect: Any, n_participants: int) -> str:
    name, unit = ("accuracy", " points") if effect.measure == "accuracy" else ("RT", "%")
    if np.isnan(effect.estimate):
        return f"{name} cannot be compared, as nobody has every condition"
    if effect.participants < n_participants:
        name += f" (in {effect.participants} of the participants)"
    change = f"{effect.estimate:+.1f}{unit}"
    if np.isnan(effect.p):
        return f"{name} differed by {change}, which these data cannot test"
    if effect.p_holm >= ALPHA:
        interval = f"95% interval {effect.low:+.1f} to {effect.high:+.1f}"
        return f"{name} showed no clear difference ({change}, {interval})"
    direction = "rose" if effect.estimate > 0 else "fell"
    low, size, high = sorted(np.abs([effect.low, effect.estimate, effect.high]))
    return f"{name} {direction} by {size:.1f}{unit} (95% interval {low:.1f} to {high:.1f})"


def _count(n: int, one: str, many: str) -> str:
    return f"{n:,} {one if n == 1 else many}"
