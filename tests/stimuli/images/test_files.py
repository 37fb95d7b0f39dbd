import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from lookalike.errors import InputError
from stimuli.images import files as images
from stimuli.images.files import find_images, fitted, load_image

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


COLOURS = np.random.default_rng(0).integers(0, 256, (20, 37, 3), dtype=np.uint8)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_colour_tiff_is_read_rightly_or_refused(tmp_path, depth, planes, compression):
    levels = COLOURS.astype(depth) * (np.iinfo(depth).max // 255)
    levels = np.moveaxis(levels, 2, 0) if planes == "separate" else levels
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, levels, photometric="rgb", planarconfig=planes, compression=compression)
    if (depth, planes, compression) == (np.uint16, "separate", None):
        with pytest.raises(InputError, match=r"a.tif is a TIFF with .* separate planes.*PNG"):
            load_image(path)
    else:
        assert np.array_equal(load_image(path), COLOURS)


@pytest.mark.parametrize(
    ("levels", "options", "layout"),
    [
        (
            np.array([GREYS, GREYS]),
            {"planarconfig": "separate", "extrasamples": [2], "compression": "zlib"},
            "separate planes",
        ),
        (GREYS.astype(np.int8), {}, "signed"),
        (np.float32(GREYS > 99), {"byteorder": ">", "compression": "zlib"}, "big-endian"),
    ],
)
def test_other_tiffs_that_pillow_misreads_are_refused(tmp_path, levels, options, layout):
    tifffile.imwrite(tmp_path / "a.tif", levels, **{"photometric": "minisblack"} | options)
    with pytest.raises(InputError, match=f"a.tif is a TIFF with .*{layout}"):
        load_image(tmp_path / "a.tif")


def test_a_ycbcr_tiff_is_refused_unless_pillow_reads_it_as_one(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", COLOURS, photometric="ycbcr", subsampling=(1, 1))
    with Image.open(path) as file:
        is_understood = file.mode == "YCbCr"
    if is_understood:
        planes = [Image.fromarray(plane) for plane in np.moveaxis(COLOURS, 2, 0).copy()]
        assert np.array_equal(load_image(path), Image.merge("YCbCr", planes).convert("RGB"))
    else:
        with pytest.raises(InputError, match=r"a\.tif is a TIFF with .*YCbCr"):
            load_image(path)


def test_a_floating_point_tiff_in_which_zero_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.float32(GREYS / 255), photometric="miniswhite")
    assert np.array_equal(np.asarray(load_image(tmp_path / "a.tif"))[..., 0], 255 - GREYS)


def test_a_twelve_bit_tiff_reaches_white(tmp_path):
    path = tmp_path / "a.tif"
    # The two 12-bit levels 0xFFF and 0x555, then padding.
    tifffile.imwrite(path, np.frombuffer(b"\xff\xf5\x55\0", "<u2")[None], byteorder="<")
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["BitsPerSample"].overwrite(12)
    assert np.asarray(load_image(path))[0, :, 0].tolist() == [255, 85]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_heeded_beside_a_tag_of_the_wrong_type(tmp_path, orientation):
    turn = struct.pack("<HHII", 0x0112, 3, 1, orientation)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 4, b"300")
    for name, tags in {"plain.jpg": [turn], "odd.jpg": [turn, resolution_as_text]}.items():
        exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)
        Image.fromarray(COLOURS).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / "plain.jpg") as plain:
        assert np.array_equal(load_image(tmp_path / "odd.jpg"), ImageOps.exif_transpose(plain))


@pytest.mark.parametrize(("size", "axis"), [((900, 2), 1), ((1, 700), 0)])
def test_a_thin_image_keeps_a_line(size, axis):
    square = np.asarray(fitted(Image.new("RGB", size), (8, 8), "bicubic", (255, 255, 255)))
    assert sorted((square[..., 0] == 0).sum(axis=axis)) == [0] * 7 + [8]


@pytest.mark.parametrize("size", [(37, 20), (20, 37), (300, 299), (5, 5), (64, 3)])
def test_any_other_image_is_padded_as_pillow_pads_it(size):
    image = Image.fromarray(COLOURS).resize(size)
    for target in [(32, 32), (48, 24)]:
        padded = ImageOps.pad(image, target, Image.Resampling.BILINEAR, (1, 2, 3))
        assert np.array_equal(fitted(image, target, "bilinear", (1, 2, 3)), padded)
