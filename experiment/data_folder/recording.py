"""Write a participant's files: trials appended and synced one by one, and a JSON sidecar."""

import csv
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock

from experiment.data_folder.columns import CLOSING, IN_SECONDS, MEASURED, OPENING
from experiment.data_folder.plan import Plan
from experiment.data_folder.runs import (
    EDITED,
    FORMAT_VERSION,
    Run,
    data_file,
    is_used,
    read_lines,
    read_run,
)
from lookalike.errors import InputError
from lookalike.records import write_json
from lookalike.tables import as_spreadsheet_text, spreadsheet_encoding

# Given back when the disk fills up, to make room for the last trial and the sidecar.
RESERVE_BYTES = 2**19
# What a sidecar says while the run goes on, and so also after a crash or a power cut.
NO_ENDING = "running or crashed"


class NotSavedError(InputError):
    """The data folder cannot take another trial."""


class Recorder:
    """Adds one visit to a participant's files. It only ever appends to the finished trials.

    A visit is one sitting: the first, or one that resumes the run.

    Args:
        out: The data folder.
        participant: The ID.
        plan: The study.
        run_mode: real, pilot or simulated. A run must be resumed in the mode that it began in.
        resume: Whether the ID must have an unfinished run, or else must be new.
    """

    def __init__(
        self, out: Path, participant: str, plan: Plan, run_mode: str, *, resume: bool
    ) -> None:
        self.path = data_file(out, participant)
        self.reserve = out / f".{self.path.stem}.reserve"
        self.trials = plan.trials_of(participant)
        main = plan.trials[plan.trials["practice"] == "0"]
        self.new_sidecar = {
            "format_version": FORMAT_VERSION,
            "participant": participant,
            "run_mode": run_mode,
            "match": plan.study.match,
            "study_hash": plan.record["hash"],
            "list_hash": plan.record["list_hash"],
            "trials_planned": main.groupby("category", sort=False).size().to_dict(),
            "columns": [*OPENING, *plan.trials, *MEASURED, *CLOSING],
        }
        self.resume = resume
        self._read()

    @contextmanager
    def visit(self, facts: Mapping[str, Any]) -> Iterator[None]:
        """Open the files for one visit, and record how it ended. Set `ending` to say how.

        Args:
            facts: What else the sidecar is to say of the visit, such as its station.
        """
        with self._lock():
            # Again, as another window may have used the ID since it was checked.
            self._read()
            self.ending = "error"
            self.this_visit = {"started": _now(), "ended": None, "ending": NO_ENDING, **facts}
            try:
                self.reserve.write_bytes(os.urandom(RESERVE_BYTES))
                self._open()
            except OSError:
                self.reserve.unlink(missing_ok=True)
                raise
            try:
                yield
            finally:
                # If the folder has gone, the error that said so is the one to report.
                with suppress(OSError):
                    self.reserve.unlink(missing_ok=True)
                    ending = "completed" if self.n_done == len(self.trials) else self.ending
                    self.this_visit.update(ended=_now(), ending=ending, rows_saved=self.n_done)
                    self._write_sidecar()

    def save(self, row: Mapping[str, object]) -> None:
        """Return once the trial is on the disk. If the disk is full, save it and then raise."""
        known = {**self.sidecar, **row, "visit": len(self.sidecar["visits"])}
        line = _line([_cell(name, known[name]) for name in self.sidecar["columns"]])
        try:
            self._append(line)
        except OSError as error:
            self.ending = "could not save"
            raise NotSavedError(
                f"Cannot write to {self.path}: {error.strerror}. {self._rescue(line)} Free some "
                "space, or close the program that has the file open. Then run again with --resume."
            ) from error
        self.n_done += 1

    def _rescue(self, line: str) -> str:
        with suppress(OSError):
            self.reserve.unlink()
            self._append(line)
            self.n_done += 1
            return "Every finished trial is saved."
        with suppress(OSError):
            # This takes away any part of the line that did fit.
            self._append("")
        with suppress(OSError):
            self.sidecar["unsaved"] = {"after_rows": self.n_done, "line": line}
            self._write_sidecar()
            return "The last trial is kept in the sidecar, and --resume will add it."
        return f"The last trial could not be saved, and will be shown again. It was:\n{line}"

    def _read(self) -> None:
        """Find where the run stands, and refuse if it cannot go on from there."""
        participant = self.new_sidecar["participant"]
        used = is_used(self.path.parent, participant)
        if used and not self.resume:
            raise InputError(
                f"The ID {participant!r} is in use in {self.path.parent}. Choose another, or add "
                "--resume if this is the same person and the run is unfinished."
            )
        if self.resume and not used:
            raise InputError(f"{self.path.parent} has no run of {participant!r} to resume.")
        self.sidecar: dict[str, Any] = {**self.new_sidecar, "visits": []}
        self.n_done, self.tail = 0, b""
        if not used:
            return
        _, rows, self.tail = read_lines(self.path)
        # A crash at the very start leaves no sidecar, and no trials either.
        if rows or self.path.with_suffix(".json").exists():
            run = read_run(self.path)
            self.sidecar, self.n_done = run.sidecar, len(rows)
            self._check_resumable(run)

    def _check_resumable(self, run: Run) -> None:
        participant, mode = self.new_sidecar["participant"], run.sidecar["run_mode"]
        if run.finished:
            raise InputError(f"Participant {participant!r} has finished. Choose another ID.")
        if mode != self.new_sidecar["run_mode"]:
            how = {"real": "without --pilot or --simulate", "pilot": "with --pilot"}
            raise InputError(
                f"This was a {mode} run. Resume it {how.get(mode, 'with --simulate')}."
            )
        if run.sidecar["study_hash"] != self.new_sidecar["study_hash"]:
            raise InputError(f"{self.path} belongs to another study than this folder's.")
        keys = ["practice", "trial", "study_image", "test_image"]
        expected = [[participant, *(trial[key] for key in keys)] for trial in self.trials]
        found = run.trials[["participant", *keys]].to_numpy().tolist()
        once_saved = max(visit.get("rows_saved", 0) for visit in run.sidecar["visits"])
        if found != expected[: len(found)] or len(found) < once_saved:
            raise InputError(f"{self.path} does not hold the trials that were saved. {EDITED}")

    def _open(self) -> None:
        self.path.touch()
        self.length = self.path.stat().st_size - len(self.tail)
        if self.tail:
            self.this_visit["cut_line_removed"] = self.tail.decode(errors="replace")
        if self.length == 0:
            header = _line([as_spreadsheet_text(name) for name in self.sidecar["columns"]])
            texts = [
                header,
                self.sidecar["participant"],
                *(c for t in self.trials for c in t.values()),
            ]
            self._append(header, spreadsheet_encoding(texts))
        else:
            self._append("" if self.path.read_bytes()[: self.length].endswith(b"\n") else "\n")
        unsaved = self.sidecar.pop("unsaved", None)
        if unsaved and unsaved["after_rows"] == self.n_done:
            self._append(unsaved["line"])
            self.n_done += 1
        self.sidecar["visits"].append(self.this_visit)
        self._write_sidecar()

    def _append(self, text: str, encoding: str = "utf-8") -> None:
        """Write after the last whole line. Opened by name, so that a moved file is noticed."""
        data = text.encode(encoding)
        with self.path.open("r+b") as file:
            file.truncate(self.length)
            file.seek(self.length)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self.length += len(data)

    def _write_sidecar(self) -> None:
        write_json(self.path.with_suffix(".json"), self.sidecar)

    def _lock(self) -> AbstractContextManager[object]:
        lock = filelock.FileLock(self.path.parent / "study" / "locks" / self.path.stem.casefold())
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"{self.path} is being written by another run right now.") from error


def _cell(name: str, value: object) -> object:
    if name in IN_SECONDS and isinstance(value, float):
        return f"{value:.6f}"
    return as_spreadsheet_text(value)


def _line(cells: Sequence[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
