"""Turn a function into a command with the project's exit statuses.

Command modules import their heavy dependencies inside the function, so that `--help` is quick.
"""

import atexit
import errno
import gc
import io
import sys
from collections.abc import Callable

import typer

from lookalike.errors import InputError

# Exit statuses.
BAD_INPUT = 2
NOT_CONVERGED = 3

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def run(command: Callable[..., None] | typer.Typer, name: str | None = None) -> None:
    """Run a function, or an app of subcommands, on this process's arguments.

    `name` is what its help calls it, such as `lookalike run`.
    """
    if isinstance(command, typer.Typer):
        app = command
    else:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command()(command)
    app.pretty_exceptions_enable = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot show must not end a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make a million objects that never die. Searching them for cycles, as they are made
    # and again at exit, would be a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name=name)
    except Exception as error:
        if (message := _message_for(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _message_for(error: Exception) -> str | None:
    """One line for the user, or None for a bug, which keeps its traceback."""
    if isinstance(error, InputError):
        return str(error)
    # A library that fails to write may fail again, in another way, as it tidies up.
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            limit = "The disk is full" if cause.errno == errno.ENOSPC else "Your disk quota is full"
            what = cause.filename or "the output"
            return f"{limit}, so {what} could not be written. Free some space, and run again."
        cause = cause.__context__
    return str(error) if isinstance(error, OSError) else None


def named_values(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Parse the NAME=VALUE arguments of a repeated option. Errors call it `option`."""
    values: dict[str, str] = {}
    for pair in pairs or []:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes NAME=VALUE, not {pair!r}.")
        if name in values:
            raise InputError(f"{option} gives {name!r} twice.")
        values[name] = value
    return values


def comma_list(text: str | None) -> list[str] | None:
    """Split an option such as `--models a,b`."""
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]
