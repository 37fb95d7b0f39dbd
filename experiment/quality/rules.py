"""When answers look suspect. The lab task, the converter and the reports share these rules."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# With fewer trials, one or two slips would decide a share.
MIN_TRIALS = 20
# A guesser passes this, the one-sided 1% point of the normal distribution, once in 100 runs.
ABOVE_CHANCE_Z = 2.33
# Held to that too, single hard blocks would raise the alarm for many who do try.
BLOCK_ABOVE_CHANCE_Z = 1.0
# Beyond any usual bias towards one answer, but met by a dead key that works now and then.
ONE_KEY_SHARE = 0.9
# Too fast to be about the test image. It is also where a fit's window starts by default.
FAST_GUESS_SECONDS = 0.2
# For each thing that is counted, the share of trials that it may reach, and what to do beyond it.
# They exclude nobody: lower shares would only have the assistant ask more often.
LIMITS = {
    "fast guesses": (0.1, "Ask them to look at the second image before they answer."),
    "time-outs": (0.1, "Ask whether the keys worked, and whether they knew of the time limit."),
    "early or held keys": (0.1, "Ask them to wait for the second image, and to let keys go."),
    "bad frames": (0.05, "Close other programs, and run the station check."),
}


def answers_of(trials: pd.DataFrame) -> NDArray[np.bool_]:
    """A row for each trial: whether it was answered, with "same", and whether it was the same."""
    response, was_same = trials["response"].to_numpy(), trials["same_identity"].to_numpy(dtype=int)
    return np.column_stack([response != "", response == "same", was_same == 1])


def answer_problems(answers: NDArray[np.bool_], *, is_block: bool) -> dict[str, tuple[str, str]]:
    """Look for one key only, swapped keys or guessing.

    Args:
        answers: One participant's rows of `answers_of`.
        is_block: Whether they are a single block, which need not be as far above chance.

    Returns:
        At most one problem: by its name, what was seen and what to ask the participant.
    """
    _, said_same, was_same = answers[answers[:, 0]].T
    if len(was_same) < MIN_TRIALS or was_same.all() or not was_same.any():
        return {}
    share, expected = (max(same.mean(), (~same).mean()) for same in (said_same, was_same))
    if share == 1 or share >= ONE_KEY_SHARE > expected:
        return {"one key": (f"One key gave {share:.0%} of answers", "Ask if both keys worked.")}
    right = f"{(said_same == was_same).mean():.0%}"
    # Answers against the truth, in a two-by-two table: a list may have more of one answer.
    z = np.corrcoef(said_same, was_same)[0, 1] * math.sqrt(len(said_same))
    if z <= -ABOVE_CHANCE_Z:
        what = f"The keys may have been swapped: accuracy was {right}"
        return {"swapped keys": (what, "Ask which key they used for same.")}
    if z < (BLOCK_ABOVE_CHANCE_Z if is_block else ABOVE_CHANCE_Z):
        what = f"The answers may be guesses: accuracy was {right}"
        return {"at chance": (what, "Ask them to describe the task.")}
    return {}
