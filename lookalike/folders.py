"""An output folder that one command owns, and that only one run at a time may write."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lookalike.errors import InputError


@contextmanager
def claimed(folder: Path, owner: str, outputs: Iterable[str]) -> Iterator[None]:
    """Lock the folder. Refuse it if it has one of `outputs` that `owner` did not write."""
    mark = folder / f".lookalike-{owner}"
    if not mark.exists() and (taken := [name for name in outputs if (folder / name).exists()]):
        raise InputError(f"{folder / taken[0]} would be overwritten. Choose another --out folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait for it to end.") from error
    with lock:
        mark.touch()
        yield


def set_aside(folder: Path, paths: Iterable[Path]) -> Path:
    """Move those of `paths` that exist into a new subfolder, and return it."""
    names = (folder / f"replaced-{number}" for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    aside.mkdir()
    for path in paths:
        if path.exists():
            path.rename(aside / path.name)
    return aside
