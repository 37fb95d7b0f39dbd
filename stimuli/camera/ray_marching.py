"""The renderer's kernels: parallel rays march along -z through a signed distance field."""

from math import atan2, cos, sin, sqrt

import numpy as np
from numba import njit
from numpy.typing import NDArray

from stimuli.solids import Kind, Shape

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Point = tuple[float, float, float]

# Where a solid's numbers stand in its row of a scene.
KIND, CENTRE, AXES, SIZE, REACH, BLEND = 0, 1, 4, 13, 17, 18
FAR = 1e9
# Without a least step, a ray that skims a surface would hardly advance.
MIN_STEP = 0.004
# Unit vectors towards the lights: the main one at the upper left, and a weak one at the right.
KEY_LIGHT = (-0.45, 0.6, sqrt(1 - 0.45**2 - 0.6**2))
FILL_LIGHT = (0.8, -0.1, sqrt(1 - 0.8**2 - 0.1**2))
# A pixel that differs this much from a neighbour gets four more rays. With the one through its
# centre, each fifth of its width and of its height then has one.
EDGE_CONTRAST = 0.09
EDGE_RAYS = ((-0.4, 0.2), (-0.2, -0.4), (0.2, 0.4), (0.4, -0.2))

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", forceinline=True)


def scene_of(shape: Shape) -> Floats:
    """One row per solid. Its reach includes the bulge where it melts into others."""
    bulge = max(solid.blend for solid in shape)
    return np.array(
        [[s.kind, *s.centre, *s.axes.T.ravel(), *s.size, s.reach + bulge, s.blend] for s in shape]
    )


@kernel
def _limb(across: float, y: float, half: float, first: float, last: float, slope: float) -> float:
    y += half
    upright = sqrt(1 - slope * slope)
    along = upright * y - slope * across
    if along < 0:
        return sqrt(across * across + y * y) - first
    if along > upright * 2 * half:
        return sqrt(across * across + (y - 2 * half) ** 2) - last
    return across * upright + y * slope - first


@kernel
def _arc(p: Point, half: float, first: float, last: float, radius: float) -> float:
    x, y, z = p[0], radius - p[1], p[2]
    slope = (last - first) / (2 * half)
    off_axis = sqrt((sqrt(x * x + y * y) - radius) ** 2 + z * z)
    # The nearest of the spheres along a tapering axis lies a little towards the thick end.
    along = radius * atan2(x, y) + slope * off_axis
    if abs(along) < half:
        return off_axis * sqrt(1 + slope * slope) - first - slope * (along + half)
    x, y = abs(x) - radius * sin(half / radius), y - radius * cos(half / radius)
    return sqrt(x * x + y * y + z * z) - (first if along < 0 else last)


@kernel
def _drum(across: float, y: float, half: float, bottom: float, top: float) -> float:
    past_cap = abs(y) - half
    past_rim = max(across - (bottom if y < 0 else top), 0.0)
    run, rise = top - bottom, 2 * half
    share = ((across - bottom) * run + (y + half) * rise) / (run * run + rise * rise)
    share = min(max(share, 0.0), 1.0)
    out, up = across - bottom - share * run, y + half - share * rise
    nearest = sqrt(min(past_rim * past_rim + past_cap * past_cap, out * out + up * up))
    return -nearest if out < 0 and past_cap < 0 else nearest


@kernel
def _solid_distance(scene: Floats, i: int, p: Point) -> float:
    u, v, w = p[0] - scene[i, CENTRE], p[1] - scene[i, CENTRE + 1], p[2] - scene[i, CENTRE + 2]
    x = u * scene[i, AXES] + v * scene[i, AXES + 1] + w * scene[i, AXES + 2]
    y = u * scene[i, AXES + 3] + v * scene[i, AXES + 4] + w * scene[i, AXES + 5]
    z = u * scene[i, AXES + 6] + v * scene[i, AXES + 7] + w * scene[i, AXES + 8]
    a, b, c, d = scene[i, SIZE], scene[i, SIZE + 1], scene[i, SIZE + 2], scene[i, SIZE + 3]
    kind = int(scene[i, KIND])
    if kind == Kind.ELLIPSOID:
        # The level's excess over its gradient: exact at the surface, and close to it nearby.
        x, y, z = x / a, y / b, z / c
        level = sqrt(x * x + y * y + z * z)
        return level * (level - 1) / sqrt((x / a) ** 2 + (y / b) ** 2 + (z / c) ** 2 + 1e-18)
    if kind == Kind.BOX:
        x, y, z = abs(x) - a + d, abs(y) - b + d, abs(z) - c + d
        outside = sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2)
        return outside + min(max(x, y, z), 0.0) - d
    if kind == Kind.ARC:
        return _arc((x, y, z), a, b, c, d)
    across = sqrt(x * x + z * z)
    if kind == Kind.LIMB:
        return _limb(across, y, a, b, c, d)
    if kind == Kind.RING:
        return sqrt((across - a) ** 2 + y * y) - b
    return _drum(across, y, a, b, c) - d


@kernel
def _distance(scene: Floats, near: Indices, count: int, p: Point) -> float:
    """The distance from `p` to the smooth union of the first `count` solids in `near`."""
    total = FAR
    for k in range(count):
        i = near[k]
        to = (scene[i, CENTRE] - p[0], scene[i, CENTRE + 1] - p[1], scene[i, CENTRE + 2] - p[2])
        if _dot(to, to) > (total + scene[i, REACH]) ** 2:
            continue
        own, blend = _solid_distance(scene, i, p), scene[i, BLEND]
        overlap = blend - abs(total - own)
        total = min(total, own)
        if overlap > 0:
            total -= overlap * overlap / (4 * blend)
    return total


