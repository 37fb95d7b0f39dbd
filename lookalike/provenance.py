"""What a result records about how it was made."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path

from lookalike import __version__


def file_hash(path: Path) -> str:
    """SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_hash(value: object) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def versions(*distributions: str) -> dict[str, str]:
    """Versions of lookalike, Python and the named installed distributions."""
    own = {"lookalike": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in distributions}
