"""The trial table, which real and simulated participants share: the one place that reads it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment.repeats import check_repeats
from experiment.response_times import RT_COLUMNS, read_times, rt_column
from lookalike.errors import InputError
from lookalike.table_files import WORKBOOKS, NoTableError, column_key
from lookalike.tables import BOOLEANS, MISSING, Table, read_table

REQUIRED = ("participant", "study_image", "test_image", "same_identity", "response", "rt")
FORMAT_VERSION = 1
ONE_CATEGORY = "default"
# In order of preference: a study that has several keeps only the first, unless asked.
RUN_MODES = ("real", "pilot", "simulated")
SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *WORKBOOKS)

SAME_OR_DIFFERENT = {"same": "same", "different": "different", "diff": "different"}
IDENTITIES = BOOLEANS | {word: side == "same" for word, side in SAME_OR_DIFFERENT.items()}
LEVELS = SAME_OR_DIFFERENT | dict.fromkeys(MISSING, "")
RESPONSES = LEVELS | {"timeout": ""}
FACTORS = ("viewpoint", "size")
# Damage to a name that would merge two people, or split a category in two.
SPOILT_NAMES = {
    r"^\d[.,]\d+E\+\d\d$": "is a long ID that a spreadsheet has rounded. Use the original file.",
    "\xc3[\xa0-\xbf]": "has garbled letters, as when a file mixes encodings. Save it as UTF-8.",
}

# A note on one file that may well come for every file, and how many of one kind are listed.
ROUTINE_NOTE = re.compile(r"(.+?): ((?:converted|left out|took) .+)")
MAX_ALIKE_NOTES = 3

TrialSource: TypeAlias = str | Path | pd.DataFrame


class _Texts(list[str]):
    """pandas deep-copies `attrs` in every operation, which for thousands of files takes long."""

    def __deepcopy__(self, memo: object) -> "_Texts":
        return _Texts(self)


def read_trials(
    sources: TrialSource | Iterable[TrialSource], *, mix_run_modes: bool = False
) -> pd.DataFrame:
    """Read files, folders or DataFrames into one checked trial table, without practice trials.

    An unanswered trial has an empty `response` and a NaN `rt`. `source_file` and `source_row`
    say where each trial came from. `attrs["notes"]` lists what was converted or left out, for
    the caller to show, and `attrs["files"]` the files that were used.
    """
    if isinstance(sources, TrialSource):
        sources = [sources]
    frames, notes, files = [], [], []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            notes += source.attrs.get("notes", [])
            files += source.attrs.get("files", [])
            frames.append(_from_frame(source, notes))
            continue
        for table in _tables_at(Path(source), notes):
            frames.append(check_trials(table))
            notes += table.notes
            files.append(table.source)
    frames = [frame for frame in frames if len(frame)]
    if not frames:
        raise InputError(f"{', '.join(files) or 'The input'}: there are no trials.")
    return combine_trials(frames, notes, files, mix_run_modes=mix_run_modes)


def combine_trials(
    frames: list[pd.DataFrame], notes: list[str], files: list[str], *, mix_run_modes: bool
) -> pd.DataFrame:
    """Join results of `check_trials`, and make the checks that span files."""
    trials = _one_run_mode(_join(frames), mix_run_modes, notes).reset_index(drop=True)
    notes += _check_names(trials) + check_repeats(trials)
    trials.attrs = {"notes": _Texts(_merged(notes)), "files": _Texts(files)}
    return trials


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder's files with these endings, less spreadsheets' lock files and half-written ones."""
    files = sorted(file for file in folder.iterdir() if file.name.lower().endswith(suffixes))
    return [file for file in files if file.is_file() and not file.name.startswith((".", "~$"))]


def place_of(trials: pd.DataFrame, position: int) -> str:
    """Where a trial of `read_trials` stands in its file, for an error message."""
    return f"{trials['source_file'].iloc[position]}, row {trials['source_row'].iloc[position]}"


def check_trials(table: Table) -> pd.DataFrame:
    """Validate one table and give its columns their types. Notes go to `table.notes`."""
    table.require(*REQUIRED[:-1], rt_column(table))
    if table.has("format_version"):
        table.refuse(
            table.numbers("format_version") > FORMAT_VERSION,
            lambda _: "a newer version of lookalike wrote this. Upgrade to read it.",
        )
    if table.has("practice"):
        meanings = BOOLEANS | dict.fromkeys(MISSING, False)
        practice = table.choices("practice", meanings, "1 or 0").astype(bool)
        if practice.any():
            table.notes.append(f"{table.source}: left out {practice.sum()} practice trials.")
            table = table.only(~practice)

    participants = _names(table, "participant")
    columns: dict[str, object] = {"participant": participants, "category": ONE_CATEGORY}
    if table.has("category") and table.text("category").any():
        columns["category"] = _names(table, "category")
    columns |= {name: _names(table, name) for name in ("study_image", "test_image")}
    columns["same_identity"] = table.choices("same_identity", IDENTITIES, "1 or 0").astype(int)
    for name in filter(table.has, FACTORS):
        if (levels := table.choices(name, LEVELS, "same or different")).any():
            columns[name] = levels
    response = table.choices("response", RESPONSES, "same, different, or empty for none")
    columns |= {"response": response, **read_times(table, response != "", participants)}
    if table.has("trial"):
        columns["trial"] = table.text("trial")
    columns["run_mode"] = "real"
    if table.has("run_mode"):
        modes = {mode: mode for mode in RUN_MODES} | {"": "real"}
        columns["run_mode"] = table.choices("run_mode", modes, " or ".join(RUN_MODES))
    consumed = {"", "practice", "deadline", *FACTORS, column_key(rt_column(table))}
    for name, cells in zip(map(column_key, table.cells), table.cells.to_numpy().T, strict=True):
        if name not in consumed:
            columns.setdefault(name, cells)
    columns |= {"source_file": table.source, "source_row": table.cells.index.to_numpy()}
    return pd.DataFrame(columns)


