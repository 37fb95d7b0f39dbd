"""Which participants' data deserve a look, by the rules that the lab task applies to each run."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment.quality.rules import (
    FAST_GUESS_SECONDS,
    LIMITS,
    MIN_TRIALS,
    answer_problems,
    answers_of,
)
from experiment.trials import is_matching


def suspect_participants(trials: pd.DataFrame) -> pd.DataFrame:
    """Find signs of guessing, swapped keys, one key, fast guesses and time-outs.

    A category with fewer than 20 of a participant's trials is not judged. Guessing and swapped
    keys are judged only where the trials have a correct response.

    Args:
        trials: A table from `read_trials`, with its time-outs and fast guesses still in it.

    Returns:
        One row for each suspect `participant` and `category`, with its `reason` in plain words.

    Example:
        >>> import pandas as pd
        >>> from analysis import suspect_participants
        >>> trials = pd.DataFrame({"same_identity": [0, 1] * 20, "response": "same", "rt": 0.6})
        >>> suspect_participants(trials.assign(participant="01", category="cups"))["reason"][0]
        'One key gave 100% of answers.'
    """
    in_several = (trials.groupby("participant")["category"].nunique() > 1).to_dict()
    answers, rt = answers_of(trials), trials["rt"].to_numpy()
    groups = trials.groupby(["participant", "category"], sort=False).indices
    # Counted by category, since each may have responses of its own.
    given = trials["response"].where(trials["response"] != "").groupby(trials["category"]).nunique()
    rows = []
    for (participant, category), at in sorted(groups.items(), key=lambda group: group[1][0]):
        n_choices = 0 if is_matching(trials) else given[category]
        if reasons := list(_reasons(answers[at], rt[at], in_several[participant], n_choices)):
            rows.append((participant, category, " ".join(reasons)))
    return pd.DataFrame(rows, columns=["participant", "category", "reason"])


def _reasons(
    answers: NDArray[np.intp], rt: NDArray[np.float64], is_block: bool, n_choices: int
) -> Iterator[str]:
    for what, _advice in answer_problems(answers, is_block=is_block, n_choices=n_choices).values():
        yield f"{what}."
    shares = {"fast guesses": (rt < FAST_GUESS_SECONDS).mean(), "time-outs": np.isnan(rt).mean()}
    for name, share in shares.items():
        if len(rt) >= MIN_TRIALS and share > LIMITS[name][0]:
            yield f"{share:.0%} of trials were {name}."
