"""Tell trials that were given twice, as by a copied file or a pasted block, from coincidences.

A trial repeats another if participant, category, images, response and RT all agree. That does
happen by chance, above all with coarse clocks and one trial order for every session. So repeats
are refused only where their numbers, their files or their improbability show a copy.
Without pairs of images single repeats are the rule, and only a long run of them is improbable.
"""

from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import pdtrc

from experiment.trials.labels import place_of
from lookalike.errors import InputError
from stimuli.images.names import EXTENSION

# Repeats less likely than this are copies. Tiny, since every participant and category is tested,
# and one false alarm refuses the whole study.
MIN_CHANCE = 1e-6
# Faster responses come from a key that is held down, and agree far more often than others.
HELD_KEY_SECONDS = 0.1
# Two showings of one pair get the same answer more often than two of different pairs. A larger
# factor refuses fewer honest data, and misses more short copies.
SAME_PAIR_ALLOWANCE = 3
# Until a participant's trials say otherwise, two answers agree once in so many. It keeps a few
# trials with no coincidence from making the first one look impossible.
PRIOR_COMPARISONS = 200
# In the order of running, RTs turn from rising to falling or back on two trials in three. With
# fewer turns than this the table was sorted, and every condition has the same run of times.
MIN_TURNS = 0.4

Codes = NDArray[np.intp]


def check_repeats(trials: pd.DataFrame) -> list[str]:
    """Refuse copied trials.

    Args:
        trials: The joined trial table.

    Returns:
        A note on the repeats that may be chance, if there are any.
    """
    block = _codes(trials["participant"], trials["category"])
    files = _codes(trials["source_file"])
    # Rounded, so that a copy in milliseconds is still a copy.
    answer = _codes(block, trials["response"], trials["rt"].round(3))
    if not {"study_image", "test_image", "same_identity"} <= set(trials):
        return _check_sequences(trials, block, files, answer)
    pair = _codes(block, *(_images(trials[side], files) for side in ("study_image", "test_image")))
    kind = _codes(pair, answer)
    first = _first_of(kind)
    repeated = first < np.arange(len(trials))
    if not repeated.any():
        return []

    copied = _in_copied_file(trials["source_row"].to_numpy(), files, kind)
    affected = np.isin(block, block[repeated])
    judged = affected & (trials["rt"] >= HELD_KEY_SECONDS).to_numpy()
    copied[judged] |= _beyond_chance(block[judged], pair[judged], answer[judged], kind[judged])
    doubtful = repeated & judged
    if "trial" in trials:
        number = trials["trial"].to_numpy(dtype=object)
        numbered = affected & (number != "")
        copied[numbered] |= _under_one_number(trials[numbered], block[numbered], kind[numbered])
        doubtful &= number == number[first]

    _refuse(trials, copied, first)
    if doubtful.any():
        kept = f"Repeats that may be chance were kept: {doubtful.sum()}."
        return [f"{_describe(trials, doubtful, first)} {kept}"]
    return []


def _describe(trials: pd.DataFrame, found: NDArray[np.bool_], first: Codes) -> str:
    copy = int(found.argmax())
    return (
        f"{place_of(trials, copy)}: this trial of participant "
        f"{trials['participant'].iloc[copy]!r} is also in {place_of(trials, first[copy])}."
    )


def _refuse(trials: pd.DataFrame, copied: NDArray[np.bool_], first: Codes) -> None:
    if copied.any():
        raise InputError(
            f"{_describe(trials, copied, first)} The same trials were given twice: remove one copy."
        )


def _check_sequences(trials: pd.DataFrame, block: Codes, files: Codes, answer: Codes) -> list[str]:
    """Refuse copies in a table that has only its answers to tell trials apart."""
    rows, rt = trials["source_row"].to_numpy(), trials["rt"].round(3).to_numpy()
    # With the row, as the short runs of a shuffled DataFrame often agree in their answers.
    in_row = _codes(answer, rows)
    _refuse(trials, _in_copied_file(rows, files, in_row), _first_of(in_row))
    if "trial" in trials:
        copied = (trials["trial"] != "").to_numpy(copy=True)
        if copied.any():
            copied[copied] = _under_one_number(trials[copied], block[copied], answer[copied])
        _refuse(trials, copied, _first_of(_codes(answer, trials["trial"])))
    first = np.arange(len(trials))
    judged = np.flatnonzero(rt >= HELD_KEY_SECONDS)
    for _, part in pd.Series(judged).groupby(block[judged]):
        # Equal neighbours count once, since a sorted table or a steady rhythm has runs of them.
        at = part.to_numpy()[np.diff(rt[part], prepend=np.nan) != 0]
        first[at] = at[_earlier_run(answer[at], rt[at])]
    copied = first < np.arange(len(trials))
    # A copy that its own file numbers as another block was made at the source, as in Ratcliff and
    # Rouder's (1998) public data. Published analyses include it, so the user must decide.
    sitting = _codes(files, *(trials[name] for name in ("session", "block") if name in trials))
    _refuse(trials, copied & ((files != files[first]) | (sitting == sitting[first])), first)
    if not copied.any():
        return []
    return [
        f"CHECK: {_describe(trials, copied, first)} At least {copied.sum():,} trials repeat those "
        "of another block or session, in runs too long for chance. They were kept."
    ]


