"""Find the grid of cells in a file, however a spreadsheet or another program saved it."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from lookalike.errors import InputError
from lookalike.files import MAX_BYTES, read_text

SEPARATORS = "\t;|,"
WORKBOOKS = (".xlsx", ".xlsm")
HEADER_WITHIN = 50

Rows = list[list[str]]


class NoTableError(InputError):
    """The file is empty, or has no row that could be a header."""


def column_key(name: object) -> str:
    """The spelling by which columns are matched: ` Study Image` is `study_image`."""
    text = unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "")
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


def read_grid(path: Path, expect: Collection[str]) -> tuple[list[str], pd.DataFrame, list[str]]:
    """Return the header, the text cells under it indexed by their row in the file, and notes."""
    if path.suffix.lower() in WORKBOOKS and path.is_file():
        return *_read_workbook(path, expect), []
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x00\x1a")
    if "\x00" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV or .xlsx.")
    try:
        return _read_separated(path, text, expect)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path}: a quotation mark may be unclosed ({error}).") from error


def _read_separated(
    path: Path, text: str, expect: Collection[str]
) -> tuple[list[str], pd.DataFrame, list[str]]:
    top = text.split("\n", 4 * HEADER_WITHIN)[: 4 * HEADER_WITHIN]
    samples = {mark: list(islice(_rows(top, mark), HEADER_WITHIN)) for mark in SEPARATORS}
    if not any(_regularity(rows) for rows in samples.values()):
        samples = {" ": list(islice(_rows(top, " "), HEADER_WITHIN))}
    separator = max(
        samples, key=lambda mark: (_best_match(samples[mark], expect), _regularity(samples[mark]))
    )
    sample = samples[separator]
    start = _header_position(path, sample, expect)
    header = sample[start]
    # One column to spare shows a row that is too long, which pandas would otherwise shift.
    width = max(map(len, sample)) + 1
    padding = separator.join(['""'] * width) + "\n"
    try:
        cells = pd.read_csv(
            io.BytesIO((padding + text).encode()),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).iloc[start + 2 :]
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+), saw", str(error)):
            raise _too_long(path, int(line[1]) - 1) from error
        raise
    notes = []
    ending = text[-(2**20) :].rsplit("\n", 2)[-2:]
    if len(cells) > 1 and ending[-1].strip():
        before, last = (len(next(_rows([line], separator), [])) for line in ending)
        if last < min(before, len(header)):
            notes.append(f"{path}: row {cells.index[-1]} is cut short, and was left out.")
            cells = cells.iloc[:-1]
    return *_align(path, header, cells), notes


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _regularity(rows: Rows) -> int:
    """How many rows share one width: under the wrong separator, few do."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _matches(row: list[str], expect: Collection[str]) -> int:
    return len({column_key(cell) for cell in row} & {column_key(name) for name in expect})


def _best_match(rows: Rows, expect: Collection[str]) -> int:
    return max((_matches(row, expect) for row in rows), default=0) if expect else 0


def _header_position(path: Path, rows: Rows, expect: Collection[str]) -> int:
    """The first row with the most expected names or, failing that, the first full row."""
    best = _best_match(rows, expect)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for position, row in enumerate(rows):
        if best > 1 and _matches(row, expect) == best:
            return position
        # A square table's corner may be empty.
        if best <= 1 and filled[position] >= max(2, max(filled) - 1):
            return position
    raise NoTableError(f"{path} holds no table: no header in its first {HEADER_WITHIN} rows.")


def _align(path: Path, header: list[str], cells: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """Give each column a name. R leaves the column of row names out of the header."""
    overflow = cells.iloc[:, len(header) :].to_numpy() != ""
    if overflow.any():
        first_column = cells.iloc[:, 0]
        named_rows = first_column[first_column != ""]
        if overflow[:, 1:].any() or not named_rows.is_unique or overflow[:, 0].mean() < 0.5:
            raise _too_long(path, cells.index[overflow.any(axis=1)][0])
        header = ["", *header]
    return header, cells.iloc[:, : len(header)]


def _too_long(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row}: more cells than the header has columns. "
        "A value that holds the separator, such as a decimal comma, needs quotation marks."
    )


def _read_workbook(path: Path, expect: Collection[str]) -> tuple[list[str], pd.DataFrame]:
    from python_calamine import CalamineError

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_BYTES // 2**20} MB.")
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    tops = {name: s.head(HEADER_WITHIN).to_numpy().tolist() for name, s in sheets.items()}
    scores = {name: (_best_match(top, expect), _regularity(top) > 1) for name, top in tops.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    start = _header_position(path, tops[best[0]], expect)
    if len(best) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, best))} each hold a table. "
            "Save the ones you want as files of their own."
        )
    cells = sheets[best[0]].astype(object)
    cells.index += 1
    return tops[best[0]][start], cells.iloc[start + 1 :]
