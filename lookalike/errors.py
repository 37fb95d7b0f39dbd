"""The one error that users are meant to see."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names it, and the remedy if known.

    A command prints the message and exits with status 2.

    Example:
        >>> from experiment import read_trials
        >>> from lookalike import InputError
        >>> try:
        ...     read_trials("absent.csv")
        ... except InputError as error:
        ...     print(error)
        absent.csv: there is no such file.
    """
