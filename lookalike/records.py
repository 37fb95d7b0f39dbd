"""Our own JSON files, each of which states its format's version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lookalike.errors import InputError
from lookalike.files import read_text, write_text


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read a record whose format is `version` or an earlier one, which the caller migrates."""
    try:
        record = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    if not isinstance(record, dict) or record.get("format_version") not in range(1, version + 1):
        raise InputError(f"{path} is not in a format that this version of lookalike reads.")
    return record


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record whole or not at all. `read_json` needs it to have a `format_version`."""
    write_text(path, json.dumps(record, indent=2, ensure_ascii=False) + "\n")
