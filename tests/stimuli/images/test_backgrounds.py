import numpy as np
import pytest
from PIL import Image

from lookalike.errors import InputError
from stimuli.distance_figure import distance_figure
from stimuli.extraction import image_distances
from stimuli.images.backgrounds import background_colour, picture


def bar(path, colour, *, rows=32, under=None):
    """A bar of `rows` x 128 pixels on a transparent square, perhaps with another under it."""
    image = Image.new("RGBA", (128, 128))
    image.paste(colour, (0, 0, 128, rows))
    if under:
        image.paste(under, (0, 96, 128, 128))
    image.save(path)
    return path


@pytest.mark.parametrize(
    ("front_end", "background", "colour", "message"),
    [
        ("pixels", None, (255, 255, 255, 255), "white.*--background black"),
        ("pixels", "white", (250, 252, 255, 90), "white.*--background black"),
        ("pixels", "#808080", (128, 128, 128, 255), "#808080.*--background black"),
        ("hmax", None, (0, 0, 0, 255), "black.*--background white"),
    ],
)
def test_images_that_vanish_are_all_named(tmp_path, front_end, background, colour, message):
    bar(tmp_path / "a.png", colour)
    bar(tmp_path / "b.png", (0, 200, 0, 255))
    bar(tmp_path / "c.png", colour, rows=64)
    # A second run must not find them in the cache.
    for _ in range(2):
        with pytest.raises(InputError, match=f": a.png, c.png cannot be seen .*{message}"):
            image_distances(tmp_path, front_end, background=background, batch_size=1)


def test_the_remedy_gives_the_right_distance(tmp_path):
    bar(tmp_path / "a.png", "white")
    bar(tmp_path / "b.png", "white", rows=64)
    found = image_distances(tmp_path, "pixels", background="black")
    assert found.values[0, 1] == pytest.approx(255 * np.sqrt(32 * 128 * 3))


def test_faint_blank_and_repeated_images_are_stimuli(tmp_path):
    bar(tmp_path / "a_faint.png", (0, 0, 0, 2))
    bar(tmp_path / "b_empty.png", (0, 0, 0, 0))
    bar(tmp_path / "c_empty.png", (9, 9, 9, 0))
    found = image_distances(tmp_path, "pixels")
    assert found.values[1] == pytest.approx([2 * np.sqrt(32 * 128 * 3), 0, 0])
    Image.new("RGBA", (9, 9), "white").save(tmp_path / "b_empty.png")
    (tmp_path / "c_empty.png").unlink()
    assert image_distances(tmp_path, "pixels").values[0, 1] == found.values[0, 1]


def test_images_that_differ_only_where_they_vanish_need_a_stated_background(tmp_path):
    bar(tmp_path / "a.png", "white", under="green")
    bar(tmp_path / "b.png", "white", rows=64, under="green")
    bar(tmp_path / "c.png", "red")
    with pytest.raises(InputError, match=r"a.png, b.png differ, but are one picture.*--background"):
        image_distances(tmp_path, "pixels")
    assert image_distances(tmp_path, "pixels", background="white").values[0, 1] == 0


@pytest.mark.parametrize(
    ("colour", "background", "ground"),
    [("green", None, (255, 255, 255)), ("white", None, (0, 0, 0)), ("white", "blue", (0, 0, 255))],
)
def test_a_figure_shows_an_image_on_a_ground_where_it_is_seen(tmp_path, colour, background, ground):
    path = bar(tmp_path / "a.png", colour)
    bar(tmp_path / "b.png", colour, rows=64)
    assert picture(path, background).getpixel((64, 100)) == ground
    distances = image_distances(tmp_path, "pixels", background="red")
    marker = distance_figure(distances, tmp_path, background=background).axes[1].artists[0]
    assert tuple(marker.offsetbox.get_data()[90, 48]) == ground


def test_colours():
    assert background_colour("#804020") == background_colour([128, 64, 32]) == (128, 64, 32)
    for wrong in ("puce", (0, 0), (0, 0, 256), (0.5, 0.5, 0.5), 7):
        with pytest.raises(InputError, match="is no colour"):
            background_colour(wrong)
