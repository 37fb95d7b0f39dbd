"""The solids that objects are made of. x points right, y up and z at the viewer."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Vector = NDArray[np.float64]


class Kind(IntEnum):
    """Which formula in `camera.ray_marching` gives the distance to a solid."""

    LIMB = 0
    ELLIPSOID = 1
    BOX = 2
    RING = 3
    DRUM = 4
    ARC = 5


@dataclass(frozen=True)
class Solid:
    """A solid in its own frame, whose axes are the columns of `axes`.

    `reach` is the radius of a sphere that holds it. It melts into the solids listed before it
    over the distance `blend`.
    """

    kind: Kind
    centre: Vector
    axes: NDArray[np.float64]
    size: tuple[float, float, float, float]
    reach: float
    blend: float


Shape = list[Solid]


def turn(x: float = 0, y: float = 0, z: float = 0) -> NDArray[np.float64]:
    """A rotation by these degrees about z, then about y, then about x."""
    return Rotation.from_euler("zyx", [z, y, x], degrees=True).as_matrix()


def moved(shape: Shape, rotation: ArrayLike | None = None, offset: ArrayLike = 0) -> Shape:
    """A shape rotated about the origin and then shifted."""
    matrix = np.eye(3) if rotation is None else np.asarray(rotation)
    return [
        replace(solid, centre=matrix @ solid.centre + np.asarray(offset), axes=matrix @ solid.axes)
        for solid in shape
    ]


def limb(start: ArrayLike, end: ArrayLike, first: float, last: float, blend: float = 0.05) -> Shape:
    """A cone with round ends, whose radius goes from `first` at `start` to `last` at `end`.

    Like every solid, it melts into those listed before it over the distance `blend`.
    """
    span = np.subtract(end, start, dtype=np.float64)
    length = float(np.linalg.norm(span))
    if length <= abs(first - last):
        return ellipsoid(start if first > last else end, [max(first, last)] * 3, blend)
    along = span / length
    # A limb is round, so any two axes across it will do.
    across = np.linalg.svd(along[None])[2]
    axes = np.column_stack([across[1], along, across[2]])
    slope = (first - last) / length
    size = (length / 2, first, last, slope)
    centre = np.asarray(start) + span / 2
    return [Solid(Kind.LIMB, centre, axes, size, length / 2 + max(first, last), blend)]


def arc(
    start: ArrayLike,
    heading: float,
    bend: float,
    length: float,
    first: float,
    last: float,
    blend: float = 0.08,
) -> tuple[Shape, Vector]:
    """A limb that curves in the x-y plane, and the point where it ends.

    It sets out `heading` degrees anticlockwise from +x, and turns by `bend` degrees, up to 360.
    `length` is measured along the curve, and the other arguments are as in `limb`.
    """
    half_angle = np.radians(max(abs(bend), 0.01)) / 2
    radius = length / (2 * half_angle)
    axes = turn(z=heading + bend / 2) @ np.diag([1, np.copysign(1, bend), 1])
    along, across = radius * np.sin(half_angle), radius * (1 - np.cos(half_angle))
    middle = np.asarray(start) - axes @ [-along, across, 0]
    reach = np.hypot(along, across) + max(first, last)
    solid = Solid(Kind.ARC, middle, axes, (length / 2, first, last, radius), reach, blend)
    return [solid], middle + axes @ [along, across, 0]


def ellipsoid(centre: ArrayLike, radii: ArrayLike, blend: float = 0.05) -> Shape:
    """An ellipsoid with these `radii` along x, y and z."""
    x, y, z = np.asarray(radii, dtype=np.float64)
    return _upright(Kind.ELLIPSOID, centre, (x, y, z, 0), max(x, y, z), blend)


def box(centre: ArrayLike, half: ArrayLike, rounding: float = 0.03, blend: float = 0.02) -> Shape:
    """A box with these half-widths, whose edges are rounded with the radius `rounding`."""
    x, y, z = np.asarray(half, dtype=np.float64)
    size = (x, y, z, min(rounding, x, y, z))
    return _upright(Kind.BOX, centre, size, float(np.linalg.norm([x, y, z])), blend)


def ring(centre: ArrayLike, radius: float, thickness: float, blend: float = 0.02) -> Shape:
    """A ring around the y axis: a tube of radius `thickness` along a circle of `radius`."""
    return _upright(Kind.RING, centre, (radius, thickness, 0, 0), radius + thickness, blend)


def drum(
    centre: ArrayLike, half_height: float, bottom: float, top: float, blend: float = 0.02
) -> Shape:
    """A cylinder or cut cone around the y axis, with these radii and slightly rounded rims."""
    rounding = min(0.02, half_height / 2, bottom, top)
    size = (half_height - rounding, bottom - rounding, top - rounding, rounding)
    return _upright(Kind.DRUM, centre, size, float(np.hypot(half_height, max(bottom, top))), blend)


def _upright(
    kind: Kind,
    centre: ArrayLike,
    size: tuple[float, float, float, float],
    reach: float,
    blend: float,
) -> Shape:
    return [Solid(kind, np.asarray(centre, dtype=np.float64), np.eye(3), size, reach, blend)]
