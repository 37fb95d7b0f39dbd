"""The terminal. Progress goes to standard error, so that results can be piped."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd


def terminal(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is, brackets and colons included."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def progress_bars(*, show: bool = True) -> Progress:
    """Bars that vanish when done. They appear only if `show`, and in a terminal or notebook."""
    console = terminal(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not (show and (console.is_terminal or console.is_jupyter)),
        transient=True,
    )


def print_table(frame: "pd.DataFrame", title: str) -> None:
    """Print a table on standard output, with numbers to three decimals."""
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for position, name in enumerate(frame):
        on_left = position == 0 or name == "model"
        # Folded, since a number cut short would read as another number.
        table.add_column(name, justify="left" if on_left else "right", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row))
    terminal().print(table)