def _from_frame(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Check a DataFrame. One that `read_trials` made keeps its files and rows."""
    table = Table.from_frame(frame)
    trials = check_trials(table)
    notes += table.notes
    if "source_file" in frame and pd.api.types.is_integer_dtype(frame.get("source_row")):
        places = frame[["source_file", "source_row"]].iloc[trials["source_row"] - 1]
        trials[places.columns] = places.reset_index(drop=True)
    return trials


def _tables_at(path: Path, notes: list[str]) -> Iterator[Table]:
    """One at a time, since as text they take much more memory than as trials."""
    if not path.is_dir():
        yield read_table(path, expect=REQUIRED)
        return
    found = False
    for file in files_in(path, SUFFIXES):
        try:
            table = read_table(file, expect=REQUIRED)
        except NoTableError:
            notes.append(f"{file}: skipped, as it holds no table.")
            continue
        if any(map(table.has, ["response", *RT_COLUMNS])):
            found = True
            yield table
        else:
            notes.append(f"{file}: skipped, as it has neither a response nor an rt column.")
    if not found:
        raise InputError(
            f"{path}: the folder has no {', '.join(SUFFIXES)} file with a response or an rt "
            "column. Subfolders are not searched."
        )
    for file in files_in(path, (".txt", ".dat", ".xls", ".ods")):
        notes.append(f"{file}: skipped for its extension. If it holds trials, save it as .csv.")


def _names(table: Table, column: str) -> NDArray[np.object_]:
    names = table.text(column)
    table.refuse(names == "", lambda _: f"{column} is empty.")
    return names


def _join(frames: list[pd.DataFrame]) -> pd.DataFrame:
    unnamed = [frame for frame in frames if (frame["category"] == ONE_CATEGORY).all()]
    if 0 < len(unnamed) < len(frames):
        raise InputError(
            f"{unnamed[0]['source_file'].iloc[0]}: there is no category, but other files have one."
        )
    trials = pd.concat(frames, ignore_index=True)
    in_some = {name for name in trials if not all(name in frame for frame in frames)}
    trials = trials.fillna(dict.fromkeys(in_some - {"deadline"}, ""))
    for name in FACTORS:
        if name in trials and (absent := trials[name] == "").any():
            mixed = absent & ~absent.groupby(trials["category"]).transform("all")
            if mixed.any():
                raise InputError(
                    f"{place_of(trials, int(np.argmax(mixed)))}: there is no {name}, "
                    "but other trials of this category have one."
                )
    return trials


def _merged(notes: list[str]) -> list[str]:
    """Say once what happened to many files alike, or it would bury the notes that matter."""
    alike = defaultdict(list)
    for note in dict.fromkeys(notes):
        routine = ROUTINE_NOTE.fullmatch(note)
        alike[routine[2] if routine else note].append(note)
    return [
        note
        for what, some in alike.items()
        for note in (
            some if len(some) <= MAX_ALIKE_NOTES else [f"In each of {len(some):,} files: {what}"]
        )
    ]


def _one_run_mode(trials: pd.DataFrame, mix: bool, notes: list[str]) -> pd.DataFrame:
    counts = trials["run_mode"].value_counts()
    present = [mode for mode in RUN_MODES if mode in counts]
    kept = present if mix else present[:1]
    for mode in present:
        if mode not in kept:
            notes.append(f"Left out {counts[mode]} {mode} trials, as there are {kept[0]} ones.")
        elif mode != "real":
            notes.append(f"{counts[mode]} of the trials are {mode} data.")
    return trials if kept == present else trials[trials["run_mode"].isin(kept)]


def _check_names(trials: pd.DataFrame) -> list[str]:
    """Refuse names that a typo or a spreadsheet has spoilt, and note those that it may have."""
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
                place = place_of(trials, int(np.argmax(trials[column] == name)))
                raise InputError(f"{place}: {column} {name!r} {faults[0]}")
            if (twin := by_digits.setdefault(name.lstrip("0"), name)) != name:
                notes.append(
                    f"{column.capitalize()} {name!r} is kept apart from {twin!r}. "
                    "Check that a spreadsheet has not removed the zeros."
                )
    return notes