@kernel
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _step(p: Point, direction: Point, length: float) -> Point:
    return p[0] + length * direction[0], p[1] + length * direction[1], p[2] + length * direction[2]


@kernel
def _unit(v: Point) -> Point:
    return _step((0.0, 0.0, 0.0), v, 1 / sqrt(_dot(v, v) + 1e-30))


@kernel
def _gather(
    scene: Floats, near: Indices, p: Point, direction: Point, margin: float
) -> tuple[int, float, float]:
    """List the solids near a line. Return their count, and the stretch of the line they span."""
    count, enter, leave = 0, FAR, -FAR
    for i in range(len(scene)):
        to = (scene[i, CENTRE] - p[0], scene[i, CENTRE + 1] - p[1], scene[i, CENTRE + 2] - p[2])
        along = _dot(to, direction)
        inside = (scene[i, REACH] + margin) ** 2 - _dot(to, to) + along * along
        if inside > 0:
            near[count] = i
            count += 1
            enter, leave = min(enter, along - sqrt(inside)), max(leave, along + sqrt(inside))
    return count, enter, leave


@kernel
def _depth(scene: Floats, near: Indices, x: float, y: float) -> float:
    """The z at which a ray meets the surface, or -FAR."""
    count, travelled, leave = _gather(scene, near, (x, y, 0.0), (0.0, 0.0, -1.0), 0.0)
    while travelled < leave:
        gap = _distance(scene, near, count, (x, y, -travelled))
        if gap <= 0:
            return -travelled - gap
        travelled += max(gap, MIN_STEP)
    return -FAR


@kernel
def _shade(scene: Floats, near: Indices, p: Point) -> float:
    """Matte clay under a key light with soft shadows, a fill light and occluded ambient light."""
    count, _, _ = _gather(scene, near, p, (0.0, 0.0, -1.0), 0.15)
    gradient = (0.0, 0.0, 0.0)
    for corner in ((1.0, -1.0, -1.0), (-1.0, 1.0, -1.0), (-1.0, -1.0, 1.0), (1.0, 1.0, 1.0)):
        gradient = _step(gradient, corner, _distance(scene, near, count, _step(p, corner, 1e-3)))
    normal = _unit(gradient)

    openness = 1.0
    for height in (0.03, 0.07, 0.13):
        hidden = 1 - _distance(scene, near, count, _step(p, normal, height)) / height
        openness -= 0.3 * min(max(hidden, 0.0), 1.0)

    key, lit = max(_dot(normal, KEY_LIGHT), 0.0), 1.0
    if key > 0:
        start = _step(p, normal, 0.012)
        count, _, leave = _gather(scene, near, start, KEY_LIGHT, 0.1)
        travelled = 0.04
        while travelled < leave and lit > 0:
            gap = _distance(scene, near, count, _step(start, KEY_LIGHT, travelled))
            lit = min(lit, 0.5 + 3 * gap / travelled)
            travelled += max(0.6 * gap, 0.012)
        lit = max(lit, 0.0)
        lit = 0.3 + 0.7 * lit * lit * (3 - 2 * lit)
    highlight = max(_dot(normal, _unit(_step(KEY_LIGHT, (0.0, 0.0, 1.0), 1.0))), 0.0) ** 40
    ambient = 0.032 + 0.018 * normal[1] + 0.07 * max(_dot(normal, FILL_LIGHT), 0.0)
    return (ambient * openness + lit * (0.5 * key * sqrt(key) + 0.2 * highlight)) ** (1 / 2.2)


@kernel
def silhouette(scene: Floats, xs: Floats, ys: Floats) -> NDArray[np.bool_]:
    """Whether the ray through each row's y and each column's x meets the scene."""
    near = np.empty(len(scene), dtype=np.int64)
    covered = np.empty((len(ys), len(xs)), dtype=np.bool_)
    for row in range(len(ys)):
        for column in range(len(xs)):
            covered[row, column] = _depth(scene, near, xs[column], ys[row]) > -FAR
    return covered


@kernel
def _sample(scene: Floats, near: Indices, x: float, y: float) -> tuple[float, float]:
    """One ray's light, and 1 if it meets the surface."""
    z = _depth(scene, near, x, y)
    return (_shade(scene, near, (x, y, z)), 1.0) if z > -FAR else (0.0, 0.0)


@kernel
def picture(scene: Floats, xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """The grey level and the opacity of each pixel, from 0 to 1."""
    near, pitch = np.empty(len(scene), dtype=np.int64), xs[1] - xs[0]
    rough, opacity = np.empty((len(ys), len(xs))), np.empty((len(ys), len(xs)))
    for row in range(len(ys)):
        for column in range(len(xs)):
            rough[row, column], opacity[row, column] = _sample(scene, near, xs[column], ys[row])
    grey = rough.copy()
    for row in range(len(ys)):
        for column in range(len(xs)):
            light, hits, contrast = rough[row, column], opacity[row, column], 0.0
            for i in range(max(row - 1, 0), min(row + 2, len(ys))):
                for j in range(max(column - 1, 0), min(column + 2, len(xs))):
                    contrast = max(contrast, abs(rough[i, j] - light))
            if contrast > EDGE_CONTRAST:
                for u, v in EDGE_RAYS:
                    more, hit = _sample(scene, near, xs[column] + u * pitch, ys[row] + v * pitch)
                    light, hits = light + more, hits + hit
                grey[row, column] = light / max(hits, 1)
                opacity[row, column] = hits / (1 + len(EDGE_RAYS))
    return grey, opacity
