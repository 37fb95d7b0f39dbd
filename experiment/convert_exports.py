"""Read other programs' exports into one trial table."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from experiment.convert_cells import from_file_name, key_meanings
from experiment.convert_columns import NoTrialsError, Recipe, map_export
from experiment.converted_file import is_converted
from experiment.quality_rules import answer_problems, answers_of
from experiment.trials import (
    REQUIRED,
    SUFFIXES,
    TrialSource,
    check_trials,
    combine_trials,
    files_in,
)
from lookalike.errors import InputError
from lookalike.files import read_text
from lookalike.table_files import NoTableError, column_key
from lookalike.tables import Table, read_table

UNREAD = {
    ".json": "Save jsPsych's data as CSV.",
    ".psydat": "Give the .csv file that PsychoPy wrote beside it.",
    **dict.fromkeys(
        [".edat", ".edat2", ".edat3", ".emrg", ".emrg2", ".emrg3"],
        "Export it from E-DataAid as tab-delimited text.",
    ),
}


def convert_exports(
    exports: TrialSource | Iterable[TrialSource],
    *,
    columns: Mapping[str, str] | None = None,
    keys: Mapping[str, str | int | Iterable[str | int]] | None = None,
    constants: Mapping[str, Any] | None = None,
    from_name: str | None = None,
    where: Mapping[str, Any] | None = None,
    study_row: Mapping[str, Any] | int | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
) -> pd.DataFrame:
    """Read exports, as files, folders or DataFrames, into a table like that of `read_trials`.

    `columns` maps our names to theirs, and `keys` maps `same`, `different` and optionally `none`
    to a key or several. `constants` gives columns one value, and `from_name`, a pattern such as
    `{participant}_*`, takes them from each file's name. `where` keeps the rows with given values
    in their columns. If the study image has a row of its own, `study_row` gives that row's
    values, or how many rows above the answer it is. `recode` replaces values in our columns.
    """
    recipe = Recipe(
        columns=_by_our_name(columns),
        meanings=key_meanings(keys or {"same": "same", "different": "different"}),
        constants=_as_text(_by_our_name(constants)),
        where=_as_text(where),
        study_row=_as_text(study_row) if isinstance(study_row, Mapping) else study_row,
        recode={name: _as_text(values) for name, values in _by_our_name(recode).items()},
    )
    _check_study_row(recipe)
    frames, notes, files, empty = [], [], [], []
    for source in _sources([exports] if isinstance(exports, TrialSource) else exports):
        is_file = isinstance(source, Path)
        try:
            table = _convert(source, recipe, from_name)
        except (NoTableError, NoTrialsError) as error:
            empty.append(error)
            notes.append(f"{source if is_file else 'A DataFrame'}: skipped, as it holds no trials.")
            continue
        frames.append(check_trials(table))
        notes += table.notes
        files += [table.source] if is_file else []
    if not (frames := [frame for frame in frames if len(frame)]):
        # An empty file says less about what is wrong than one that lists its columns.
        empty.sort(key=lambda error: isinstance(error, NoTableError))
        raise empty[0] if empty else InputError("The exports hold no trials, or only practice.")
    trials = combine_trials(frames, notes, files, mix_run_modes=True)
    trials.attrs["notes"] += _swapped_keys(trials)
    return trials


def _by_our_name(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {column_key(name): value for name, value in (values or {}).items()}


def _as_text(values: Mapping[Any, Any] | None) -> dict[str, str]:
    return {str(name): str(value) for name, value in (values or {}).items()}


def _check_study_row(recipe: Recipe) -> None:
    study, test = map(recipe.columns.get, ("study_image", "test_image"))
    if recipe.study_row is None and (study is None or study != test):
        return
    if not recipe.study_row or not recipe.where:
        raise InputError(
            "Where a trial's two images are on different rows, name both rows, as in "
            "--where task=test --study-row task=study. --study-row 2 is two rows above the test."
        )


def _sources(exports: Iterable[TrialSource]) -> Iterator[Path | pd.DataFrame]:
    for export in exports:
        if isinstance(export, pd.DataFrame):
            yield export
            continue
        path = Path(export)
        if path.suffix.lower() in UNREAD:
            raise InputError(f"{path} is not a table. {UNREAD[path.suffix.lower()]}")
        if not path.is_dir():
            yield path
        elif found := files_in(path, (*SUFFIXES, ".txt")):
            # An earlier result may lie beside the exports.
            yield from (file for file in found if not is_converted(file))
        else:
            raise InputError(f"{path}: the folder has no exports. Subfolders are not searched.")


def _convert(source: Path | pd.DataFrame, recipe: Recipe, from_name: str | None) -> Table:
    if isinstance(source, pd.DataFrame):
        if from_name is not None:
            raise InputError("A DataFrame has no file name. Use constants in place of from_name.")
        # pandas reads a column of whole numbers with gaps as floats, and ID 7 would be 7.0.
        return map_export(Table.from_frame(source.convert_dtypes()), recipe, {})
    if source.suffix.lower() == ".txt" and read_text(source).startswith("*** Header Start ***"):
        raise InputError(f"{source} is E-Prime's raw log. {UNREAD['.edat']}")
    export = read_table(source, expect=[*REQUIRED, *recipe.columns.values()])
    return map_export(export, recipe, from_file_name(source, from_name))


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
