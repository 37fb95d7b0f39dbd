"""The values that an option names: a column, several, an item of a list, or a template."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiment.convert_exports.cells import image_tags, is_filled, list_item
from experiment.trials.labels import label
from lookalike.table_files import column_key
from lookalike.tables import Table

ITEM = re.compile(r"(.+)\[(\d+)\]")
FIELD = re.compile(r"\{([^{}]+)\}")

Texts = NDArray[np.object_]


def find_columns(export: Table, name: str) -> list[int]:
    """Find the columns that a name stands for.

    Args:
        export: The export.
        name: A column's name. `*` stands for any text, and `[0]` after it for an item.

    Returns:
        Their positions, which may be none.
    """
    header = list(export.cells.columns)
    # An export may have both `response` and `Response`.
    if header.count(name) == 1:
        return [header.index(name)]
    pattern = re.compile(".*".join(map(re.escape, column_key(name).split("*"))))
    found = [i for i, theirs in enumerate(header) if pattern.fullmatch(column_key(theirs))]
    if not found and (item := ITEM.fullmatch(name)):
        return find_columns(export, item[1])
    return found


def column_values(export: Table, name: str, rows: NDArray[np.bool_]) -> Texts:
    """Read a column or, if the name fits several, whichever of them each row fills.

    Args:
        export: The export.
        name: As for `find_columns`. An absent column is empty, as programs add each at first use.
        rows: The rows on which two of the columns must not disagree.

    Returns:
        The text of each row of the export.
    """
    header, values = export.cells.columns, np.full(len(export.cells), "", dtype=object)
    item = ITEM.fullmatch(name)
    found = find_columns(export, name)
    for i in found:
        is_item = item and not column_key(header[i]).endswith(f"[{item[2]}]")
        cells = export.convert(
            i, partial(list_item, position=int(item[2])) if item and is_item else str
        )
        if len(found) == 1:
            return cells
        clash = rows & filled(cells) & filled(values) & (cells != values)
        export.refuse(
            clash,
            lambda _: (
                f"the columns that fit {name!r} disagree: {', '.join(header[found])}. "
                "Make the name more exact, or --ignore one."
            ),
        )
        values = np.where(filled(cells), cells, values)
    return values


def template_columns(template: str, labels: Mapping[str, str]) -> list[str]:
    """List the columns that a template needs.

    Args:
        template: A text such as `{target}_green.png`.
        labels: The values that the file's name gives, which need no column.

    Returns:
        The names in its braces.
    """
    return [name for name in FIELD.findall(template) if column_key(name) not in labels]


def fill_template(
    export: Table, template: str, labels: Mapping[str, str], rows: NDArray[np.bool_]
) -> Texts:
    """Build each row's value from a text such as `{target}_green.png`.

    Args:
        export: The export.
        template: The text, with any number of columns' names in braces.
        labels: The values that the file's name gives, which may stand in braces too.
        rows: As for `column_values`.

    Returns:
        The text of each row of the export. It is empty where one of the columns is.
    """
    text = np.full(len(export.cells), "", dtype=object)
    whole = np.ones(len(text), dtype=bool)
    for position, piece in enumerate(FIELD.split(template)):
        if position % 2 == 0:
            text += piece
        elif column_key(piece) in labels:
            text += labels[column_key(piece)]
        else:
            values = _without_point_zero(column_values(export, piece, rows))
            text += values
            whole &= filled(values)
    return np.where(whole, text, "")


def image_names(export: Table, values: Texts, rows: NDArray[np.bool_]) -> Texts:
    """Take images out of their `<img>` tags or, if every cell names a column, out of that column.

    Args:
        export: The export.
        values: The text of each of its rows.
        rows: The rows that may be trials.

    Returns:
        The image of each row of the export.
    """
    names = set(values[rows & filled(values)])
    if names and names <= set(export.cells.columns):
        looked_up = np.full(len(values), "", dtype=object)
        for name in names:
            looked_up = np.where(values == name, column_values(export, name, rows), looked_up)
        export.notes.append(f"{export.source}: read images from the columns that their cells name.")
        values = looked_up
    codes, cells = pd.factorize(values)
    # Several images are left as they are, since an instruction page may show many.
    names_only = [tags[0] if len(tags := image_tags(cell)) == 1 else cell for cell in cells]
    return _without_point_zero(np.array(names_only, dtype=object)[codes])


def refuse_several_images(trials: Table, column: str) -> None:
    """Refuse a cell that still holds tags, which would pass for an image's name.

    Args:
        trials: The trials, under our names.
        column: One of their columns of images.
    """
    trials.refuse(
        trials.convert(column, lambda cell: bool(image_tags(cell))).astype(bool),
        lambda _: f"{column} has several images. Pick one by its position, as in stimulus[0].",
    )


def filled(values: Texts) -> NDArray[np.bool_]:
    """Tell values from the words and blanks that programs write for none.

    Args:
        values: Cells as written.

    Returns:
        Which of them hold a value.
    """
    codes, cells = pd.factorize(values)
    return np.fromiter(map(is_filled, cells), dtype=bool, count=len(cells))[codes]


def _without_point_zero(values: Texts) -> Texts:
    """Whole numbers lose their `.0`, unless others such as `0.5` show that it belongs to them."""
    codes, cells = pd.factorize(values)
    labels = [label(cell) for cell in cells]
    if any(re.fullmatch(r"-?\d+[.,]\d+", text) for text in labels):
        return values
    return np.array(labels, dtype=object)[codes]
