"""Find and read the runs in a data folder: each participant's trials and their sidecar.

A sidecar is the JSON file beside a data file, which says how and where it was recorded.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from lookalike.errors import InputError
from lookalike.notebook import summary_html
from lookalike.records import read_json
from lookalike.tables import clean_text

FORMAT_VERSION = 1
PREFIX = "sub-"
EDITED = "It was edited or replaced, perhaps by a spreadsheet. Restore it from a copy."


@dataclass(frozen=True)
class Run:
    """What is on disk of one participant, as `run_participant` returns it.

    For numbers to analyse, give the data folder to `read_trials`.

    Attributes:
        trials: The data file's rows as text, practice included.
        sidecar: The JSON file beside it: the ID, the run mode, the study's hashes and, for each
            of the `visits`, the station and how the visit ended.
    """

    trials: pd.DataFrame
    sidecar: dict[str, Any]

    def __repr__(self) -> str:
        participant, mode = self.sidecar["participant"], self.sidecar["run_mode"]
        mark = "" if mode == "real" else f", marked as {mode} data"
        return f"Participant {participant}: {self.n_done} of {self.n_planned} trials saved{mark}."

    def _repr_html_(self) -> str:
        trials = self.main_trials
        # As in the summary after a run, accuracy is among the answered trials.
        correct = pd.to_numeric(trials["correct"]).where(trials["response"] != "")
        numbers = trials.assign(correct=correct, rt=pd.to_numeric(trials["rt"]))
        categories = numbers.groupby("category", sort=False, as_index=False).agg(
            trials=("rt", "size"), accuracy=("correct", "mean"), median_rt=("rt", "median")
        )
        return summary_html([repr(self)], categories)

    @cached_property
    def main_trials(self) -> pd.DataFrame:
        """The rows of `trials` that are not practice."""
        return self.trials[self.trials["practice"] == "0"]

    @property
    def n_done(self) -> int:
        """How many trials are saved, practice aside."""
        return len(self.main_trials)

    @property
    def n_planned(self) -> int:
        """How many trials the study has, practice aside."""
        return sum(self.sidecar["trials_planned"].values())

    @property
    def finished(self) -> bool:
        """Whether every planned trial is saved."""
        return self.n_done >= self.n_planned


def data_file(out: Path, participant: str) -> Path:
    """The path of a participant's trials in the data folder `out`, if the ID is valid."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", participant):
        raise InputError(
            f"{participant!r} cannot be a participant ID. Use 1 to 40 of the letters A to Z, "
            "digits, - and _, and start with a letter or a digit."
        )
    return out / f"{PREFIX}{participant}.csv"


def is_used(out: Path, participant: str) -> bool:
    """Whether the ID has files in `out`. One that differs only in letter case is refused."""
    wanted = data_file(out, participant).stem
    stems = {path.stem for path in out.glob(f"{PREFIX}*")}
    for stem in stems - {wanted}:
        if stem.casefold() == wanted.casefold():
            raise InputError(
                f"The ID {participant!r} is in use in {out}, as {stem.removeprefix(PREFIX)!r}. "
                "Type that to resume it, or choose another ID."
            )
    return wanted in stems


def read_run(path: Path) -> Run:
    """Read a data file and its sidecar, without a last line that is cut short."""
    sidecar = read_json(path.with_suffix(".json"), FORMAT_VERSION)
    header, rows, _ = read_lines(path)
    if header != sidecar["columns"]:
        raise InputError(f"{path} lacks the header that it was written with. {EDITED}")
    return Run(pd.DataFrame(rows, columns=header, dtype=object), sidecar)


def read_runs(out: Path) -> Iterator[Run | InputError]:
    """Each participant's run in the data folder `out`, or why it cannot be read."""
    files = (path for path in out.glob(f"{PREFIX}*") if path.suffix in (".csv", ".json"))
    if not (paths := sorted({path.with_suffix(".csv") for path in files})):
        raise InputError(f"{out} has no files of experiment.run, such as {PREFIX}001.csv.")
    for path in paths:
        try:
            yield read_run(path)
        except InputError as error:
            yield error


def read_lines(path: Path) -> tuple[list[str], list[list[str]], bytes]:
    """The header, the whole rows, and the bytes of a last line that is cut short."""
    if not path.is_file():
        raise InputError(f"{path} is missing, though its sidecar is there. Put it back.")
    whole, _, tail = path.read_bytes().rpartition(b"\n")
    try:
        header, *rows = list(csv.reader(whole.decode("utf-8-sig").split("\n"))) or [[]]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read. {EDITED}") from error
    # A power cut can leave zeros where the end of the file should be.
    written = tail.rstrip(b"\0")
    last = next(csv.reader([written.decode(errors="replace").strip()]), [])
    # A line that lacks only its end, or the version after its last comma, holds all its data.
    if header and len(last) == len(header):
        rows, tail = [*rows, last], tail[len(written) :]
    # Most cells repeat, and then share one text.
    clean = cache(clean_text)
    rows = [list(map(clean, row)) for row in rows if row]
    if any(len(row) != len(header) for row in rows):
        raise InputError(f"{path} has rows that do not fit its header. {EDITED}")
    return [clean_text(name) for name in header], rows, tail
