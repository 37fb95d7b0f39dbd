"""Progress bars and notes, on standard error so that results can be piped."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def terminal(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is, brackets and colons included."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def progress_bars(*, show: bool = True) -> Progress:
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
