import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from lookalike.figures import figure_style, save_figure


@pytest.fixture
def only_font(tmp_path, monkeypatch):
    """A newly installed font, the system's only one, whose one letter 猫 is a filled square."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in [(0, 1000), (1000, 1000), (1000, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "cat"])
    font.setupCharacterMap({ord("猫"): "cat"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "cat": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "cat": (1000, 0)})
    font.setupHorizontalHeader(ascent=1000, descent=0)
    font.setupNameTable({"familyName": "Square", "styleName": "Regular", "psName": "Square"})
    font.setupOS2()
    font.setupPost()
    font.save(path := str(tmp_path / "square.ttf"))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [path])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])


@figure_style()
def bars(label):
    """Only a tick label is red."""
    figure = Figure(figsize=(3, 3))
    axes = figure.subplots()
    axes.bar(["dog", label], [1, 2])
    axes.tick_params("x", labelsize=48)
    axes.xaxis.get_major_ticks()[1].label1.set_color("red")
    return figure


def test_a_label_is_drawn_with_the_installed_font_that_has_it(tmp_path, only_font, capsys):
    with Image.open(save_figure(bars("猫"), tmp_path / "f")) as image:
        red = (np.asarray(image)[..., :3] == (255, 0, 0)).all(axis=2)
    # 48 points are 100 pixels.
    assert red.sum() == pytest.approx(100**2, rel=0.05)
    assert b"Square" in (tmp_path / "f.pdf").read_bytes()
    assert capsys.readouterr().err == ""


def test_a_letter_that_no_font_has_is_named_once(tmp_path, only_font, capsys):
    for name in "fg":
        save_figure(bars("犬"), tmp_path / name)
    assert capsys.readouterr().err.count("No installed font has 犬") == 1
