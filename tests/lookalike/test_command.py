import sys

import pytest

from lookalike.command import comma_list, named_values, run
from lookalike.errors import InputError


def divide(by: int) -> None:
    if by < 0:
        raise InputError("[red] is negative.") if by == -1 else PermissionError("No access.")
    print(6 // by)


@pytest.mark.parametrize(
    ("argument", "status", "printed"),
    [
        ("2", 0, ("3\n", "")),
        ("-1", 2, ("", "Error: [red] is negative.\n")),
        ("-2", 2, ("", "Error: No access.\n")),
    ],
)
def test_exit_statuses(monkeypatch, capsys, argument, status, printed):
    monkeypatch.setattr(sys, "argv", ["divide", "--", argument])
    with pytest.raises(SystemExit) as ending:
        run(divide)
    assert (ending.value.code, tuple(capsys.readouterr())) == (status, printed)


def test_a_bug_is_not_passed_off_as_bad_input(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["divide", "0"])
    with pytest.raises(ZeroDivisionError):
        run(divide)


def test_option_values():
    assert named_values([" a = b=c", "d=e"], "--x") == {"a": "b=c", "d": "e"}
    assert named_values(None, "--x") == {}
    assert (comma_list("a, b,"), comma_list(None)) == (["a", "b"], None)


@pytest.mark.parametrize("pairs", [["a"], ["=b"], ["a="], ["a=b", "a=c"]])
def test_malformed_and_repeated_pairs_are_refused(pairs):
    with pytest.raises(InputError, match="--x"):
        named_values(pairs, "--x")
