"""What to know about a run while the participant is still in the room."""

import math

import pandas as pd

from experiment.recording import Run

MIN_TRIALS = 20
# A guesser passes this, the one-sided 1% point of the normal distribution, once in 100 runs.
ABOVE_CHANCE_Z = 2.33
# Held to that too, single hard blocks would raise the alarm for many who do try.
BLOCK_ABOVE_CHANCE_Z = 1.0
ONE_KEY_SHARE = 0.9
FAST_GUESS_SECONDS = 0.2
# For each thing that is counted, the share of trials that it may reach, and what to do beyond it.
LIMITS = {
    "fast guesses": (0.1, "Ask them to look at the second image before they answer."),
    "time-outs": (0.1, "Ask whether the keys worked, and whether they knew of the time limit."),
    "early or held keys": (0.1, "Ask them to wait for the second image, and to let keys go."),
    "bad frames": (0.05, "Close other programs, and run the station check."),
}


def count_events(run: Run) -> dict[str, int]:
    """On how many trials, practice aside, each thing in `LIMITS` happened."""
    trials = _main_trials(run)
    happened = {
        "fast guesses": pd.to_numeric(trials["rt"]) < FAST_GUESS_SECONDS,
        "time-outs": trials["response"] == "",
        "early or held keys": (trials["early_presses"] != "0") | (trials["held_key"] != "0"),
        "bad frames": trials["dropped_frames"] != "0",
    }
    return {name: int(flags.sum()) for name, flags in happened.items()}


def accuracy(run: Run) -> float:
    """The share of answered trials that were right. NaN if there are none."""
    trials = _main_trials(run)
    return float((trials.loc[trials["response"] != "", "correct"] == "1").mean())


def find_problems(run: Run) -> dict[str, str]:
    """Each problem's short name, and a sentence or two for the assistant."""
    trials = _main_trials(run)
    answered = trials[trials["response"] != ""]
    problems: dict[str, str] = {}
    # Block by block too, because people swap keys or give up after a break.
    blocks = [(f" in block {b}", part) for b, part in answered.groupby("block", sort=False)]
    for where, part in [("", answered), *blocks]:
        for name, (what, advice) in answer_problems(part, is_block=bool(where)).items():
            problems.setdefault(name, f"{what}{where}. {advice}")
    for name, count in count_events(run).items():
        limit, advice = LIMITS[name]
        if len(trials) >= MIN_TRIALS and count > limit * len(trials):
            problems[name] = f"{count / len(trials):.0%} of trials had {name}. {advice}"
    return problems


def summarise(run: Run) -> str:
    trials, mode = _main_trials(run), run.sidecar["run_mode"]
    lines = [
        f"Participant {run.sidecar['participant']}: {run.n_done} of {run.n_planned} trials saved"
        + ("." if mode == "real" else f", marked as {mode} data.")
    ]
    if (trials["response"] != "").any():
        median = pd.to_numeric(trials["rt"]).median()
        lines.append(f"Accuracy {accuracy(run):.0%}, median response time {median:.2f} s.")
    counts = ", ".join(f"{name} {count}" for name, count in count_events(run).items())
    lines.append(f"{counts.capitalize()}.")
    if problems := find_problems(run):
        lines += [f"CHECK: {problem}" for problem in problems.values()]
    else:
        lines.append("No problems found." if len(trials) >= MIN_TRIALS else "Too few to judge.")
    return "\n".join(lines)


def _main_trials(run: Run) -> pd.DataFrame:
    return run.trials[run.trials["practice"] == "0"]


def answer_problems(answered: pd.DataFrame, *, is_block: bool) -> dict[str, tuple[str, str]]:
    """The problem that some answers show, if any: its name, what was seen, and what to ask."""
    if len(answered) < MIN_TRIALS:
        return {}
    said_same, was_same = answered["response"] == "same", answered["same_identity"].astype(int) == 1
    if was_same.nunique() == 1:
        return {}
    right = f"{(said_same == was_same).mean():.0%}"
    # Answers against the truth, in a two-by-two table: a list may have more of one answer.
    z = said_same.corr(was_same) * math.sqrt(len(answered)) if said_same.nunique() == 2 else 0
    share, expected = (max(same.mean(), 1 - same.mean()) for same in (said_same, was_same))
    if share == 1 or share >= ONE_KEY_SHARE > expected:
        return {"one key": (f"One key gave {share:.0%} of answers", "Ask if both keys worked.")}
    if z <= -ABOVE_CHANCE_Z:
        what = f"The keys may have been swapped: accuracy was {right}"
        return {"swapped keys": (what, "Ask which key they used for same.")}
    if z < (BLOCK_ABOVE_CHANCE_Z if is_block else ABOVE_CHANCE_Z):
        what = f"The answers may be guesses: accuracy was {right}"
        return {"at chance": (what, "Ask them to describe the task.")}
    return {}
