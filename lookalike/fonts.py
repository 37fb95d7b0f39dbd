"""Installed fonts for the letters that matplotlib's own font lacks, such as Chinese."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# A fallback seldom has every weight, and matplotlib would say so for each label.
logging.getLogger("matplotlib.font_manager").addFilter(
    lambda note: "Failed to find font weight" not in str(note.msg)
)


class _Family(NamedTuple):
    paths: list[str]
    letters: set[str]


@contextmanager
def fonts_for(figure: Figure) -> Iterator[None]:
    """Give a figure's labels the fonts that they need, for it to be drawn inside the block.

    Args:
        figure: A finished figure.
    """
    for axes in figure.axes:
        # Ticks get their text only when it is asked for.
        axes.get_xticklabels(), axes.get_yticklabels()
    labels = figure.findobj(Text)
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = {letter for label in labels for letter in label.get_text() if letter.isprintable()}
    lacking = frozenset(letter for letter in letters if not own.get_char_index(ord(letter)))
    if families := _fallbacks(lacking):
        for label in labels:
            label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *families])))
    with warnings.catch_warnings():
        # `_fallbacks` has said it once, with the remedy.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


@cache
def _fallbacks(letters: frozenset[str]) -> list[str]:
    """A few families that have these letters, starting with the one that has most."""
    if not letters:
        return []
    families, lacking, installed = [], set(letters), _installed_with(letters)
    while lacking and installed:
        family = max(installed, key=lambda name: len(installed[name].letters & lacking))
        paths, found = installed.pop(family)
        if not found & lacking:
            break
        # matplotlib's own list of fonts dates from its first run. It refuses those of bitmaps.
        with suppress(NotImplementedError):
            for path in paths:
                font_manager.fontManager.addfont(path)
            families.append(family)
            lacking -= found
    if lacking:
        print(
            f"No installed font has {' '.join(sorted(lacking)[:10])}, so figures show boxes there. "
            "Install one that does, such as from the Noto family, and run again.",
            file=sys.stderr,
        )
    return families


def _installed_with(letters: frozenset[str]) -> dict[str, _Family]:
    """The system's fonts by family, each with those of the letters that all its files have."""
    found: dict[str, _Family] = {}
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            has = {letter for letter in letters if font.get_char_index(ord(letter))}
            # macOS's last resort has a box for every letter.
            if has and "lastresort" not in font.family_name.lower().replace(" ", ""):
                family = found.setdefault(font.family_name, _Family([], has))
                family.paths.append(path)
                family.letters.intersection_update(has)
    return found
