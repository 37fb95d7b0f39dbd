"""What became of each row of the exports: a trial, or left out for a stated reason."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lookalike.tables import Table

TRIAL = "trials"


class Count(NamedTuple):
    """The rows that had one fate, how many of them hold an answer, and where to find one."""

    rows: int
    answers: int
    example: str


Account: TypeAlias = dict[str, Count]


class Fates:
    """One export's rows. Each is a trial until it is left out, and keeps its first reason."""

    def __init__(self, export: Table) -> None:
        """Start with every row a trial.

        Args:
            export: The whole export.
        """
        self.export = export
        self.kept = np.ones(len(export.cells), dtype=bool)
        self._fates = np.full(len(export.cells), TRIAL, dtype=object)

    def leave_out(self, rows: NDArray[np.bool_], reason: str) -> None:
        """Leave out rows that are still kept.

        Args:
            rows: A mask of the export's rows.
            reason: What is true of these rows, for the account.
        """
        self._fates[rows & self.kept] = reason
        self.kept = self.kept & ~rows

    def account(self, answered: NDArray[np.bool_]) -> Account:
        """Count the rows by their fate.

        Args:
            answered: Which rows hold an answer.

        Returns:
            The count for each fate that occurs. Its example is an answer, if it has any.
        """
        account = {}
        for fate in dict.fromkeys(self._fates):
            rows = self._fates == fate
            answers = rows & answered
            row = self.export.cells.index[(answers if answers.any() else rows).argmax()]
            place = f"{self.export.source}, row {row}"
            account[fate] = Count(int(rows.sum()), int(answers.sum()), place)
        return account


def add_accounts(accounts: Iterable[Account]) -> Account:
    """Add up the accounts of several exports.

    Args:
        accounts: One for each export.

    Returns:
        Their sum, with the trials first.
    """
    total = {TRIAL: Count(0, 0, "")}
    for account in accounts:
        for fate, count in account.items():
            rows, answers, example = total.get(fate, Count(0, 0, count.example))
            example = count.example if count.answers and not answers else example
            total[fate] = Count(rows + count.rows, answers + count.answers, example)
    return total


def lost_answers(account: Mapping[str, Count]) -> list[str]:
    """Say which answers did not become trials.

    Args:
        account: The counts by fate.

    Returns:
        One note, or none if every answer became a trial.
    """
    lost = [f"{c.answers:,} {fate}" for fate, c in account.items() if c.answers and fate != TRIAL]
    return [f"Answers that were left out: {'; '.join(lost)}."] if lost else []


def format_account(account: Mapping[str, Count]) -> str:
    """Lay an account out as a table.

    Args:
        account: The counts by fate.

    Returns:
        A line for each fate, and one for their sum.
    """
    lines = [f"{'Rows':>9} {'Answered':>9}"]
    for fate, (rows, answers, example) in account.items():
        what = fate if fate == TRIAL else f"left out: {fate} (as in {example})"
        lines.append(f"{rows:>9,} {answers:>9,}  {what}")
    rows = sum(count.rows for count in account.values())
    answers = sum(count.answers for count in account.values())
    return "\n".join([*lines, f"{rows:>9,} {answers:>9,}  in the exports"])
