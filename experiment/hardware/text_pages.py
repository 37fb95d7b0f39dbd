"""Draw a page of text, in any script, as an image.

PsychoPy's own text breaks lines only at spaces, and neither joins letters nor runs right to left
unless it is told the language. Matplotlib's fonts do both, and alike on every system.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.font_manager import get_font
from matplotlib.ft2font import FT2Font, LoadFlags
from PIL import Image

from experiment.hardware.fonts import choose_fonts
from stimuli.images.files import Colour

# As fractions of the screen's height.
LETTER_HEIGHT, LINE_LENGTH = 0.035, 1.1
# As a fraction of the screen's width or height.
MAX_EXTENT = 0.9
# In letter heights: from line to line, and from a line's top to its baseline.
LINE_SPACING, ASCENT = 1.35, 1.05
LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK = "\u200e", "\u200f"
ZERO_WIDTH_SPACE = "\u200b"
# FreeType measures in 64ths of a pixel.
SUBPIXELS = 64


def draw_page(
    text: str, screen_px: tuple[int, int], ink: Colour, background: Colour
) -> Image.Image:
    """Draw centred lines, in smaller letters if they would not fit on the screen.

    Args:
        text: Each of its lines is a paragraph, which is wrapped.
        screen_px: The screen's width and height.
        ink: The colour of the letters.
        background: The colour behind them.

    Returns:
        An image to be shown pixel for pixel in the middle of the screen.
    """
    font = get_font(choose_fonts(text))
    width = int(min(LINE_LENGTH * screen_px[1], MAX_EXTENT * screen_px[0]))
    letter = LETTER_HEIGHT * screen_px[1]
    while True:
        font.set_size(letter, dpi=72)
        lines = [
            _direction_mark(paragraph) + line
            for paragraph in text.expandtabs().splitlines()
            for line in wrap(paragraph, partial(_width, font), width)
        ]
        height = round((len(lines) * LINE_SPACING) * letter)
        if height <= MAX_EXTENT * screen_px[1]:
            break
        letter *= 0.9

    # The margin holds the marks that some scripts stack far above and below a line.
    margin = int(letter)
    page = Image.new("RGB", (width, height + 2 * margin), background)
    for number, line in enumerate(lines):
        if _width(font, line):
            font.draw_glyphs_to_bitmap()
            shape = Image.fromarray(font.get_image())
            baseline = margin + (number * LINE_SPACING + ASCENT) * letter
            top = round(baseline + font.get_descent() / SUBPIXELS) - shape.height
            page.paste(ink, ((width - shape.width) // 2, top), shape)
    return page


def wrap(paragraph: str, measure: Callable[[str], float], width: float) -> Iterator[str]:
    """Break a paragraph into lines: between words where it can, and otherwise between letters.

    Args:
        paragraph: Text with no line ends.
        measure: Gives a line's width.
        width: The most that a line may measure.

    Yields:
        The lines, in the order of reading. An empty paragraph has one.
    """
    line = ""
    for word in _split(paragraph, _is_between_words):
        for part in (
            [word] if measure(word.rstrip()) <= width else _split(word, _is_between_letters)
        ):
            if line.strip() and measure((line + part).strip()) > width:
                yield line.strip()
                line = ""
            line += part
    yield line.strip()


def _split(text: str, may_break: Callable[[str, str], bool]) -> Iterator[str]:
    start = 0
    for position in range(1, len(text)):
        if may_break(text[position - 1], text[position]):
            yield text[start:position]
            start = position
    yield text[start:]


def _is_between_words(before: str, after: str) -> bool:
    """Chinese and Japanese have no spaces, and break anywhere that strands no punctuation."""
    if before in (" ", ZERO_WIDTH_SPACE):
        return after != " "
    is_wide = any(unicodedata.east_asian_width(side) in "WF" for side in (before, after))
    # Korean is as wide, but has spaces.
    is_korean = any(unicodedata.name(side, "").startswith("HANGUL") for side in (before, after))
    opens = unicodedata.category(before) in ("Ps", "Pi")
    closes = unicodedata.category(after) in ("Pe", "Pf", "Po", "Lm", "Zs")
    return is_wide and not (is_korean or opens or closes) and _is_between_letters(before, after)


def _is_between_letters(before: str, after: str) -> bool:
    return not unicodedata.category(after).startswith("M")


def _direction_mark(paragraph: str) -> str:
    """By most letters, as the first is often a key's Latin name, in any language."""
    count = Counter(map(unicodedata.bidirectional, paragraph))
    return RIGHT_TO_LEFT_MARK if count["R"] + count["AL"] > count["L"] else LEFT_TO_RIGHT_MARK


def _width(font: FT2Font, line: str) -> float:
    """Lay a line out, ready to be drawn, and give its width in pixels."""
    font.set_text(line, flags=LoadFlags.NO_HINTING)
    return font.get_width_height()[0] / SUBPIXELS
