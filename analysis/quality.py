"""Which participants' data deserve a look, by the rules that the lab task applies to each run."""

from collections.abc import Iterator

import pandas as pd

from experiment.quality import FAST_GUESS_SECONDS, LIMITS, MIN_TRIALS, answer_problems


def suspect_participants(trials: pd.DataFrame) -> pd.DataFrame:
    """One row, with its `reason` in plain words, per suspect `participant` and `category`.

    `trials` comes from `read_trials`, with its time-outs and fast guesses still in it. A category
    with too few of a participant's trials is not judged.
    """
    n_categories = trials.groupby("participant")["category"].nunique()
    judged = trials[["participant", "category", "same_identity", "response", "rt"]]
    rows = [
        (participant, category, " ".join(reasons))
        for (participant, category), part in judged.groupby(["participant", "category"], sort=False)
        if (reasons := list(_reasons(part, is_block=n_categories[participant] > 1)))
    ]
    return pd.DataFrame(rows, columns=["participant", "category", "reason"])


def _reasons(trials: pd.DataFrame, *, is_block: bool) -> Iterator[str]:
    answered = trials["response"] != ""
    for what, _advice in answer_problems(trials[answered], is_block=is_block).values():
        yield f"{what}."
    shares = {"fast guesses": (trials["rt"] < FAST_GUESS_SECONDS).mean()}
    shares["time-outs"] = (~answered).mean()
    for name, share in shares.items():
        if len(trials) >= MIN_TRIALS and share > LIMITS[name][0]:
            yield f"{share:.0%} of trials were {name}."
