"""The trial table, which real and simulated participants share: the one place that reads it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment.repeats import refuse_repeats
from lookalike.errors import InputError
from lookalike.table_files import WORKBOOKS, NoTableError, column_key
from lookalike.tables import BOOLEANS, MISSING, Table, read_table

REQUIRED = ("participant", "study_image", "test_image", "same_identity", "response", "rt")
ONE_CATEGORY = "default"
# In order of preference: a study that has several keeps only the first, unless asked.
RUN_MODES = ("real", "pilot", "simulated")
SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *WORKBOOKS)

SAME_OR_DIFFERENT = {"same": "same", "different": "different", "diff": "different"}
IDENTITIES = BOOLEANS | {word: side == "same" for word, side in SAME_OR_DIFFERENT.items()}
RESPONSES = SAME_OR_DIFFERENT | dict.fromkeys(MISSING, "")
# A median RT between these could be very slow seconds or impossibly fast milliseconds.
SURELY_SECONDS, SURELY_MILLISECONDS = 20, 100

TrialSource: TypeAlias = str | Path | pd.DataFrame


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
            tables = [Table.from_frame(source)]
            notes += source.attrs.get("notes", [])
            files += source.attrs.get("files", [])
        else:
            tables = _tables_at(Path(source), notes)
            files += [table.source for table in tables]
        for table in tables:
            frames.append(check_trials(table))
            notes += table.notes
    frames = [frame for frame in frames if len(frame)]
    if not frames:
        raise InputError(f"{', '.join(files) or 'The input'}: there are no trials.")
    trials = _one_run_mode(_join(frames), mix_run_modes, notes).reset_index(drop=True)
    _refuse_near_twins(trials)
    refuse_repeats(trials)
    trials.attrs = {"notes": notes, "files": files}
    return trials


def place_of(trials: pd.DataFrame, position: int) -> str:
    """Where a trial of `read_trials` stands in its file, for an error message."""
    return f"{trials['source_file'].iloc[position]}, row {trials['source_row'].iloc[position]}"


def check_trials(table: Table) -> pd.DataFrame:
    """Validate one table and give its columns their types. Notes go to `table.notes`."""
    table.require(*REQUIRED)
    if table.has("practice"):
        meanings = BOOLEANS | dict.fromkeys(MISSING, False)
        practice = table.choices("practice", meanings, "1 or 0").astype(bool)
        if practice.any():
            table.notes.append(f"{table.source}: left out {practice.sum()} practice trials.")
            table = Table(table.source, table.cells[~practice], table.notes)

    columns: dict[str, object] = {"participant": _names(table, "participant")}
    columns["category"] = _names(table, "category") if table.has("category") else ONE_CATEGORY
    columns |= {name: _names(table, name) for name in ("study_image", "test_image")}
    columns["same_identity"] = table.choices("same_identity", IDENTITIES, "1 or 0").astype(int)
    for name in ("viewpoint", "size"):
        if table.has(name) and table.text(name).any():
            columns[name] = table.choices(name, SAME_OR_DIFFERENT, "same or different")
    response = table.choices("response", RESPONSES, "same, different, or empty for none")
    columns |= {"response": response, **_times(table, answered=response != "")}
    if table.has("trial"):
        columns["trial"] = table.text("trial")
    modes = {mode: mode for mode in RUN_MODES} | {"": "real"}
    columns["run_mode"] = (
        table.choices("run_mode", modes, " or ".join(RUN_MODES))
        if table.has("run_mode")
        else "real"
    )
    for position, name in enumerate(map(column_key, table.cells.columns)):
        if name not in ("", "practice", "viewpoint", "size", "deadline", *columns):
            columns[name] = table.cells.iloc[:, position].to_numpy()
    columns.setdefault("source_file", table.source)
    columns.setdefault("source_row", table.cells.index.to_numpy())
    return pd.DataFrame(columns)


def _tables_at(path: Path, notes: list[str]) -> list[Table]:
    if not path.is_dir():
        return [read_table(path, expect=REQUIRED)]
    tables = []
    for file in sorted(path.iterdir()):
        # Names like these are spreadsheets' lock files and half-written files.
        if file.name.startswith((".", "~$")) or not file.name.lower().endswith(SUFFIXES):
            continue
        try:
            table = read_table(file, expect=REQUIRED)
        except NoTableError:
            notes.append(f"{file}: skipped, as it holds no table.")
            continue
        if table.has("response") or table.has("rt"):
            tables.append(table)
        else:
            notes.append(f"{file}: skipped, as it has neither a response nor an rt column.")
    if not tables:
        raise InputError(f"{path}: the folder has no trial table. Subfolders are not searched.")
    return tables


def _names(table: Table, column: str) -> NDArray[np.object_]:
    names = table.text(column)
    table.refuse(names == "", lambda _: f"{column} is empty.")
    return names


def _times(table: Table, answered: NDArray[np.bool_]) -> dict[str, NDArray[np.float64]]:
    """`rt` and `deadline`, in seconds."""
    rt = np.where(answered, table.numbers("rt"), np.nan)
    table.refuse(answered & np.isnan(rt), lambda _: "there is a response, but rt is missing.")
    table.refuse(rt < 0, lambda i: f"rt is negative ({rt[i]:g}).")
    if answered.any() and (median := np.median(rt[answered])) > SURELY_SECONDS:
        if median < SURELY_MILLISECONDS or median > 1000 * SURELY_SECONDS:
            raise InputError(
                f"{table.source}: the median rt is {median:g}, which suits neither seconds "
                "nor milliseconds. Give rt in seconds."
            )
        rt /= 1000
        table.notes.append(f"{table.source}: converted rt from milliseconds to seconds.")
    _refuse_mixed_units(table, rt)
    times = {"rt": rt}
    if table.has("deadline") and not np.isnan(deadline := table.numbers("deadline")).all():
        table.refuse(deadline <= 0, lambda i: f"deadline is {deadline[i]:g}. Leave none empty.")
        times["deadline"] = np.where(deadline >= SURELY_MILLISECONDS, deadline / 1000, deadline)
    return times


def _refuse_mixed_units(table: Table, rt: NDArray[np.float64]) -> None:
    """One person in the other unit would otherwise just fall outside the fitted window."""
    medians = pd.Series(rt).groupby(table.text("participant")).transform("median").to_numpy()
    # Someone who holds a key down has a tiny median, but not in a unit that was just divided.
    tiny = (medians < 0.005) & any("milliseconds" in note for note in table.notes)
    table.refuse(
        (medians > SURELY_MILLISECONDS) | (tiny & (np.round(rt * 1000, 6) % 1 > 0)),
        lambda _: "this participant's rt is not in the others' unit. Give every rt in seconds.",
    )


def _join(frames: list[pd.DataFrame]) -> pd.DataFrame:
    unnamed = [frame for frame in frames if (frame["category"] == ONE_CATEGORY).all()]
    if 0 < len(unnamed) < len(frames):
        raise InputError(
            f"{unnamed[0]['source_file'].iloc[0]}: there is no category column, "
            "but other files have one."
        )
    trials = pd.concat(frames, ignore_index=True)
    for name in {"viewpoint", "size"} & set(trials):
        absent = trials[name].isna()
        mixed = absent & ~absent.groupby(trials["category"]).transform("all")
        if mixed.any():
            raise InputError(
                f"{place_of(trials, int(np.argmax(mixed)))}: there is no {name}, "
                "but other trials of this category have one."
            )
        trials[name] = trials[name].fillna("")
    return trials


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


def _refuse_near_twins(trials: pd.DataFrame) -> None:
    """`P1` and `p1` are more likely a typo than two people, but only the user knows."""
    for column in ("participant", "category"):
        seen: dict[str, str] = {}
        for name in trials[column].unique():
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                raise InputError(
                    f"{place_of(trials, int(np.argmax(trials[column] == name)))}: {column} "
                    f"{name!r} differs from {twin!r} only in letter case. Spell them alike, "
                    "or clearly apart."
                )
