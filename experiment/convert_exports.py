"""Map other programs' columns onto the trial table's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment import convert_cells as cells
from experiment.convert_rows import refuse_extra_screens, select_rows, trial_rows
from experiment.quality_rules import answer_problems, answers_of
from experiment.response_times import RT_COLUMNS
from experiment.trials import (
    FACTORS,
    FORMAT_VERSION,
    IDENTITIES,
    REQUIRED,
    SUFFIXES,
    check_trials,
    combine_trials,
    files_in,
)
from lookalike.errors import InputError
from lookalike.files import read_text
from lookalike.table_files import NoTableError, column_key
from lookalike.tables import BOOLEANS, Table, keyword, read_table, write_table

OPTIONAL = ("category", *FACTORS, "trial", "deadline", "practice", "run_mode")
PLACES = {"source_file": "export_file", "source_row": "export_row"}
UNREAD = {
    ".json": "Save jsPsych's data as CSV.",
    ".psydat": "Give the .csv file that PsychoPy wrote beside it.",
    **dict.fromkeys(
        [".edat", ".edat2", ".edat3", ".emrg", ".emrg2", ".emrg3"],
        "Export it from E-DataAid as tab-delimited text.",
    ),
}
ITEM = re.compile(r"(.+)\[(\d+)\]")


class _NoTrialsError(InputError):
    """An export without a single trial, as when someone quits during the instructions."""


@dataclass(frozen=True)
class _Recipe:
    columns: Mapping[str, str]
    meanings: Mapping[str, str]
    constants: Mapping[str, str]
    from_name: str | None
    where: Mapping[str, str]
    recode: Mapping[str, Mapping[str, str]]


def convert_exports(
    exports: str | Path | Iterable[str | Path],
    *,
    columns: Mapping[str, str],
    keys: Mapping[str, str | Iterable[str]],
    constants: Mapping[str, str] | None = None,
    from_name: str | None = None,
    where: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[str, str]] | None = None,
) -> pd.DataFrame:
    """Read exports, or folders of them, into a table like that of `read_trials`.

    `columns` maps our names to theirs, and `keys` maps `same`, `different` and optionally `none`
    to a key or several. `constants` gives columns one value, and `from_name`, a pattern such as
    `{participant}_*`, takes them from each file's name. `where` keeps the rows with given values
    in their columns. `recode` replaces values in ours.
    """
    recipe = _Recipe(
        _by_our_name(columns),
        cells.key_meanings(keys),
        _by_our_name(constants or {}),
        from_name,
        where or {},
        {column_key(name): values for name, values in (recode or {}).items()},
    )
    frames, notes, files, empty = [], [], [], []
    for file in _files([exports] if isinstance(exports, str | Path) else exports):
        try:
            table = _convert(file, recipe)
        except (NoTableError, _NoTrialsError) as error:
            empty.append(error)
            notes.append(f"{file}: skipped, as it holds no trials.")
            continue
        frames.append(check_trials(table))
        notes += table.notes
        files.append(str(file))
    if not (frames := [frame for frame in frames if len(frame)]):
        # An empty file says less about what is wrong than one that lists its columns.
        empty.sort(key=lambda error: isinstance(error, NoTableError))
        raise empty[0] if empty else InputError("The exports hold no trials, or only practice.")
    trials = combine_trials(frames, notes, files, mix_run_modes=True)
    trials.attrs["notes"] += _swapped_keys(trials)
    return trials


def parse_keys(text: str) -> dict[str, list[str]]:
    """Parse `same=j,different=k`. A key may itself be a comma, and a meaning may come twice."""
    keys: dict[str, list[str]] = {}
    for part in re.split(r",(?=\s*\w+\s*=)", text):
        meaning, _, key = part.partition("=")
        keys.setdefault(keyword(meaning), []).append(key)
    return keys


def save_converted(trials: pd.DataFrame, path: Path) -> None:
    # Data get shared, and a full path would give away the user's account name.
    names = trials["source_file"].map({f: Path(f).name for f in trials["source_file"].unique()})
    stored = trials.assign(source_file=names, format_version=FORMAT_VERSION).rename(columns=PLACES)
    write_table(stored, path, float_format="%.10g")


def is_converted(path: Path) -> bool:
    """Whether `save_converted` wrote this file, which can then be replaced without loss."""
    with path.open("rb") as file:
        header = file.readline(2**16).rstrip()
    return header.endswith(",".join([*PLACES.values(), "format_version"]).encode())


def _by_our_name(values: Mapping[str, str]) -> dict[str, str]:
    return {column_key(name): value for name, value in values.items()}


def _files(exports: Iterable[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, exports):
        if path.suffix.lower() in UNREAD:
            raise InputError(f"{path} is not a table. {UNREAD[path.suffix.lower()]}")
        found = files_in(path, (*SUFFIXES, ".txt")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: the folder has no exports. Subfolders are not searched.")
        files += [file for file in found if not (file.is_file() and is_converted(file))]
    return files


def _convert(file: Path, recipe: _Recipe) -> Table:
    if file.suffix.lower() == ".txt" and read_text(file).startswith("*** Header Start ***"):
        raise InputError(f"{file} is E-Prime's raw log. {UNREAD['.edat']}")
    export = read_table(file, expect=[*REQUIRED, *recipe.columns.values()])
    fixed = {**cells.from_file_name(file, recipe.from_name), **recipe.constants}
    if twice := set(fixed) & set(recipe.columns):
        raise InputError(f"{twice.pop()} is given both as a column and as a fixed value.")
    # PsychoPy says so in the first row only, which is seldom a trial.
    if export.has("piloting") and any(BOOLEANS.get(keyword(c)) for c in export.text("piloting")):
        fixed.setdefault("run_mode", "pilot")
    sources = _sources(export, recipe.columns, fixed)
    rt = next(name for name in RT_COLUMNS if column_key(name) in sources)
    export = select_rows(export, recipe.where)

    values = {ours: _values(export, theirs) for ours, theirs in sources.items()}
    mapped = pd.DataFrame(values, export.cells.index, dtype=object).assign(**fixed)
    table = Table(export.source, mapped, export.notes)
    for name, replacements in recipe.recode.items():
        lookup = {keyword(old): new for old, new in replacements.items()}
        mapped[name] = [lookup.get(keyword(cell), cell) for cell in table.convert(name, str)]
    table = table.only(trial_rows(export, table, recipe.meanings))
    if table.cells.empty:
        raise _NoTrialsError(f"{file}: no row has both images. Check --column and --where.")
    response, times = cells.first_answers(table, rt, recipe.meanings)
    table.cells = table.cells.assign(**{"response": response, column_key(rt): times})
    table.cells = table.cells.assign(same_identity=_identities(table, recipe.meanings))
    table.cells = table.cells.drop(columns="correct_key", errors="ignore")
    refuse_extra_screens(table)
    return table


def _sources(export: Table, columns: Mapping[str, str], fixed: Mapping[str, str]) -> dict[str, str]:
    """The export's column for each of ours. One that has our name serves unless another does."""
    given = {*columns, *fixed}
    given |= {"same_identity"} if "correct_key" in given else set()
    given |= {"rt"} if given & set(map(column_key, RT_COLUMNS)) else set()
    own = [name for name in (*REQUIRED, *filter(export.has, OPTIONAL)) if name not in given]
    sources = {name: name for name in own} | dict(columns)
    absent = {ours: theirs for ours, theirs in sources.items() if not _find(export, theirs)}
    # Pavlovia makes the column of times at the first press, so it lacks one if none came.
    if list(absent) == ["rt"] and not any(map(cells.items, _values(export, sources["response"]))):
        return sources | {"rt": sources["response"]}
    if absent:
        wanted = ", ".join(
            repr(theirs) if theirs == ours else f"{theirs!r} (for {ours})"
            for ours, theirs in absent.items()
        )
        remedy = "Name each with --column OURS=THEIRS"
        if "participant" in absent:
            remedy += (
                ', or take the participant from the file name with --from-name "{participant}"'
            )
        began = not {"study_image", "test_image", "same_identity"} & set(sources) <= set(absent)
        raise (InputError if began else _NoTrialsError)(
            f"{export.source}: there is no column {wanted}. {remedy}. {export.list_columns()}"
        )
    return sources


