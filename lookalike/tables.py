"""Tables of text that know their file and rows, so that every fault can be pointed at."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from lookalike.errors import InputError
from lookalike.files import atomic_path
from lookalike.table_files import column_key, read_grid

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "-", "."})
BOOLEANS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "wahr", "vrai"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux"], False),
}
# Spreadsheets run a cell that starts like this. An apostrophe in front makes it text.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass
class Table:
    """Text cells under their header as written, indexed by row as a spreadsheet counts them."""

    source: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str = "The DataFrame") -> "Table":
        """Put a DataFrame through the same checks as a file. Its first row is row 1."""
        cells = frame.astype(str).astype(object).where(frame.notna(), "")
        cells.index = pd.RangeIndex(1, len(frame) + 1)
        return cls(source, cells.rename(columns=str))

    def has(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.cells.columns)

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.has(name)]:
            found = ", ".join(name for name in self.cells.columns[:60] if name)
            raise InputError(
                f"{self.source}: the header has no column {' or '.join(map(repr, missing))}. "
                f"Its columns are: {found}."
            )

    def refuse(self, wrong: ArrayLike, cause: Callable[[int], str]) -> None:
        """Raise for the first wrong row, if any. `cause` gets that row's position."""
        if len(positions := np.flatnonzero(wrong)):
            others = f" ({len(positions) - 1} more like it.)" if len(positions) > 1 else ""
            row = self.cells.index[positions[0]]
            raise InputError(f"{self.source}, row {row}: {cause(int(positions[0]))}{others}")

    def text(self, column: str | int) -> NDArray[np.object_]:
        """A column, by name or position, without the spaces around its values."""
        codes, values = pd.factorize(self._column(column))
        return np.array([clean_text(value) for value in values], dtype=object)[codes]

    def choices(self, column: str, meanings: Mapping[str, Any], allowed: str) -> NDArray[Any]:
        """Look a column's values up, in lower case. `allowed` describes them in the error."""
        codes, values = pd.factorize(self._column(column))
        keys = [clean_text(value).casefold() for value in values]
        unknown = np.array([key not in meanings for key in keys], dtype=bool)[codes]
        self.refuse(unknown, lambda i: f"{column} is {values[codes[i]]!r}. It must be {allowed}.")
        return np.array([meanings[key] for key in keys], dtype=object)[codes]

    def numbers(self, column: str | int) -> NDArray[np.float64]:
        """A column of numbers, with decimal points or commas. A missing one is NaN."""
        raw = self._column(column)
        name = column if isinstance(column, str) else self.cells.columns[column]
        try:
            numbers = np.where(raw == "", "nan", raw).astype(np.float64)
        except ValueError:
            codes, values = pd.factorize(raw)
            parsed = [_number(value) for value in values]
            self.refuse(
                np.array([number is None for number in parsed])[codes],
                lambda i: f"{name} is {raw[i]!r}, which is not a number.",
            )
            numbers = np.array(parsed, dtype=np.float64)[codes]
        self.refuse(np.isinf(numbers), lambda i: f"{name} is {raw[i]!r}, which is not finite.")
        self._refuse_thousands(name, raw, numbers)
        return numbers

    def _refuse_thousands(self, name: str, raw: NDArray[Any], numbers: NDArray[Any]) -> None:
        """Among values such as 589 and 971, 1,326 may be a thousand times larger than it reads."""
        small, large = numbers < 100, numbers >= 100
        if not small.any() or not large.any():
            return
        suspect = np.zeros(len(raw), dtype=bool)
        suspect[small] = [bool(MAYBE_THOUSANDS.fullmatch(cell.strip())) for cell in raw[small]]
        if np.any((numbers > 0) & (numbers < 1)) or suspect.sum() < small.sum() / 2:
            return
        if not any(MAYBE_THOUSANDS.fullmatch(cell.strip()) for cell in raw[large]):
            self.refuse(
                suspect,
                lambda i: (
                    f"{name} is {raw[i]!r}, beside values such as {raw[large][0]!r}. Its separator "
                    "may mark decimals or thousands. Save the column without thousands separators."
                ),
            )

    def _column(self, column: str | int) -> NDArray[np.object_]:
        if isinstance(column, str):
            self.require(column)
            found = [i for i, c in enumerate(self.cells) if column_key(c) == column_key(column)]
            if len(found) > 1:
                raise InputError(f"{self.source}: the header has {column!r} more than once.")
            column = found[0]
        return self.cells.iloc[:, column].to_numpy(dtype=object)


def read_table(path: str | Path, *, expect: Collection[str] = ()) -> Table:
    """Read a CSV, TSV, gzip or xlsx table as text. `expect` names columns that mark its header."""
    header, cells, notes = read_grid(Path(path), expect)
    header = [clean_text(name) for name in header]
    grid = cells.to_numpy(dtype=object)
    unused = [i for i, name in enumerate(header) if not name and not (grid[:, i] != "").any()]
    dropped = _rows_like(grid, [""] * len(header)) | _rows_like(grid, header)
    kept = np.delete(grid[~dropped], unused, axis=1)
    names = [name for i, name in enumerate(header) if i not in unused]
    return Table(str(path), pd.DataFrame(kept, cells.index[~dropped], names, dtype=object), notes)


def write_table(frame: pd.DataFrame, path: Path, *, float_format: str | None = None) -> None:
    """Write a CSV file atomically, with no cell that a spreadsheet would run as a formula."""
    safe = frame.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        values = safe[name].astype(object)
        safe[name] = values.map({value: as_spreadsheet_text(value) for value in values.unique()})
    with atomic_path(path) as partial:
        safe.rename(columns=as_spreadsheet_text).to_csv(
            partial, index=False, lineterminator="\n", float_format=float_format
        )


def as_spreadsheet_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def clean_text(cell: str) -> str:
    """A cell's text as it was meant: trimmed, composed, and `as_spreadsheet_text` undone."""
    text = unicodedata.normalize("NFC", cell.replace("\ufeff", "").replace("\u200b", "").strip())
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _rows_like(grid: NDArray[np.object_], row: list[str]) -> NDArray[np.bool_]:
    """Which rows repeat `row`. Few survive the first column, so the rest cost little."""
    candidates = np.arange(len(grid))
    for column, wanted in enumerate(row):
        codes, values = pd.factorize(grid[candidates, column])
        same = np.array([clean_text(value) == wanted for value in values], dtype=bool)
        candidates = candidates[same[codes]]
    return np.isin(np.arange(len(grid)), candidates)


def _number(cell: str) -> float | None:
    text = "".join(cell.split()).replace("\N{MINUS SIGN}", "-").replace("'", "")
    if text.casefold() in MISSING:
        return np.nan
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rindex), "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
