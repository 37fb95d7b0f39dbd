"""Each layer against a slow, literal version of its definition."""

from itertools import product

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist, pdist

from lookalike.errors import InputError
from stimuli import hmax
from stimuli.extraction import image_features
from stimuli.images.files import BLACK, load_image

SIZES = range(7, 30, 2)
BANDS = [((7, 9), 4, 2), ((11, 13, 15), 6, 3), ((17, 19, 21), 9, 5), ((23, 25, 27, 29), 12, 6)]


def literal_s1(image, size):
    half, sigma = size // 2, size / 4
    padded = np.pad(image.astype(float), half, "edge")
    down, right = np.mgrid[-half : half + 1, -half : half + 1]
    out = np.zeros((4, *image.shape))
    for orientation, angle in enumerate(np.radians([0, 45, 90, 135])):
        along = right * np.cos(angle) - down * np.sin(angle)
        across = right * np.sin(angle) + down * np.cos(angle)
        weights = (across**2 / sigma**2 - 1) * np.exp(-(along**2 + across**2) / (2 * sigma**2))
        weights -= weights.mean()
        weights /= np.linalg.norm(weights)
        for row, column in np.ndindex(image.shape):
            patch = padded[row : row + size, column : column + size]
            if norm := np.linalg.norm(patch):
                out[orientation, row, column] = abs(np.vdot(patch, weights)) / norm
    return out


def literal_c1(s1, sizes, square, stride):
    stack = np.array([s1[size] for size in sizes])
    rows, columns = (range(0, side - square + 1, stride) for side in stack.shape[2:])
    return np.array(
        [
            [[stack[:, o, r : r + square, c : c + square].max() for c in columns] for r in rows]
            for o in range(4)
        ]
    )


def literal_s2(c1):
    out = np.zeros((256, c1.shape[1] - 2, c1.shape[2] - 2))
    for kind, (a, b, c, d) in enumerate(product(range(4), repeat=4)):
        afferents = np.array([c1[a, :-2, :-2], c1[b, :-2, 2:], c1[c, 2:, :-2], c1[d, 2:, 2:]])
        out[kind] = np.exp(-((afferents - 1) ** 2).sum(axis=0) / 2)
    return out


def test_every_layer_equals_its_literal_version():
    image = np.random.default_rng(0).integers(0, 256, (43, 36), dtype=np.uint8)
    # Empty rows, a faint pixel in an empty area, and a flat bright area.
    image[:9], image[9:22, :17], image[14, 3], image[30:, 20:] = 0, 0, 1, 255
    s1 = {size: literal_s1(image, size) for size in SIZES}
    for size in SIZES:
        np.testing.assert_allclose(hmax.s1(image, size), s1[size], atol=2e-6)
    c1 = [literal_c1(s1, *band) for band in BANDS]
    s2 = [literal_s2(band) for band in c1]
    for ours, one, two in zip(hmax.c1(image), c1, s2, strict=True):
        np.testing.assert_allclose(ours, one, atol=2e-6)
        np.testing.assert_allclose(hmax.s2(ours), two, atol=2e-6)
    c2 = [max(band[kind].max() for band in s2) for kind in range(256)]
    np.testing.assert_allclose(hmax.hmax(image), c2, atol=2e-6)


def test_a_bar_drives_its_own_orientation_and_an_empty_image_none():
    flat, rising = np.zeros((41, 41), np.uint8), np.flipud(np.eye(41, dtype=np.uint8))
    np.testing.assert_allclose(hmax.hmax(flat), np.exp(-2), rtol=1e-6)
    flat[20] = 200
    bars = [flat, rising, flat.T, np.flipud(rising)]
    assert [hmax.s1(bar, 9)[:, 20, 20].argmax() for bar in bars] == [0, 1, 2, 3]


@pytest.mark.parametrize(("side", "shift"), [(120, 13), (120, -18), (100, 0), (144, 0)])
def test_c2_tolerates_shifts_and_sizes_better_than_pixels(rendered, side, shift):
    paths = rendered.query("view == '1'")["path"].iloc[::2]

    def placed(side, shift):
        canvases = [Image.new("L", (160, 160)) for _ in paths]
        for canvas, path in zip(canvases, paths, strict=True):
            corner = (160 - side) // 2 + shift
            canvas.paste(load_image(path, BLACK).resize((side, side)), (corner, corner))
        return np.array(canvases)

    def moved_by(front_end):
        """As a share of the distance between two objects."""
        before, after = ([*map(front_end, placed(*at))] for at in [(120, 0), (side, shift)])
        return cdist(before, after).diagonal().mean() / pdist(before).mean()

    assert moved_by(hmax.hmax) < 0.6 * moved_by(np.ravel)


def test_the_front_end_lays_objects_on_black_unless_told_otherwise(rendered):
    few = rendered.iloc[:8:2]
    black, white = (image_features(few, "hmax", background=c) for c in (None, "white"))
    grey = load_image(few["path"].iloc[0], BLACK).convert("L").resize((160, 160))
    np.testing.assert_array_equal(black.values[0], hmax.hmax(np.asarray(grey)))
    assert (black.made_with["background"], white.made_with["background"]) == ([0] * 3, [255] * 3)
    assert np.abs(black.values - white.values).min() > 0.05


def test_padding_an_oblong_image_adds_no_edge(tmp_path):
    Image.new("RGB", (300, 100), "white").save(tmp_path / "wide.png")
    np.testing.assert_allclose(image_features(tmp_path, "hmax").values, np.exp(-2), atol=1e-5)


@pytest.mark.parametrize(
    "image", [np.ones((50, 50)), np.ones((50, 50, 3), np.uint8), np.ones((23, 50), np.uint8)]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(InputError, match="8-bit grey levels, at least 24 px"):
        hmax.hmax(image)