def _find(export: Table, name: str) -> tuple[str | int, int | None] | None:
    """A column and, for a name such as `stimulus[0]`, the position in its cells' lists."""
    header = list(export.cells.columns)
    if export.has(name):
        # An export may have both `response` and `Response`.
        return (header.index(name) if header.count(name) == 1 else name), None
    if (item := ITEM.fullmatch(name)) and export.has(item[1]):
        return item[1], int(item[2])
    return None


def _values(export: Table, name: str) -> NDArray[np.object_]:
    column, item = _find(export, name) or (name, None)
    if item is None:
        return export.convert(column, str)
    return export.convert(column, lambda cell: cells.list_item(cell, item))


def _identities(table: Table, meanings: Mapping[str, str]) -> NDArray[np.object_]:
    """`same_identity` as it stands or, as Builder experiments have it, from the right key."""
    name = "correct_key" if table.has("correct_key") else "same_identity"
    values = set(table.convert(name, keyword))
    if name == "same_identity" and (values <= set(IDENTITIES) or not values <= set(meanings)):
        return table.text(name)
    return table.choices(name, meanings, "one of the keys")


def _swapped_keys(trials: pd.DataFrame) -> list[str]:
    """Labs often give half of the participants the keys the other way round."""
    answers = answers_of(trials)
    swapped = [
        repr(participant)
        for participant, rows in trials.groupby("participant", sort=False).indices.items()
        if "swapped keys" in answer_problems(answers[rows], is_block=False)
    ]
    advice = "If they had the keys the other way round, convert their files with other --keys."
    return [f"CHECK: {', '.join(swapped)} did worse than chance. {advice}"] if swapped else []
