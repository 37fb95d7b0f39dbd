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


def answers_of(trials: pd.DataFrame) -> NDArray[np.intp]:
    """A row for each trial: the numbers of its response and of the correct one, or -1 for none."""
    if "same_identity" in trials:
        correct = np.where(trials["same_identity"].to_numpy(dtype=int) == 1, "same", "different")
    else:
        correct = np.asarray(trials.get("correct_response", [""] * len(trials)))
    words = np.column_stack([trials["response"].to_numpy(dtype=object), correct]).ravel()
    return np.where(words == "", -1, pd.factorize(words)[0]).reshape(-1, 2)


def answer_problems(
    answers: NDArray[np.intp], *, is_block: bool, n_choices: int = 0
) -> dict[str, tuple[str, str]]:
    """Look for one key only, swapped keys or guessing.

    Args:
        answers: One participant's rows of `answers_of`.
        is_block: Whether they are a single block, which need not be as far above chance.
        n_choices: The number of responses in a choice task. Without it, only trials whose correct
            responses differ are judged.

    Returns:
        At most one problem: by its name, what was seen and what to ask the participant.
    """
    said, correct = answers[answers[:, 0] >= 0].T
    if (n := len(said)) < MIN_TRIALS:
        return {}
    given, asked = (
        np.bincount(side[side >= 0], minlength=answers.max() + 1) / n for side in (said, correct)
    )
    share, expected, accuracy = given.max(), asked.max(), (said == correct).mean()
    if expected in (0, 1) and n_choices < 2:
        return {}
    if expected < 1 and (share == 1 or share >= ONE_KEY_SHARE > expected):
        return {"one key": (f"One key gave {share:.0%} of answers", "Ask if both keys worked.")}
    if expected == 0:
        return {}
    if expected == 1:
        # One response is always right, as where responses are coded as better and worse.
        chance = 1 / n_choices
        variance = chance * (1 - chance)
    else:
        # The test of Cohen's kappa, as a list may have more of one answer. For two responses it
        # is the chi-squared test of answers against the truth.
        chance = float(given @ asked)
        variance = chance + chance**2 - float((given * asked) @ (given + asked))
    z = (accuracy - chance) * math.sqrt(n / variance) if variance > 0 else 0
    if z <= -ABOVE_CHANCE_Z:
        what = f"The keys may have been swapped: accuracy was {accuracy:.0%}"
        return {"swapped keys": (what, "Ask which key they used for same.")}
    if z < (BLOCK_ABOVE_CHANCE_Z if is_block else ABOVE_CHANCE_Z):
        what = f"The answers may be guesses: accuracy was {accuracy:.0%}"
        return {"at chance": (what, "Ask them to describe the task.")}
    return {}
