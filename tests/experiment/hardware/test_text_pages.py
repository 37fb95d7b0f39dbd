"""Pages are judged by the blots of ink on them, whose order and number each script fixes."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from experiment.hardware import fonts
from experiment.hardware.text_pages import draw_page, wrap
from lookalike.errors import InputError


def ink(text, screen=(1920, 1080)):
    return np.array(draw_page(text, screen, (255, 255, 255), (0, 0, 0)).convert("L")) > 100


def blot_heights(text):
    """From left to right."""
    boxes = ndimage.find_objects(ndimage.label(ink(text), np.ones((3, 3)))[0])
    return [rows.stop - rows.start for rows, _ in sorted(boxes, key=lambda box: box[1].start)]


def test_hebrew_runs_from_right_to_left():
    # Lamed is the tallest letter, and yod the shortest.
    yod, vav, lamed = blot_heights("\N{HEBREW LETTER LAMED}\N{HEBREW LETTER VAV}\u05d9")
    assert yod < vav < lamed


def test_a_hebrew_line_that_opens_with_a_keys_name_has_it_on_the_right():
    [tall] = blot_heights("J")
    heights = blot_heights("J \u05d9\u05d9")
    assert (len(heights), np.argmax(heights), max(heights)) == (3, 2, tall)


def test_arabic_letters_are_joined():
    assert [len(blot_heights(text)) for text in ("س ل م", "سلم")] == [3, 1]


def test_chinese_is_drawn_and_wrapped():
    # These numerals are one, two and three level strokes, which no box of a missing glyph is.
    assert [len(blot_heights(numeral)) for numeral in "一二三"] == [1, 2, 3]
    page = ink("一" * 100, screen=(800, 600))
    # 31 letters of 21 px fit a line of 660 px.
    assert ndimage.label(page.any(axis=1))[1] == 4
    assert page.sum() == pytest.approx(100 * ink("一", screen=(800, 600)).sum(), rel=0.1)


@pytest.mark.parametrize(
    ("paragraph", "lines"),
    [
        ("to be  or not", ["to be", "or", "not"]),
        ("abcdefghijkl", ["abcde", "fghij", "kl"]),
        ("请看两张图。好", ["请看两张", "图。好"]),
        ("请看两张「图」", ["请看两张", "「图」"]),
        ("请按下SPACE键", ["请按下", "SPACE", "键"]),
        ("다음 그림을", ["다음", "그림을"]),
        ("abcde\u0301f", ["abcd", "e\u0301f"]),
        ("", [""]),
    ],
)
def test_lines_break_where_the_script_allows(paragraph, lines):
    assert list(wrap(paragraph, len, 5)) == lines


def test_a_font_of_placeholders_or_a_damaged_one_draws_nothing(monkeypatch, tmp_path):
    placeholders = Path(fonts.DEFAULT_FONT).with_name("LastResortHE-Regular.ttf")
    assert placeholders.exists()
    (tmp_path / "damaged.ttf").write_text("not a font")
    found = [str(placeholders), str(tmp_path / "damaged.ttf")]
    monkeypatch.setattr(fonts, "findSystemFonts", lambda: found)
    monkeypatch.setattr(fonts, "_usable_fonts", fonts._usable_fonts.__wrapped__)
    with pytest.raises(InputError, match=r"No font on this computer can draw '猫' \(U\+732B\)"):
        fonts.choose_fonts("A 猫")
