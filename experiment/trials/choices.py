"""The responses of a choice table, which are labels of the user's own."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment.trials.labels import label, place_of
from experiment.trials.response_times import rt_column
from lookalike.errors import InputError
from lookalike.tables import MISSING, Table, keyword

# Each is a runner in a race. More are typed text, ratings or a column under the wrong name.
MAX_RESPONSES = 8
# A response that is rarer than this, and never the correct one, may be a stray key.
RARE_SHARE = 0.005
# Programs write these for a missing value, but they are also answers, keys or conditions.
MAYBE_MISSING = frozenset({"none", "null", "-", "."})


def is_blank(text: str) -> bool:
    """Whether a cell surely holds no label. `NA` is R's missing value, but `na` is a syllable."""
    return keyword(text) in MISSING and not _may_be_blank(text)


def read_responses(table: Table) -> dict[str, NDArray[np.object_]]:
    """Read `response`, and `correct_response` if there is one. No answer is an empty text."""
    columns = {
        name: table.convert(name, lambda cell: "" if is_blank(cell) else label(cell))
        for name in filter(table.has, ["response", "correct_response"])
    }
    response, asked_for = columns["response"], set(columns.get("correct_response", ()))
    words = [w for w in pd.unique(response) if _may_be_blank(w) or keyword(w) == "timeout"]
    if not words:
        return columns
    rt = table.numbers(rt_column(table))
    others = rt[~np.isin(response, ["", *words]) & (rt > 0)]
    for word in words:
        # A time-out has no time, or that of the deadline, which no answer exceeds.
        times = rt[(response == word) & (rt > 0)]
        in_time = times < (np.inf if word in asked_for else others.max(initial=0))
        if _may_be_blank(word) and in_time.sum() > (response == word).sum() / 2:
            table.notes.append(
                f"{table.source}: read the response {word!r} as an answer, since it has response "
                "times. If it means no answer, leave those cells empty."
            )
        else:
            response[response == word] = ""
    return columns


def check_responses(trials: pd.DataFrame) -> list[str]:
    """Refuse responses that cannot be a task's choices, and drop an unused `correct_response`.

    Args:
        trials: The joined choice table, which is changed in place.

    Returns:
        Notes on what may be a mistake.
    """
    _refuse_twins(trials)
    counts = trials.loc[trials["response"] != "", "response"].value_counts()
    given = _listed(counts.index)
    if len(counts) > MAX_RESPONSES:
        rarest = counts.index[-1]
        raise InputError(
            f"{_first(trials, trials['response'] == rarest)}: response {rarest!r} is the rarest of "
            f"{len(counts):,} different responses, and the limit is {MAX_RESPONSES}. They are "
            f"{given}. Empty the cells of stray keys, or group the responses."
        )
    correct = trials.get("correct_response", pd.Series("", trials.index))
    unused = [word for word in correct.unique() if word not in counts]
    empty = correct.isin([word for word in unused if not word or _may_be_blank(word)])
    rare = counts[(counts < RARE_SHARE * counts.sum()) & ~counts.index.isin(correct.unique())]
    notes = [
        f"CHECK: {_first(trials, trials['response'] == word)}: the response {word!r} is on only "
        f"{count:,} of {len(trials):,} trials. If it is a stray key, leave those trials out or "
        "empty their response."
        for word, count in rare.items()
    ]
    if empty.all():
        if "correct_response" in trials:
            del trials["correct_response"]
        if set(map(keyword, counts.index)) == {"same", "different"}:
            notes.append("No answer is correct, as there is no same_identity or correct_response.")
        return notes
    if empty.any():
        raise InputError(
            f"{_first(trials, empty)}: correct_response is empty, as on {empty.sum():,} of "
            f"{len(empty):,} trials. Give one on every trial, leave those trials out, or remove "
            "the column."
        )
    if len(counts) and correct.isin(unused).all():
        raise InputError(
            f"{place_of(trials, 0)}: correct_response holds {_listed(unused)}, but the responses "
            f"are {given}. It must name the right response, in the same words."
        )
    return notes + [
        f"CHECK: {_first(trials, correct == word)}: nobody ever gave the correct_response {word!r}."
        for word in unused[:MAX_RESPONSES]
    ]


def _refuse_twins(trials: pd.DataFrame) -> None:
    """`Left` beside `left` would be one more response, or make every answer wrong."""
    spellings: dict[str, str] = {}
    for column in [name for name in ("response", "correct_response") if name in trials]:
        # The commonest first, so that the message points at the slip.
        for word in trials[column].value_counts().index:
            if (twin := spellings.setdefault("".join(keyword(word).split()), word)) != word:
                raise InputError(
                    f"{_first(trials, trials[column] == word)}: {column} {word!r} differs from "
                    f"{twin!r} only in letter case or spaces. Spell them alike, or far apart."
                )


def _may_be_blank(text: str) -> bool:
    return keyword(text) in MAYBE_MISSING or text.strip() == "na"


def _first(trials: pd.DataFrame, found: pd.Series) -> str:
    return place_of(trials, int(np.argmax(found)))


def _listed(words: "pd.Index | list[str]") -> str:
    shown = 2 * MAX_RESPONSES
    return ", ".join(map(repr, words[:shown])) + (" and more" if len(words) > shown else "")
