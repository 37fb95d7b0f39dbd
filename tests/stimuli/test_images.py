import numpy as np
import pytest
from PIL import Image

from lookalike.errors import InputError
from stimuli import images
from stimuli.images import find_images, fitted, load_image

GREYS = np.array([[0, 60, 128], [200, 254, 255]], dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", GREYS),
        ("grey.tif", GREYS),
        ("colour.png", np.dstack([GREYS] * 3)),
        ("deep.png", GREYS.astype(np.uint16) * 257),
        ("deep.tiff", GREYS.astype(np.uint16) * 257),
        ("big_endian.tif", (GREYS.astype(np.uint16) * 257).astype(">u2")),
        ("float.tif", GREYS.astype(np.float32) / 255),
    ],
)
def test_every_depth_gives_the_same_picture(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    assert np.array_equal(load_image(tmp_path / name), np.dstack([GREYS] * 3))


def test_a_deep_tiff_in_which_zero_is_white(tmp_path):
    Image.fromarray(GREYS.astype(np.uint16) * 257).save(tmp_path / "a.tif", tiffinfo={262: 0})
    assert np.array_equal(np.asarray(load_image(tmp_path / "a.tif"))[..., 0], 255 - GREYS)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_white_shape_on_transparency_shows_on_the_background(tmp_path, mode):
    image = Image.new("RGBA", (3, 2), "white")
    image.putalpha(Image.fromarray(GREYS))
    image.convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(np.asarray(load_image(tmp_path / "a.png", (0, 0, 0)))[..., 1], GREYS)


@pytest.mark.parametrize("mode", ["P", "L", "I;16"])
def test_one_transparent_level(tmp_path, mode):
    Image.fromarray(GREYS).convert(mode).save(tmp_path / "a.png", transparency=0)
    image = load_image(tmp_path / "a.png", (9, 8, 7))
    assert image.getpixel((0, 0)) == (9, 8, 7)
    assert len(set(image.getpixel((1, 0)))) == 1


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.png"])
def test_a_photograph_taken_sideways_is_turned_upright(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = np.kron(GREYS, np.ones((8, 8), dtype=np.uint8))
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    shown = np.asarray(load_image(tmp_path / name))[..., 0]
    np.testing.assert_allclose(shown.astype(int), np.rot90(stored, -1), atol=2)


@pytest.mark.parametrize(
    ("name", "size", "decoded"),
    [
        ("a.jpg", (640, 480), (80, 60)),
        ("a.jpg", (480, 632), (120, 158)),
        ("a.jpg", (640, 482), (320, 241)),
        ("a.jpg", (641, 480), (641, 480)),
        ("a.jpg", (64, 48), (64, 48)),
        ("a.png", (640, 480), (640, 480)),
    ],
)
def test_a_jpeg_decoded_smaller_is_the_same_picture(make_images, name, size, decoded):
    path = make_images(name, size=size) / name
    smaller = load_image(path, enough=80)
    assert smaller.size == decoded
    one, other = (
        np.asarray(fitted(image, (40, 40), "bicubic", (0, 0, 0)), dtype=float)
        for image in (smaller, load_image(path))
    )
    assert np.abs(one - other).mean() < 1


def test_unusable_images_are_named(make_images, monkeypatch):
    folder = make_images("cut.jpg", "fine.png")
    (folder / "cut.jpg").write_bytes((folder / "cut.jpg").read_bytes()[:700])
    (folder / "text.png").write_text("no picture")
    grey = Image.fromarray(GREYS)
    grey.save(folder / "stack.tif", save_all=True, append_images=[grey])
    Image.fromarray(GREYS.astype(np.float32)).save(folder / "float.tif")
    for name, cause in {
        "cut.jpg": "not a readable image",
        "text.png": "not a readable image",
        "stack.tif": "several pictures",
        "float.tif": "outside 0 to 1",
        "absent.png": "no such image",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            load_image(folder / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="megapixels"):
        load_image(folder / "fine.png")


def test_hidden_files_and_other_files_are_not_images(make_images):
    folder = make_images("b.PNG", "sub/a.jpeg", "._b.png", ".thumbnails/c.png")
    (folder / "Thumbs.db").write_text("")
    assert list(find_images(folder)) == ["b.PNG", "sub/a.jpeg"]


def test_a_wide_image_is_padded_not_cropped_or_stretched():
    square = np.asarray(fitted(Image.new("RGB", (80, 40)), (8, 8), "bicubic", (255, 255, 255)))
    assert square[:, 0, 0].tolist() == [255, 255, 0, 0, 0, 0, 255, 255]
