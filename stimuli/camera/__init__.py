"""Pictures of shapes, framed and exposed so that neither size nor brightness gives one away."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from stimuli.camera import ray_marching
from stimuli.solids import Shape, moved, turn

# Every shape's mean grey level: the middle of the range, which leaves room for light and shade.
BRIGHTNESS = 128
# The side of the silhouette that measures a shape. More would equate areas better, and cost time.
PROBE_PIXELS = 144
# The longer side of an outline never takes more than this share of the picture's side.
MAX_FILL = 0.98


@dataclass(frozen=True)
class Outline:
    """A silhouette's area, and the centre and longer side of the box around it."""

    area: float
    centre: tuple[float, float]
    extent: float


def posed(shape: Shape, angle: float, elevation: float = 15) -> Shape:
    """Turn a shape to the view from which it is to be drawn.

    Args:
        shape: A list of solids, from `animal` or `stimuli.solids`.
        angle: Its turn about the vertical, in degrees.
        elevation: Degrees from which the camera looks down.

    Returns:
        The turned shape, for `portrait`.

    Example:
        >>> from stimuli import animal, posed
        >>> facing_us = posed(animal([1, 0, 0, 0, 0, 0]), angle=-90)
    """
    return moved(shape, turn(x=elevation, y=angle))


def outline_of(shape: Shape) -> Outline:
    """Measure the silhouette of a posed shape, in the shape's own units."""
    scene = ray_marching.scene_of(shape)
    centres = np.array([solid.centre[:2] for solid in shape])
    reaches = np.array([[solid.reach + solid.blend] for solid in shape])
    low, high = (centres - reaches).min(axis=0), (centres + reaches).max(axis=0)
    xs, ys = (np.linspace(low[axis], high[axis], PROBE_PIXELS) for axis in (0, 1))
    covered = ray_marching.silhouette(scene, xs, ys)
    pitch = (high - low) / (PROBE_PIXELS - 1)
    ends = np.array([xs[covered.any(axis=0)][[0, -1]], ys[covered.any(axis=1)][[0, -1]]])
    x, y = ends.mean(axis=1)
    return Outline(covered.sum() * pitch.prod(), (x, y), (np.ptp(ends, axis=1) + 2 * pitch).max())


def portrait(shape: Shape, *, area: float, pixels: int = 256) -> Image.Image:
    """Draw a shape, centred and scaled to cover a given share of the picture.

    Args:
        shape: A list of solids, usually from `posed`.
        area: The share to cover. A shape that would not fit at that size is made smaller, never cut
            off.
        pixels: The picture's width and height.

    Returns:
        An RGBA image of the shape in grey, with a mean level of 128, on a transparent ground.

    Example:
        >>> from stimuli import portrait, posed
        >>> from stimuli.solids import ellipsoid
        >>> egg = ellipsoid([0, 0, 0], [0.6, 0.4, 0.4])
        >>> portrait(posed(egg, angle=30), area=0.2, pixels=64).size
        (64, 64)
    """
    outline = outline_of(shape)
    side = max(np.sqrt(outline.area / area), outline.extent / MAX_FILL)
    return photograph(shape, outline.centre, side, pixels)


def photograph(shape: Shape, centre: tuple[float, float], side: float, pixels: int) -> Image.Image:
    """A square view on a transparent ground, in which the shape's mean grey is `BRIGHTNESS`.

    Args:
        shape: A posed shape.
        centre: The x and y of the view's middle, in the shape's units.
        side: The view's width, in those units.
        pixels: The picture's width.
    """
    steps = ((np.arange(pixels) + 0.5) / pixels - 0.5) * side
    scene = ray_marching.scene_of(shape)
    grey, opacity = ray_marching.picture(scene, centre[0] + steps, centre[1] - steps)
    grey *= BRIGHTNESS / np.average(grey, weights=opacity)
    # White under the transparent parts suits a program that ignores transparency.
    levels = np.dstack([np.where(opacity > 0, grey, 255), 255 * opacity])
    return Image.fromarray(np.rint(levels.clip(0, 255)).astype(np.uint8)).convert("RGBA")
