"""The labels of participants and categories: each must stand for one, and one only."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lookalike.errors import InputError
from lookalike.tables import clean_text

NUMBERING = ("trial", "session", "block")
# Each is fitted and drawn on its own. More are a column of items under the wrong name.
MAX_CATEGORIES = 200
# pandas, R and spreadsheets write whole numbers like this in a column that has gaps.
WHOLE = re.compile(r"(-?\d+)[.,]00?")
# Damage to a name that would merge two people, or split a category in two.
SPOILT_NAMES = {
    r"^\d[.,]\d+E\+\d\d$": "is a long ID that a spreadsheet has rounded. Use the original file.",
    "\xc3[\xa0-\xbf]": "has garbled letters, as when a file mixes encodings. Save it as UTF-8.",
}


def label(cell: str) -> str:
    """Read an ID or a code, so that `1.0` is `1`.

    Args:
        cell: The cell as written.

    Returns:
        Its clean text, less the decimals of a whole number.
    """
    text = clean_text(cell)
    return whole[1] if (whole := WHOLE.fullmatch(text)) else text


def place_of(trials: pd.DataFrame, position: int) -> str:
    """Say where a trial stands in its file, for an error message.

    Args:
        trials: A result of `read_trials`.
        position: The trial's position in it.

    Returns:
        Its file and row.
    """
    return f"{trials['source_file'].iloc[position]}, row {trials['source_row'].iloc[position]}"


def check_labels(trials: pd.DataFrame) -> list[str]:
    """Refuse too many categories, and labels that a typo or a spreadsheet has spoilt.

    Args:
        trials: The joined trial table.

    Returns:
        Notes on the labels that may be spoilt.
    """
    if (count := trials["category"].nunique()) > MAX_CATEGORIES:
        raise InputError(
            f"The trials have {count:,} categories, and the limit is {MAX_CATEGORIES}. Each is "
            "analysed on its own. If the column names items, call it item, not category."
        )
    notes = []
    for column in ("participant", "category"):
        by_letters: dict[str, str] = {}
        by_digits: dict[str, str] = {}
        for name in trials[column].unique():
            faults = [fault for pattern, fault in SPOILT_NAMES.items() if re.search(pattern, name)]
            # P1 and p1 are more likely a typo than two people, but only the user knows.
            if (twin := by_letters.setdefault(name.casefold(), name)) != name:
                faults.append(
                    f"differs from {twin!r} only in letter case. Spell them alike, or far apart."
                )
            if faults:
                place = _place(trials[trials[column] == name].iloc[0])
                raise InputError(f"{place}: {column} {name!r} {faults[0]}")
            if (twin := by_digits.setdefault(name.lstrip("0"), name)) != name:
                notes.append(
                    f"{column.capitalize()} {name!r} is kept apart from {twin!r}. "
                    "Check that a spreadsheet has not removed the zeros."
                )
    return notes


def check_shared_ids(trials: pd.DataFrame, tables: NDArray[np.intp]) -> list[str]:
    """Refuse an ID that has the same trial number in two files, as when two labs count from 1.

    Args:
        trials: The joined trial table.
        tables: For each trial, the number of the file or DataFrame that it came from.

    Returns:
        A note on the IDs that several files share, if they have no numbers to check.
    """
    if tables[0] == tables[-1]:
        return []
    person = ["participant", "category", "run_mode"]
    several = trials.assign(table=tables).groupby(person)["table"].transform("nunique") > 1
    shared = trials[several].assign(table=tables[several])
    for name in NUMBERING:
        # A column that only one of the files has would make all their trials differ.
        filled = shared.get(name, pd.Series("", shared.index)) != ""
        everywhere = filled.groupby([shared[key] for key in (*person, "table")]).transform("any")
        everywhere = everywhere.groupby([shared[key] for key in person]).transform("all")
        shared[name] = np.where(everywhere, shared.get(name, ""), "")
    slots = shared.groupby([*person, *NUMBERING])
    clashes = shared[slots["table"].transform("first") != shared["table"]]
    if len(numbered := clashes[clashes["trial"] != ""]):
        later = numbered.iloc[0]
        earlier = slots.get_group(tuple(later[[*person, *NUMBERING]])).iloc[0]
        raise InputError(
            f"{_place(later)}: participant {later['participant']!r} also has a trial "
            f"{later['trial']} in {_place(earlier)}. If they are two people, give them different "
            "IDs. If one person came twice, number the visits in a column called session."
        )
    if clashes.empty:
        return []
    names = clashes["participant"].unique()
    return [
        f"CHECK: IDs that occur in several files were each taken for one person: {len(names)}, "
        f"such as {names[0]!r}."
    ]


def _place(trial: pd.Series) -> str:
    return f"{trial['source_file']}, row {trial['source_row']}"
