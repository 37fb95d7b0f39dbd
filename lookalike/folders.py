"""An output folder that one command owns, and that only one run at a time may write."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lookalike.errors import InputError

# An empty file that says which command wrote the folder.
OWNER_MARK = ".lookalike-{}"


def check_claim(folder: Path, owner: str, outputs: Iterable[str]) -> None:
    """Refuse a folder in which a command would overwrite what it did not write.

    Args:
        folder: The output folder. Nothing is written to it.
        owner: The command's name.
        outputs: The names of the files and subfolders that the command writes.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    taken = [name for name in outputs if (folder / name).exists()]
    if taken and not (folder / OWNER_MARK.format(owner)).exists():
        raise InputError(f"{folder / taken[0]} would be overwritten. Choose another --out folder.")


@contextmanager
def claimed(folder: Path, owner: str, outputs: Iterable[str]) -> Iterator[None]:
    """Lock a folder that passes `check_claim` with these arguments, and make `owner` its owner."""
    check_claim(folder, owner, outputs)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait for it to end.") from error
    with lock:
        mark = folder / OWNER_MARK.format(owner)
        # A command that stopped here before its report must not come back and replace this one's.
        for other in set(folder.glob(OWNER_MARK.format("*"))) - {mark}:
            other.unlink()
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
