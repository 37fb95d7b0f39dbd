"""Keys, lists and file names, as other programs write them."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from lookalike.errors import InputError
from lookalike.table_files import column_key
from lookalike.tables import MISSING, Table, keyword

# A hyphen or a full stop may be a response key.
NOTHING = MISSING - {"-", "."} | {"undefined"}
# An item of a Python or JSON list. NumPy 2 prints its numbers as np.float64(0.53).
LIST_ITEM = re.compile(r"""u?'([^']*)'|"([^"]*)"|np\.float\d+\((.*?)\)|([^\s,]+)""")


def key_name(key: str) -> str:
    return "space" if key == " " else keyword(key)


def parse_keys(text: str) -> dict[str, list[str]]:
    """Parse `same=j,different=k`. A key may itself be a comma, and a meaning may come twice."""
    keys: dict[str, list[str]] = {}
    for part in re.split(r",(?=\s*\w+\s*=)", text):
        meaning, _, key = part.partition("=")
        keys.setdefault(keyword(meaning), []).append(key)
    return keys


def key_meanings(keys: Mapping[str, str | int | Iterable[str | int]]) -> dict[str, str]:
    """What each key means: `same`, `different`, or an empty text for no answer."""
    pairs = [
        (key_name(str(key)), meaning)
        for meaning, some in keys.items()
        for key in ([some] if isinstance(some, str | int) else some)
    ]
    if set(keys) - {"none"} != {"same", "different"} or not all(key for key, _ in pairs):
        raise InputError("--keys takes same=KEY,different=KEY, and may add none=KEY.")
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError("--keys gives one key two meanings.")
    return {key: "" if meaning == "none" else meaning for key, meaning in pairs}


def items(cell: str) -> list[str]:
    """The keys or times in a cell, which holds none, one or a list."""
    text, found = cell.strip(), [cell]
    if text.startswith("[") and text.endswith("]"):
        found = ["".join(groups) for groups in LIST_ITEM.findall(text[1:-1])]
    return [name for name in map(key_name, found) if name not in NOTHING]


def list_item(cell: str, position: int) -> str:
    """One item of a JSON list. Other screens' rows hold no list, and give an empty text."""
    try:
        values = json.loads(cell) if cell.startswith("[") else []
    except ValueError:
        return ""
    return str(values[position]) if position < len(values) else ""


def first_answers(
    table: Table, rt_column: str, meanings: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Each trial's first press of a response key, and its time."""
    presses, times = table.convert("response", items), table.convert(rt_column, items)
    listed = ", ".join(repr(key) for key, meaning in meanings.items() if meaning)
    table.refuse(
        [bool(keys) and not any(key in meanings for key in keys) for keys in presses],
        lambda i: (
            f"the response is {presses[i][0]!r}, but the keys are {listed}. Correct --keys, "
            f"or add none={presses[i][0]} to it if that is no answer."
        ),
    )
    table.refuse(
        [
            bool(keys) and len(rts) not in (0, len(keys))
            for keys, rts in zip(presses, times, strict=True)
        ],
        lambda i: f"there are {len(presses[i])} keys, but {len(times[i])} times.",
    )
    responses, first_times = [], []
    for keys, rts in zip(presses, times, strict=True):
        first = next((i for i, key in enumerate(keys) if meanings.get(key)), None)
        responses.append("" if first is None else meanings[keys[first]])
        first_times.append("" if first is None or not rts else rts[first])
    if several := sum(len(keys) > 1 for keys in presses):
        table.notes.append(
            f"{table.source}: took the first of several presses in {several} trials."
        )
    return responses, first_times


def from_file_name(file: Path, pattern: str | None) -> dict[str, str]:
    """The labels that a pattern such as `{participant}_*` finds in a name without its extension."""
    if pattern is None:
        return {}
    extension = re.compile(r"\.(csv|tsv|txt|xls[xm])(\.gz)?$", re.IGNORECASE)
    pieces = re.split(r"(\{\w+\}|\*)", extension.sub("", pattern))
    labels = [column_key(piece[1:-1]) for piece in pieces[1::2] if piece != "*"]
    if not labels or "" in pieces[2:-1:2]:
        raise InputError(
            f"The pattern {pattern!r} needs a label such as {{participant}}, and a separator "
            "such as _ between any two labels or stars."
        )
    expression = "".join(
        re.escape(piece) if position % 2 == 0 else ".*?" if piece == "*" else "(.+?)"
        for position, piece in enumerate(pieces)
    )
    if not (match := re.fullmatch(expression, extension.sub("", file.name), re.IGNORECASE)):
        raise InputError(f"{file}: its name does not fit the pattern {pattern!r}.")
    return dict(zip(labels, match.groups(), strict=True))
