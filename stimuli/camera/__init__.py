"""Pictures of shapes, framed and exposed so that neither size nor brightness gives one away."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from stimuli.camera import ray_marching
from stimuli.solids import Shape, moved, turn

BRIGHTNESS = 128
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
    """A shape turned by `angle` degrees about the vertical, and seen from `elevation` above."""
    return moved(shape, turn(x=elevation, y=angle))


def outline_of(shape: Shape) -> Outline:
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
    """A posed shape, centred and scaled to cover the share `area` of the picture.

    A shape that would not fit at that size is made smaller, never cut off.
    """
    outline = outline_of(shape)
    side = max(np.sqrt(outline.area / area), outline.extent / MAX_FILL)
    return photograph(shape, outline.centre, side, pixels)


def photograph(shape: Shape, centre: tuple[float, float], side: float, pixels: int) -> Image.Image:
    """A square view on a transparent ground, in which the shape's mean grey is `BRIGHTNESS`."""
    steps = ((np.arange(pixels) + 0.5) / pixels - 0.5) * side
    scene = ray_marching.scene_of(shape)
    grey, opacity = ray_marching.picture(scene, centre[0] + steps, centre[1] - steps)
    grey *= BRIGHTNESS / np.average(grey, weights=opacity)
    # White under the transparent parts suits a program that ignores transparency.
    levels = np.dstack([np.where(opacity > 0, grey, 255), 255 * opacity])
    return Image.fromarray(np.rint(levels.clip(0, 255)).astype(np.uint8)).convert("RGBA")