def _earlier_run(answer: Codes, rt: NDArray[np.float64]) -> Codes:
    """Where the improbably long run that starts at each answer first occurs, in one block."""
    n, first = len(answer), np.arange(len(answer))
    if n < 3 or (np.diff(np.sign(np.diff(rt))) != 0).mean() < MIN_TURNS:
        return first
    counts, compared = np.unique(answer, return_counts=True)[1], n * (n - 1) / 2
    chance = SAME_PAIR_ALLOWANCE * ((counts * (counts - 1)).sum() / 2 + 1) / compared
    if chance < 1 and (length := int(np.log(MIN_CHANCE / compared) / np.log(chance)) + 1) < n:
        runs = np.lib.stride_tricks.sliding_window_view(answer, length)
        first[: len(runs)] = _first_of(_codes(pd.Series([run.tobytes() for run in runs])))
    return first


def _in_copied_file(rows: NDArray[np.intp], files: Codes, kind: Codes) -> NDArray[np.bool_]:
    parts = np.split(kind, np.flatnonzero((np.diff(rows) <= 0) | (np.diff(files) != 0)) + 1)
    copies = pd.Series([part.tobytes() for part in parts]).duplicated().to_numpy()
    sizes = np.array([len(part) for part in parts])
    # Shorter parts are what is left of a file's order in a shuffled DataFrame.
    return np.repeat(copies & (sizes > 2), sizes)


def _under_one_number(trials: pd.DataFrame, block: Codes, kind: Codes) -> NDArray[np.bool_]:
    """Repeats with one trial number, unless the numbers start again for other trials too."""
    sittings = [trials[name] for name in ("session", "block") if name in trials]
    slot = _codes(block, trials["trial"], *sittings)
    first = _first_of(slot)
    restarts = np.bincount(block, kind != kind[first]) > 0
    return (first < np.arange(len(slot))) & ~restarts[block]


def _beyond_chance(block: Codes, pair: Codes, answer: Codes, kind: Codes) -> NDArray[np.bool_]:
    """Repeats too many, or too long in their original order, for how often answers agree."""

    def comparisons(codes: Codes) -> NDArray[np.float64]:
        """For each trial, the number of ways to pick two of its block that share a code."""
        return np.bincount(block, np.bincount(codes)[codes] - 1)[block] / 2

    # Trials that show different images are no copies, so they give the rate of coincidence.
    agreeing = comparisons(answer) - comparisons(kind) + 1
    compared = comparisons(block) - comparisons(pair) + PRIOR_COMPARISONS
    chance = np.minimum(SAME_PAIR_ALLOWANCE * agreeing / compared, 1)
    opportunities = comparisons(pair)

    first, position = _first_of(kind), np.arange(len(kind))
    repeated = first < position
    run = np.cumsum(~repeated | (np.diff(first, prepend=-2) != 1))
    run_length = np.bincount(run, repeated)[run]
    count = np.bincount(block, repeated)[block]
    too_long = opportunities * chance**run_length < MIN_CHANCE
    too_many = pdtrc(count - 1, opportunities * chance) < MIN_CHANCE
    return repeated & (too_long | too_many)


def _codes(*columns: Any) -> Codes:
    """Number the distinct rows of some columns, in order of appearance."""
    combined = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        combined = combined * len(values) + codes
    return pd.factorize(combined)[0]


def _first_of(codes: Codes) -> Codes:
    """The position at which each row's code first occurs."""
    first = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[codes]


def _images(images: pd.Series, files: Codes) -> Codes:
    """Number images by as few of their folders as tell each file's images apart.

    A copy may name its images with other folders, or none, and with or without extension. But
    `oak/front.png` and `elm/front.png` in one file are two images.
    """
    codes, names = pd.factorize(images)
    paths = [PureWindowsPath(EXTENSION.sub("", name).casefold()).parts for name in names]
    in_full = {path[start:]: path for path in sorted(paths, key=len) for start in range(len(path))}
    paths = [in_full.get(path, path) for path in paths]
    file, name = np.divmod(pd.unique(files * len(names) + codes), len(names))
    tails = [
        _codes(pd.Series([path[-depth:] for path in paths]))
        for depth in range(1, max(1, *map(len, paths)) + 1)
    ]
    counts = [_codes(file, tail[name]).max() for tail in tails]
    return tails[counts.index(counts[-1])][codes]
