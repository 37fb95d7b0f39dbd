"""HMAX (Riesenhuber and Poggio, 1999), layer by layer, from an 8-bit grey image to 256 numbers."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lookalike.errors import InputError

Singles = NDArray[np.float32]
Grey = NDArray[np.uint8]


class Band(NamedTuple):
    """The filter sizes that C1 pools, the side of its square of positions, and its grid step."""

    sizes: tuple[int, ...]
    square: int
    stride: int


# Degrees anticlockwise from the horizontal, of the bar that a filter prefers.
ORIENTATIONS = (0, 45, 90, 135)
# docs/distances.md defines each layer, and says where these settings come from.
BANDS = (
    Band((7, 9), 4, 2),
    Band((11, 13, 15), 6, 3),
    Band((17, 19, 21), 9, 5),
    Band((23, 25, 27, 29), 12, 6),
)
# The grid steps between the C1 units of one S2 unit.
SPACING = 2
MARGIN = BANDS[-1].sizes[-1] // 2
MIN_SIDE = BANDS[-1].square + SPACING * BANDS[-1].stride

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def hmax(image: Grey) -> Singles:
    """The 256 C2 responses to an image."""
    return c2([s2(layer) for layer in c1(image)])


def s1(image: Grey, size: int) -> Singles:
    """Orientation x row x column: a filter's absolute product with each patch, over its norm.

    The filter is a second derivative of a Gaussian, `size` pixels wide. The image's edge pixels
    continue outwards.
    """
    if not any(size in band.sizes for band in BANDS):
        raise InputError(f"S1's sizes are the odd numbers from 7 to 29, not {size}.")
    return _strongest_s1(_padded(image), (size,))


def c1(image: Grey) -> list[Singles]:
    """For each band, orientation x row x column: the largest S1 response of sizes and places."""
    padded = _padded(image)
    return [_pool(_strongest_s1(padded, sizes), square, stride) for sizes, square, stride in BANDS]


def s2(band: Singles) -> Singles:
    """Type x row x column: Gaussians, with centre and sigma 1, of 2 x 2 units of one C1 band.

    A type's digits in base 4 are the orientations at top left, top right, bottom left and right.
    """
    one = np.exp(-np.square(band - 1) / 2)
    two = (one[:, None, :, :-SPACING] * one[:, :, SPACING:]).reshape(16, len(one[0]), -1)
    four = two[:, None, :-SPACING] * two[:, SPACING:]
    return four.reshape(256, *four.shape[2:])


def c2(bands: list[Singles]) -> Singles:
    """Each S2 type's largest response, over places and bands."""
    return np.max([band.max(axis=(1, 2)) for band in bands], axis=0)


