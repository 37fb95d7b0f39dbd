"""Find the fonts on this computer that can draw a text."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font, StyleFlags

from lookalike.errors import InputError

# It comes with Matplotlib, so Latin, Greek, Cyrillic and Hebrew look alike at every station.
DEFAULT_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
# No character has this number. A font that has it draws a placeholder for every character.
UNASSIGNED = "\u0378"
SANS_SERIF = re.compile("sans|gothic|hei|arial|segoe|pingfang|nirmala", re.IGNORECASE)


@cache
def choose_fonts(text: str) -> tuple[str, ...]:
    """Choose as few fonts as can draw a text, since letters join only within one font.

    Args:
        text: In any script.

    Returns:
        The fonts' files. A character is to be drawn with the first that has it.

    Raises:
        InputError: If no font has one of the characters.
    """
    needed = {c for c in text if not c.isspace() and unicodedata.category(c) != "Cf"}
    if _drawn_by(FT2Font(DEFAULT_FONT), needed) == needed:
        return (DEFAULT_FONT,)
    drawn = {path: _drawn_by(FT2Font(path), needed) for path in _usable_fonts()}
    if missing := sorted(needed.difference(*drawn.values())):
        listed = ", ".join(f"{character!r} (U+{ord(character):04X})" for character in missing[:5])
        raise InputError(
            f"No font on this computer can draw {listed}. Install one that can, such as the Noto "
            "font of that script, or change the text."
        )
    chosen = []
    while needed:
        chosen.append(max(drawn, key=lambda path: len(drawn[path] & needed)))
        needed -= drawn[chosen[-1]]
    return tuple(chosen)


def _drawn_by(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


@cache
def _usable_fonts() -> list[str]:
    """The plainest first. Matplotlib's own list would lack fonts installed since it was made."""
    return [DEFAULT_FONT, *(path for _, path in sorted(_ranked_system_fonts()))]


def _ranked_system_fonts() -> Iterator[tuple[tuple[bool, ...], str]]:
    for path in findSystemFonts():
        # FreeType cannot open every file that a system calls a font.
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if font.scalable and not _drawn_by(font, {UNASSIGNED}):
                is_slanted_or_bold = font.style_flags != StyleFlags.NORMAL
                has_serifs = not SANS_SERIF.search(font.family_name)
                yield (is_slanted_or_bold, has_serifs, font.style_name != "Regular"), path
