"""The rules for going on in a folder of earlier results, for comparisons and recovery studies."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lookalike.errors import InputError
from lookalike.folders import set_aside

# A larger budget only lets unfinished work go on, so it is no change of settings.
BUDGET = "max_sweeps"


def changed_settings(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The names of the settings under which stored results cannot join those now wanted."""
    return [name for name, value in wanted.items() if name != BUDGET and stored.get(name) != value]


def is_worth_redoing(*, converged: bool, stored_budget: int, budget: int) -> bool:
    """Whether a stored result could turn out better now. Under its own budget it would repeat."""
    return not converged and budget > stored_budget


def make_room(folder: Path, results: Iterable[Path], conflict: str, *, replace_old: bool) -> Path:
    """Move results of other inputs to a subfolder, but only with the user's leave.

    Args:
        folder: The output folder.
        results: The files and folders of the earlier run.
        conflict: How they differ, as the start of a message.
        replace_old: Whether the user has given leave.

    Returns:
        The subfolder.
    """
    if not replace_old:
        raise InputError(
            f"{conflict}. Choose another --out folder, "
            "or add --replace to move the old results into a subfolder."
        )
    return set_aside(folder, results)
