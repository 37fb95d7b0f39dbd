"""The manifest, which says what each image shows: the one place that reads and writes it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from lookalike.errors import InputError
from lookalike.table_files import column_key
from lookalike.tables import Table, read_table, write_table
from stimuli.images import find_images
from stimuli.names import EXTENSION, UnmatchedError, match_names

MANIFEST = "manifest.csv"
FORMAT_VERSION = 1
LABELS = ("category", "object", "view")
COLUMNS = ("image", *LABELS, "role")
# What a set of images has when its manifest or pattern leaves the label out.
UNSTATED = {"category": "default", "view": "1"}
ROLES = {"object": "object", "": "object", "mask": "mask"}
EXAMPLE_PATTERN = "{category}_{object}_{view}"


def read_manifest(folder_or_file: str | Path, *, pattern: str | None = None) -> pd.DataFrame:
    """One row per image: `image`, `category`, `object`, `view`, `role`, any others, and `path`.

    Give a manifest, a folder that has a `manifest.csv`, or a folder and a `pattern` such as
    `{category}_{object}_{view}`. An object is known by its category and `object` together.
    A mask has the `role` "mask", and an empty `object` and `view`.
    """
    location = Path(folder_or_file)
    if pattern is not None:
        files = find_images(location)
        manifest = _from_names(list(files), pattern, location)
        return manifest.assign(path=list(files.values()))
    if location.is_dir():
        location /= MANIFEST
        if not location.is_file():
            raise InputError(
                f"{location.parent} has no {MANIFEST}. Write one with the columns image, category, "
                f'object and view, or give a file-name pattern such as "{EXAMPLE_PATTERN}".'
            )
    return check_manifest(read_table(location, expect=COLUMNS), location.parent)


def write_manifest(manifest: pd.DataFrame, path: Path) -> None:
    stored = manifest.drop(columns="path", errors="ignore")
    write_table(stored.assign(format_version=FORMAT_VERSION), path, float_format="%.6g")


def check_manifest(table: Table, folder: Path | None = None) -> pd.DataFrame:
    """Validate a manifest's text. Given its folder, also find each image's `path`."""
    table.require("image", "object")
    if table.cells.empty:
        raise InputError(f"{table.source}: there are no rows under the header.")
    if table.has("format_version"):
        table.refuse(
            table.numbers("format_version") > FORMAT_VERSION,
            lambda _: "this manifest is from a later version of lookalike. Please upgrade.",
        )
    role = table.choices("role", ROLES, "object or mask") if table.has("role") else "object"
    labels = {name: table.text(name) if table.has(name) else UNSTATED[name] for name in LABELS}
    images = [name.replace("\\", "/").removeprefix("./") for name in table.text("image")]
    manifest = pd.DataFrame({"image": images, **labels, "role": role})
    mask = manifest["role"] == "mask"
    manifest.loc[mask, ["object", "view"]] = ""
    empty = manifest[["image", *LABELS]].eq("")
    empty.loc[mask, ["object", "view"]] = False
    table.refuse(empty.any(axis=1), lambda i: f"{empty.iloc[i].idxmax()} is empty.")
    for position, name in enumerate(table.cells.columns):
        if column_key(name) not in ("", "path", "format_version", *COLUMNS):
            manifest[name] = table.text(position)
    if folder is not None:
        manifest["image"], manifest["path"] = _locate(table, images, folder)
    table.refuse(_clashes(manifest), lambda i: _describe_clash(manifest, i))
    return manifest


def _clashes(manifest: pd.DataFrame) -> pd.Series:
    """One image listed twice, or two images in one place. Categories may share a mask."""
    objects = manifest["image"].isin(manifest.loc[manifest["role"] == "object", "image"])
    return manifest.duplicated(list(LABELS)) | (manifest.duplicated("image") & objects)


def _describe_clash(manifest: pd.DataFrame, position: int) -> str:
    row = manifest.iloc[position]
    first = manifest[(manifest[list(LABELS)] == row[list(LABELS)]).all(axis=1)].iloc[0]
    if first["image"] == row["image"]:
        return f"image {row['image']!r} is listed twice."
    what = "the mask" if row["role"] == "mask" else "view {view!r} of object {object!r}"
    return (
        f"{first['image']!r} and {row['image']!r} are both {what.format_map(row)} "
        f"in category {row['category']!r}. Keep one, or label them apart."
    )


def _locate(table: Table, names: list[str], folder: Path) -> tuple[list[str], list[Path]]:
    """Each image's full name and path: the listed name may lack its folder or extension."""
    files = {name: folder / name for name in names if (folder / name).is_file()}
    if set(files) != set(names):
        files |= find_images(folder)
    known = list(files)
    try:
        full = [known[i] for i in match_names(names, known, f"the folder {folder}")]
    except UnmatchedError as error:
        row = table.cells.index[error.position]
        raise InputError(f"{table.source}, row {row}: {error}") from error
    return full, [files[name] for name in full]


