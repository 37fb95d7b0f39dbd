"""Tell an export's trials from its instructions, fixation screens and practice."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from experiment.convert_cells import NOTHING, items
from lookalike.tables import Table, keyword

# Builder and Pavlovia count each loop's turns in a column that is empty outside the loop.
LOOP = re.compile(r".+\.thisN", re.IGNORECASE)
# These columns name the kind of screen in jsPsych and the procedure in E-Prime.
KIND = re.compile(r"trial_type|procedure(\[.*\])?", re.IGNORECASE)
PHASE = re.compile(
    rf"{KIND.pattern}|running(\[.*\])?|task|display|.*(phase|block|stage|part|type)", re.IGNORECASE
)
PRACTICE = re.compile(r"(?<!post)(?<!post.)(?<!non.)(?<!no.)prac", re.IGNORECASE)
PRACTICE_WORDS = {
    spelt(word) for word in ("practice", "prac") for spelt in (str.lower, str.title, str.upper)
}


def matching_rows(export: Table, where: Mapping[str, str]) -> NDArray[np.bool_]:
    """Which rows have these values. A star stands for any filled cell."""
    keep = np.ones(len(export.cells), dtype=bool)
    for column, value in where.items():
        keep &= (
            _filled(export, column) if value == "*" else _words(export, column) == keyword(value)
        )
    return keep


def study_rows(
    export: Table, tests: NDArray[np.bool_], study_row: Mapping[str, str] | int
) -> NDArray[np.intp]:
    """For each test row, the position of the last row with these values, or of that so far up."""
    at = np.flatnonzero(tests)
    if isinstance(study_row, int):
        found = at - study_row
    else:
        studies = np.r_[-1, np.flatnonzero(matching_rows(export, study_row))]
        found = studies[np.searchsorted(studies, at) - 1]
    # An earlier trial's image would give this one a wrong distance, and nothing would show it.
    export.only(tests).refuse(
        (found <= np.r_[-1, at][:-1]) | (found >= at),
        lambda _: "this trial has no study row of its own. Check --where and --study-row.",
    )
    return found


def trial_rows(export: Table, mapped: Table, meanings: Mapping[str, str]) -> NDArray[np.bool_]:
    """Which rows are trials. `mapped` holds the same rows as `export`, under our names."""
    study, test = _filled(mapped, "study_image"), _filled(mapped, "test_image")
    answered = mapped.convert("response", lambda c: any(map(meanings.get, items(c)))).astype(bool)
    mapped.refuse(answered & (study != test), lambda _: "there is an answer, but only one image.")
    trials = study & test
    header = list(enumerate(export.cells.columns))
    loops = {name: _filled(export, i) for i, name in header if LOOP.fullmatch(name)}

    def leave_out(rows: NDArray[np.bool_], what: str) -> None:
        if count := (rows & trials).sum():
            export.notes.append(f"{export.source}: left out {count} {what}.")
            trials[rows] = False

    if lost := (answered & ~trials).sum():
        export.notes.append(f"{export.source}: left out {lost} answers that have no images.")
    if not mapped.has("practice"):
        marks = {name: rows for name, rows in loops.items() if PRACTICE.search(name)} | {
            name: export.convert(i, PRACTICE.search).astype(bool)
            for i, name in header
            if PHASE.fullmatch(name)
        }
        for name, rows in marks.items():
            leave_out(rows, f"trials that {name!r} marks as practice")
    # A row with images and no answer is a time-out only on the kind of screen that takes answers.
    for kind in [*loops.values(), *(_words(export, i) for i, n in header if KIND.fullmatch(n))]:
        if answering := set(kind[answered & trials]):
            elsewhere = np.array([value not in answering for value in kind], dtype=bool)
            leave_out(elsewhere, "rows of loops or screens on which nothing was ever answered")
    if not mapped.has("practice"):
        _point_out_practice(export, trials)
    if some := [name for name, rows in loops.items() if 0 < rows[trials].sum() < trials.sum()]:
        export.notes.append(
            f"{export.source}: the trials come from several loops ({', '.join(some)}). "
            f'To keep one, add --where "{some[-1]}=*".'
        )
    return trials


def _point_out_practice(export: Table, trials: NDArray[np.bool_]) -> None:
    """In a column of another name, such as `condition`, the word may mean something else."""
    for name, column in zip(export.cells, export.cells.to_numpy()[trials].T, strict=True):
        if words := PRACTICE_WORDS & set(column):
            export.notes.append(
                f"CHECK: trials whose {name!r} is {min(words)!r} were kept. "
                "If they are practice, select the others with --where."
            )


def refuse_extra_screens(trials: Table) -> None:
    """jsPsych can copy a trial's images to its other screens, which would count as time-outs."""
    study, test = trials.text("study_image"), trials.text("test_image")
    unanswered = trials.text("response") == ""
    same_pair = (study[1:] == study[:-1]) & (test[1:] == test[:-1])
    beside_answer = np.zeros(len(study), dtype=bool)
    beside_answer[:-1] = same_pair & unanswered[:-1] & ~unanswered[1:]
    beside_answer[1:] |= same_pair & unanswered[1:] & ~unanswered[:-1]
    if beside_answer.sum() >= max(3, 0.75 * (~unanswered).sum()):
        trials.refuse(
            beside_answer,
            lambda _: (
                "this row repeats the images of an answered trial, and looks like another screen "
                "of it. Select the response screens with --where COLUMN=VALUE."
            ),
        )


def _words(table: Table, column: str | int) -> NDArray[np.object_]:
    return table.convert(column, keyword)


def _filled(table: Table, column: str | int) -> NDArray[np.bool_]:
    return table.convert(column, lambda cell: keyword(cell) not in NOTHING).astype(bool)
