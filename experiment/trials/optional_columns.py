"""Find optional columns under other spellings. Ignoring one would change the result unseen."""

import difflib
import re
from collections.abc import Collection, Iterable

from lookalike.errors import InputError
from lookalike.tables import BOOLEANS, MISSING, Table, keyword

# The spellings of each, in letters only. These are read as the column.
SPELLINGS = {
    "category": ("category", "categories"),
    "viewpoint": ("viewpoint", "viewpoints", "view"),
    "size": ("size", "sizes"),
    "deadline": ("deadline", "deadlines"),
    "practice": ("practice", "ispractice", "practise", "ispractise", "prac"),
    "run_mode": ("runmode",),
}
# A name that is like a spelling, with or without these additions, may mean it or not.
ADDITIONS = re.compile(
    r"^(stimulus|stim|object|trial|response|same(?=view|size))|(trials?|changed?|name|type|id|ms)$"
)
# By difflib's ratio. It lets one wrong letter through in a word of six (0.83), but not of five.
MIN_SIMILARITY = 0.82
# Words this short have other uses, so their column counts only if it holds two-way answers.
SHORT_WORD_LETTERS = 5
SAME_DIFFERENT_WORDS = {"same", "different", "diff"}


def find_optional(table: Table, wanted: Iterable[str], remedy: str) -> dict[str, str]:
    """Look for optional columns, and refuse a name that may be a misspelling of an absent one.

    Args:
        table: A trial table or an export.
        wanted: Which of `SPELLINGS` to look for.
        remedy: What to do about a doubtful name, with the fields `{ours}` and `{theirs}`.

    Returns:
        The table's name for each that it has.
    """
    letters = {name: re.sub(r"[\W_]", "", keyword(name)) for name in table.cells.columns}
    found = {}
    for ours in wanted:
        if table.has(ours):
            found[ours] = ours
            continue
        alike = {
            theirs: certain
            for theirs, spelt in letters.items()
            if (certain := _means(table, theirs, spelt, SPELLINGS[ours])) is not None
        }
        if len(sure := [theirs for theirs, certain in alike.items() if certain]) == 1:
            found[ours] = sure[0]
            table.notes.append(f"{table.source}: read the column {sure[0]!r} as {ours}.")
        elif alike:
            theirs = next(iter(alike))
            raise InputError(
                f"{table.source}: the column {theirs!r} may mean {ours}. "
                + remedy.format(ours=ours, theirs=theirs)
            )
    return found


def under_our_names(table: Table, ordinary: Collection[str] = ()) -> Table:
    """Give a trial table's optional columns our spelling.

    Args:
        table: The trial table.
        ordinary: Those of `SPELLINGS` that have no special meaning in it.

    Returns:
        The same cells, with those columns renamed.
    """
    remedy = "If so, call it {ours}. If not, give it a name unlike that."
    wanted = [name for name in SPELLINGS if name not in ordinary]
    names = {theirs: ours for ours, theirs in find_optional(table, wanted, remedy).items()}
    return Table(table.source, table.cells.rename(columns=names), table.notes)


def _means(table: Table, column: str, letters: str, spellings: tuple[str, ...]) -> bool | None:
    """True if the column surely has this meaning, False if it may, and None if it does not."""
    core = letters if letters in spellings else ADDITIONS.sub("", letters)
    # A slip changes the length by one at most. `subcategory` and `practice.rt` are other things.
    near = [spelling for spelling in spellings if abs(len(spelling) - len(core)) <= 1]
    if not (close := difflib.get_close_matches(core, near, 1, MIN_SIMILARITY)):
        return None
    values = set(table.convert(list(table.cells.columns).index(column), keyword)) - MISSING
    is_short = len(close[0]) <= SHORT_WORD_LETTERS
    if not values or (is_short and not values <= {*SAME_DIFFERENT_WORDS, *BOOLEANS}):
        return None
    return letters in spellings and (not is_short or values <= SAME_DIFFERENT_WORDS)
