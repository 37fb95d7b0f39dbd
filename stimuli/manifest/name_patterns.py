"""Read an image's labels from its file's name, by a pattern such as {category}_{object}."""

import re
from pathlib import Path

from lookalike.errors import InputError
from stimuli.images.names import EXTENSION

LABELS = ("category", "object", "view")
# What a set of images has when its manifest or pattern leaves the label out.
UNSTATED = {"category": "default", "view": "1"}
EXAMPLE_PATTERN = "{category}_{object}_{view}"


def rows_from_names(names: list[str], pattern: str, folder: Path) -> list[dict[str, str]]:
    """Each image's row of a manifest, from `names` that are relative to `folder`."""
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
                "Change the pattern, move the file away, or write a manifest.csv."
            )
        rows.append({"image": name, **row, "role": "mask" if mask else "object"})
    return rows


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
