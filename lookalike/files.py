"""Reading text, and writing files so that a crash leaves the old one or the new one."""

import codecs
import gzip
import hashlib
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import charset_normalizer

from lookalike.errors import InputError

# A text is held in memory whole, so the limit keeps a wrong file or a gzip bomb from filling it.
MAX_BYTES, PIECE_BYTES = 2**30, 2**22
# In order of preference. Almost any bytes are valid in the last, and few by chance in the others.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """Return a text file's content, unpacked if its name ends in .gz."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    too_large = InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB of text.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # In pieces, because one read would first reserve the whole limit.
            pieces = iter(lambda: file.read(PIECE_BYTES), b"")
            raw = b"".join(islice(pieces, MAX_BYTES // PIECE_BYTES + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error
    if len(raw) > MAX_BYTES:
        raise too_large
    # How plausible a reading looks is no guide in a table, so every valid one is let through.
    readings = charset_normalizer.from_bytes(
        _without_cut_letter(raw),
        cp_isolation=ENCODINGS,
        threshold=float("inf"),
        preemptive_behaviour=False,
    )
    if not readings:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding)))


def _without_cut_letter(raw: bytes) -> bytes:
    """Half a letter at the end of UTF-8 would make all the others read as Windows-1252."""
    written = raw.rstrip(b"\0")
    if not written[-1:].isascii():
        with suppress(UnicodeDecodeError):
            text, length = codecs.utf_8_decode(written)
            # After plain ASCII, the same bytes may be a whole letter of Windows-1252.
            return raw if text.isascii() else written[:length]
    return raw


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # A failed write names no file, or the temporary one.
        if error.errno and str(error.filename or partial) == str(partial):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole or not at all. It suits libraries that cope badly with a failed write.

    Args:
        path: The file, whose folder is made if need be.
        content: All that it is to hold.
    """
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a file in UTF-8, whole or not at all."""
    write_bytes(path, text.encode())


def safe_name(text: str) -> str:
    """A file name for a user's text that is valid everywhere and differs when the text does.

    Capitals count as unsafe, because Windows and macOS would take `A` and `a` for one file.
    """
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_+-]{0,59}", text) and "--" not in text
    # Windows keeps these names for devices.
    if plain and not re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", text):
        return text
    readable = re.sub(r"[^\w+]+", "_", text).strip("_")[:40]
    return f"{readable or 'x'}--{hashlib.sha256(text.encode()).hexdigest()[:6]}"
