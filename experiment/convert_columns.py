"""Map one export's columns onto the trial table's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment import convert_cells as cells
from experiment.convert_rows import matching_rows, refuse_extra_screens, study_rows, trial_rows
from experiment.response_times import RT_COLUMNS
from experiment.trials import FACTORS, IDENTITIES, REQUIRED
from lookalike.errors import InputError
from lookalike.table_files import column_key
from lookalike.tables import BOOLEANS, Table, keyword

OPTIONAL = ("category", *FACTORS, "trial", "deadline", "practice", "run_mode")
ITEM = re.compile(r"(.+)\[(\d+)\]")
# So many trials with one study image show that the rows named for it are masks or crosses.
MAX_OF_ONE_IMAGE = 10


class NoTrialsError(InputError):
    """An export without a single trial, as when someone quits during the instructions."""


@dataclass(frozen=True)
class Recipe:
    """The settings of `convert_exports`, as text and under our own spelling of our columns."""

    columns: Mapping[str, str]
    meanings: Mapping[str, str]
    constants: Mapping[str, str]
    where: Mapping[str, str]
    study_row: Mapping[str, str] | int | None
    recode: Mapping[str, Mapping[str, str]]


def map_export(export: Table, recipe: Recipe, labels: Mapping[str, str]) -> Table:
    """An export's trials under our names. `labels` are the values that its file's name gives."""
    fixed = {**labels, **recipe.constants}
    if twice := set(fixed) & set(recipe.columns):
        raise InputError(f"{twice.pop()} is given both as a column and as a fixed value.")
    # PsychoPy says so in the first row only, which is seldom a trial.
    if export.has("piloting") and any(BOOLEANS.get(keyword(c)) for c in export.text("piloting")):
        fixed.setdefault("run_mode", "pilot")
    sources = _sources(export, recipe, fixed)
    if recipe.study_row is not None and "study_image" in fixed:
        raise InputError("study_image is given both by --study-row and as a fixed value.")
    rt = next(name for name in RT_COLUMNS if column_key(name) in sources)
    selected = matching_rows(export, recipe.where)
    values = {ours: _values(export, theirs)[selected] for ours, theirs in sources.items()}
    if recipe.study_row is not None:
        values["study_image"] = _earlier_images(
            export, sources["study_image"], selected, recipe.study_row
        )
    export = export.only(selected)
    mapped = pd.DataFrame(values, export.cells.index, dtype=object).assign(**fixed)
    table = Table(export.source, mapped, export.notes)
    for name, replacements in recipe.recode.items():
        lookup = {keyword(old): new for old, new in replacements.items()}
        mapped[name] = [lookup.get(keyword(cell), cell) for cell in table.convert(name, str)]
    table = table.only(trial_rows(export, table, recipe.meanings))
    if table.cells.empty:
        raise NoTrialsError(f"{export.source}: no row has both images. Check --column and --where.")
    response, times = cells.first_answers(table, rt, recipe.meanings)
    read = {"response": response, column_key(rt): times}
    read["same_identity"] = list(_identities(table, recipe.meanings))
    table.cells = table.cells.assign(**read).drop(columns="correct_key", errors="ignore")
    refuse_extra_screens(table)
    return table


def _sources(export: Table, recipe: Recipe, fixed: Mapping[str, str]) -> dict[str, str]:
    """The export's column for each of ours. One that has our name serves unless another does."""
    given = {*recipe.columns, *fixed}
    given |= {"same_identity"} if "correct_key" in given else set()
    given |= {"rt"} if given & set(map(column_key, RT_COLUMNS)) else set()
    own = [name for name in (*REQUIRED, *filter(export.has, OPTIONAL)) if name not in given]
    sources = {name: name for name in own} | dict(recipe.columns)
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
        raise (NoTrialsError if _quit_early(export, recipe, sources, absent) else InputError)(
            f"{export.source}: there is no column {wanted}. {remedy}. {export.list_columns()}"
        )
    return sources


def _quit_early(
    export: Table, recipe: Recipe, sources: Collection[str], absent: Collection[str]
) -> bool:
    """Whether columns are absent since no trial began. Programs add each at its first use."""
    if recipe.study_row is None:
        return {"study_image", "test_image", "same_identity"} & set(sources) <= set(absent)
    # The images' column is there all the same, as the instructions use it too.
    answers = {"same_identity", "correct_key"} & set(sources)
    has_tests = all(map(export.has, recipe.where)) and matching_rows(export, recipe.where).any()
    return bool(answers) and answers <= set(absent) and not has_tests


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


def _earlier_images(
    export: Table, column: str, tests: NDArray[np.bool_], study_row: Mapping[str, str] | int
) -> NDArray[np.object_]:
    images = _values(export, column)[study_rows(export, tests, study_row)]
    export.only(tests).refuse(images == "", lambda _: f"its study row has no {column!r}.")
    if len(images) >= MAX_OF_ONE_IMAGE and len(set(images)) == 1:
        raise InputError(
            f"{export.source}: every study image would be {images[0]!r}. Check --study-row."
        )
    return images


def _identities(table: Table, meanings: Mapping[str, str]) -> NDArray[np.object_]:
    """`same_identity` as it stands or, as Builder experiments have it, from the right key."""
    name = "correct_key" if table.has("correct_key") else "same_identity"
    values = set(table.convert(name, keyword))
    if name == "same_identity" and values <= set(IDENTITIES):
        # In a file of a few trials, the right key may be F throughout, which also spells false.
        keys = {key for key, meaning in meanings.items() if meaning}
        clashes = [v for v in values & keys if IDENTITIES[v] != (meanings[v] == "same")]
        if clashes and values <= keys and not keys <= set(IDENTITIES):
            raise InputError(
                f"{table.source}: same_identity is {clashes[0]!r}, which could be the right key "
                "or a truth value. If it is a key, give that column as correct_key. Otherwise "
                "--recode it to same or different."
            )
        return table.text(name)
    if name == "same_identity" and not values <= set(meanings):
        return table.text(name)
    return table.choices(name, meanings, "one of the keys")