def _from_names(names: list[str], pattern: str, folder: Path) -> pd.DataFrame:
    expression = _compile(pattern)
    stems = [EXTENSION.sub("", name) for name in names]
    matches = [expression.fullmatch(stem) for stem in stems]
    masks = [bool(re.search(r"(?i)(?<![a-z])masks?(?![a-z])", stem)) for stem in stems]
    # Where the word is a category, such as masks/07_front.png, the image is an object.
    masks = [m and not _is_object(match) for m, match in zip(masks, matches, strict=True)]
    labels = [UNSTATED | match.groupdict() if match else {} for match in matches]
    categories = {
        row["category"] for row, mask in zip(labels, masks, strict=True) if row and not mask
    }
    rows = []
    for name, stem, row, mask in zip(names, stems, labels, masks, strict=True):
        if mask:
            row = {"category": _category_of_mask(stem, categories), "object": "", "view": ""}
        if not row.get("category"):
            raise InputError(
                f"{folder}: {name!r} does not fit the pattern {pattern!r}"
                f"{', and names no single category as a mask must' if mask else ''}. "
                f"Change the pattern, move the file away, or write a {MANIFEST}."
            )
        rows.append({"image": name, **row, "role": "mask" if mask else "object"})
    manifest = pd.DataFrame(rows, columns=list(COLUMNS))
    if (clashes := _clashes(manifest)).any():
        raise InputError(f"{folder}: {_describe_clash(manifest, int(np.argmax(clashes)))}")
    return manifest


def _is_object(match: re.Match[str] | None) -> bool:
    if match is None:
        return False
    labels = match.groupdict()
    return all(labels.get(name, "").casefold() != "mask" for name in ("object", "view")) and (
        labels.get("category", "").casefold() not in ("mask", "masks") or "view" in labels
    )


def _category_of_mask(stem: str, categories: set[str]) -> str:
    named = [c for c in categories if re.search(rf"(?<![^\W_]){re.escape(c)}(?![^\W_])", stem)]
    found = named or list(categories)
    return found[0] if len(found) == 1 else ""


def _compile(pattern: str) -> re.Pattern[str]:
    """A label stops at the pattern's separators, so that no name can be split in two ways."""
    pieces = re.split(r"(\{\w*\}|\*)", EXTENSION.sub("", pattern.replace("\\", "/")))
    fields = [piece[1:-1] for piece in pieces[1::2] if piece != "*"]
    if "object" not in fields or not set(fields) <= set(LABELS) or len(set(fields)) < len(fields):
        raise InputError(
            f"The pattern {pattern!r} must hold {{object}}, and may hold {{category}} and "
            f'{{view}}, once each. An example is "{EXAMPLE_PATTERN}".'
        )
    if "" in pieces[2:-1:2]:
        raise InputError(f"The pattern {pattern!r} needs a separator, such as _, between labels.")
    expression = "(?:.*/)?"
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            expression += re.escape(piece)
        elif piece == "*":
            expression += "[^/]*"
        else:
            after = pieces[position + 1] if position + 2 < len(pieces) else ""
            before = pieces[position - 1] if position > 1 else ""
            stops = "".join(f"(?!{re.escape(text)})" for text in (before, after) if text)
            expression += f"(?P<{piece[1:-1]}>(?:{stops}[^/])+)"
    return re.compile(expression, re.IGNORECASE)