def _padded(image: Grey) -> tuple[Singles, NDArray[np.float64]]:
    """The image with a margin, and the running totals of its levels and of their squares."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim != 2 or min(image.shape) < MIN_SIDE:
        raise InputError(
            f"HMAX takes a 2-D array of 8-bit grey levels, at least {MIN_SIDE} px a side, "
            f"not {image.dtype} of shape {image.shape}."
        )
    levels = np.pad(image, MARGIN, "edge").astype(np.float32, order="C")
    # Totals of whole numbers are exact, so an empty patch has a norm of exactly 0.
    totals = np.zeros((2, len(levels) + 1, len(levels[0]) + 1))
    totals[:, 1:, 1:] = levels, levels**2
    return levels, totals.cumsum(axis=1).cumsum(axis=2)


def _strongest_s1(padded: tuple[Singles, NDArray[np.float64]], sizes: tuple[int, ...]) -> Singles:
    shape = (len(ORIENTATIONS), *(side - 2 * MARGIN for side in padded[0].shape))
    strongest = np.zeros(shape, np.float32)
    for size in sizes:
        _raise_to_s1(strongest, *padded, *_separated(size))
    return strongest


@cache
def _separated(size: int) -> tuple[Singles, Singles]:
    """The filters of one size, as sums of four that each take a pass down and a pass across.

    Returns a Gaussian and its two derivatives, from the middle outwards, and each orientation's
    weights on the second derivatives across, down and mixed, and on the patch's sum.
    """
    x = np.arange(-(size // 2), size // 2 + 1) / (size / 4)
    bell, slope, curve = profiles = np.array([x**0, x, x**2 - 1]) * np.exp(-(x**2) / 2)
    bases = np.array([np.outer(bell, curve), np.outer(curve, bell), np.outer(slope, slope)])
    sin, cos = np.sin(np.radians(ORIENTATIONS)), np.cos(np.radians(ORIENTATIONS))
    weights = np.column_stack([sin**2, cos**2, 2 * sin * cos])
    filters = weights @ bases.reshape(3, -1)
    weights = np.column_stack([weights, -filters.mean(axis=1)])
    weights /= size * filters.std(axis=1, keepdims=True)
    # The kernel adds the taps in mirrored pairs, which counts the middle one twice.
    profiles[:, size // 2] /= 2
    return profiles[:, size // 2 :].astype(np.float32), weights.astype(np.float32)


@kernel
def _raise_to_s1(
    strongest: Singles,
    levels: Singles,
    totals: NDArray[np.float64],
    taps: Singles,
    weights: Singles,
) -> None:
    # Inner loops index slices from 0, which lets the compiler use vector instructions.
    half, wide, width = len(taps[0]) - 1, len(levels[0]), strongest.shape[2]
    down, parts = np.empty((3, wide), np.float32), np.empty((5, width), np.float32)
    by_bell, by_slope, by_curve = down[0], down[1], down[2]
    xx, yy, xy, sums, scale = parts[0], parts[1], parts[2], parts[3], parts[4]
    first, last = MARGIN - half, MARGIN + half + 1
    for row in range(strongest.shape[1]):
        for power, box in enumerate((sums, scale)):
            top, bottom = totals[power, row + first], totals[power, row + last]
            a, b, c, d = bottom[last:], bottom[first:], top[last:], top[first:]
            for i in range(width):
                box[i] = a[i] - b[i] - c[i] + d[i]
        if not np.count_nonzero(scale):
            continue
        for i in range(width):
            scale[i] = np.float32(1) / np.sqrt(scale[i]) if scale[i] > 0 else np.float32(0)
        down[:], parts[:3] = 0, 0
        for k in range(half + 1):
            bell, slope, curve = taps[0, k], taps[1, k], taps[2, k]
            above, below = levels[row + MARGIN - k], levels[row + MARGIN + k]
            for i in range(wide):
                both, difference = below[i] + above[i], below[i] - above[i]
                by_bell[i] += bell * both
                by_slope[i] += slope * difference
                by_curve[i] += curve * both
        for k in range(half + 1):
            _add_pair(xx, by_bell, k, taps[2, k], taps[2, k])
            _add_pair(yy, by_curve, k, taps[0, k], taps[0, k])
            _add_pair(xy, by_slope, k, -taps[1, k], taps[1, k])
        for orientation in range(len(weights)):
            out, (p, q, r, s) = strongest[orientation, row], weights[orientation]
            for i in range(width):
                product = p * xx[i] + q * yy[i] + r * xy[i] + s * sums[i]
                out[i] = max(out[i], abs(product) * scale[i])


@kernel
def _add_pair(out: Singles, line: Singles, k: int, on_left: float, on_right: float) -> None:
    left, right = line[MARGIN - k :], line[MARGIN + k :]
    for i in range(len(out)):
        out[i] += on_left * left[i] + on_right * right[i]


def _pool(responses: Singles, square: int, stride: int) -> Singles:
    """The maximum of each whole square."""
    for _ in range(2):
        starts = responses.shape[1] - square + 1
        shifted = [responses[:, k : k + starts : stride] for k in range(square)]
        responses = np.ascontiguousarray(np.max(shifted, axis=0).swapaxes(1, 2))
    return responses
