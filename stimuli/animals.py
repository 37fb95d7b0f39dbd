"""Three cats and three dogs. Each is a list of measures, so a morph is their weighted mean."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from lookalike.errors import InputError
from stimuli.solids import Shape, Vector, arc, ellipsoid, limb, moved, turn

# A house cat, a Siamese and a shorthair; a retriever, a shepherd dog and a hound.
PROTOTYPES = ("cat1", "cat2", "cat3", "dog1", "dog2", "dog3")
# Angles are in degrees.
# fmt: off
MEASURES = {
    "body_length":   (0.88, 0.92, 0.80, 0.86, 0.92, 1.02),
    "chest":         (0.19, 0.16, 0.24, 0.28, 0.27, 0.25),
    "hips":          (0.21, 0.17, 0.26, 0.20, 0.18, 0.20),
    "front_height":  (0.60, 0.72, 0.52, 0.76, 0.86, 0.54),
    "hind_height":   (0.66, 0.80, 0.56, 0.78, 0.76, 0.56),
    "leg_width":     (0.060, 0.046, 0.078, 0.072, 0.062, 0.074),
    "neck_length":   (0.34, 0.42, 0.32, 0.50, 0.56, 0.50),
    "neck_angle":    (42, 50, 38, 52, 60, 50),
    "neck_width":    (0.125, 0.095, 0.170, 0.140, 0.135, 0.125),
    "head_size":     (0.200, 0.170, 0.230, 0.185, 0.170, 0.180),
    "head_width":    (1.15, 1.10, 1.22, 0.95, 0.92, 0.90),
    "muzzle_length": (0.150, 0.145, 0.165, 0.330, 0.370, 0.360),
    "muzzle_width":  (0.060, 0.048, 0.066, 0.092, 0.066, 0.078),
    "nose_size":     (0.022, 0.020, 0.024, 0.042, 0.036, 0.042),
    "whiskers":      (0.27, 0.25, 0.30, 0.0, 0.0, 0.0),
    "ear_length":    (0.19, 0.23, 0.16, 0.27, 0.25, 0.40),
    "ear_base":      (0.085, 0.085, 0.085, 0.045, 0.068, 0.045),
    "ear_flap":      (0.030, 0.030, 0.030, 0.090, 0.045, 0.105),
    "ear_droop":     (22, 30, 26, 152, 10, 162),
    "tail_length":   (0.92, 0.98, 0.85, 0.56, 0.72, 0.50),
    "tail_heading":  (140, 170, 115, 175, 235, 145),
    "tail_bend":     (-75, -105, -30, -35, -15, -45),
    "tail_curl":     (120, 60, 130, -20, -50, -20),
    "tail_root":     (0.050, 0.036, 0.066, 0.062, 0.065, 0.052),
    "tail_middle":   (0.046, 0.030, 0.074, 0.046, 0.080, 0.036),
    "tail_tip":      (0.042, 0.026, 0.064, 0.020, 0.025, 0.018),
}
# fmt: on


def animal(weights: ArrayLike) -> Shape:
    """A mixture of three cats and three dogs, as a shape that faces right.

    Args:
        weights: The proportions of cat1, cat2, cat3, dog1, dog2 and dog3. They need not sum to 1.

    Returns:
        A shape, for `posed` and `portrait`.

    Example:
        >>> from stimuli import animal, portrait
        >>> portrait(animal([0, 0, 0, 0.5, 0.3, 0.2]), area=0.16, pixels=64).save("mongrel.png")
    """
    return [solid for part in animal_parts(weights) for solid in part]


def animal_parts(weights: ArrayLike) -> list[Shape]:
    """The trunk, neck, legs, tail and head of `animal(weights)`, each apart, as masks need them."""
    shares = np.asarray(weights, dtype=np.float64)
    if shares.shape != (6,) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise InputError(f"A morph is six weights of 0 or more, for {', '.join(PROTOTYPES)}.")
    m = SimpleNamespace(**{name: np.average(row, weights=shares) for name, row in MEASURES.items()})
    shoulder = np.array([m.body_length / 2, m.front_height, 0])
    hip = np.array([-m.body_length / 2, m.hind_height, 0])
    skull = shoulder + turn(z=m.neck_angle) @ [m.neck_length, 0, 0]
    trunk = limb(shoulder - [0.06, 0, 0], hip + np.array([0.04, 0, 0]), m.chest, m.hips)
    neck = limb(shoulder, skull, 0.8 * m.chest, m.neck_width, 0.06)
    head = moved(_head(m), turn(y=-20, z=-6), skull)
    legs = [leg for side in (1, -1) for leg in _legs(m, shoulder, hip, side)]
    return [trunk, neck, *legs, _tail(m, hip + m.hips * np.array([-0.5, 0.4, 0])), head]


def _tail(m: SimpleNamespace, root: Vector) -> Shape:
    half, onward = m.tail_length / 2, m.tail_heading + m.tail_bend
    tail, middle = arc(root, m.tail_heading, m.tail_bend, half, m.tail_root, m.tail_middle, 0.05)
    return tail + arc(middle, onward, m.tail_curl, half, m.tail_middle, m.tail_tip, 0)[0]


def _head(m: SimpleNamespace) -> Shape:
    size, width = m.head_size, m.head_size * m.head_width
    snout = np.array([m.muzzle_length, -0.33 * size, 0])
    head = ellipsoid([0, 0, 0], [size, 0.92 * size, width], 0.04)
    head += limb([0.3 * size, -0.25 * size, 0], snout, 0.55 * size, m.muzzle_width, 0.03)
    nose = snout + np.array([0.85, 0.45, 0]) * m.muzzle_width
    head += ellipsoid(nose, [m.nose_size, m.nose_size, 1.2 * m.nose_size], 0)
    half = ellipsoid([0.76 * size, 0.22 * size, 0.44 * width], [0.19 * size] * 3, 0)
    ear = limb([0, 0, 0], [0, m.ear_length, 0], m.ear_base, 0.01, 0.02)
    ear += ellipsoid([0, m.ear_length / 2, 0], [m.ear_flap, m.ear_length / 2, 0.03], 0.01)
    # A hanging ear starts further out, or it would lie inside the head.
    out = (0.52 + 0.4 * m.ear_droop / 160) * width
    half += moved(ear, turn(x=m.ear_droop), [-0.15 * size, 0.6 * size, out])
    for tilt in (-4, 16):
        whisker = turn(x=tilt) @ [0, 0, m.whiskers]
        half += limb(snout, snout + whisker, 0.008, 0.005, 0)
    return head + half + moved(half, np.diag([1.0, 1, -1]))


def _legs(m: SimpleNamespace, shoulder: Vector, hip: Vector, side: int) -> list[Shape]:
    """The front and the hind leg of one side, in mid-stride."""
    width, z = m.leg_width, side * 0.5 * m.hips
    paw = [1.5 * width, 0.8 * width, 1.1 * width]
    x = shoulder[0] - 0.07 * side
    front = limb([shoulder[0], shoulder[1] - 0.05, z], [x, width, z], 1.6 * width, 0.8 * width)
    front += ellipsoid([x + 0.5 * width, 0.8 * width, z], paw, 0.02)
    x = hip[0] - 0.11 * side
    knee, hock = [x + 0.08, 0.58 * hip[1], z], [x - 0.08, 0.3 * hip[1], z]
    hind = limb([hip[0] + 0.03, hip[1] - 0.03, z], knee, 0.68 * m.hips, 1.35 * width)
    hind += limb(knee, hock, 1.35 * width, 0.85 * width, 0)
    hind += limb(hock, [x - 0.05, width, z], 0.85 * width, 0.8 * width, 0)
    hind += ellipsoid([x - 0.05 + 0.5 * width, 0.8 * width, z], paw, 0.02)
    return [front, hind]
