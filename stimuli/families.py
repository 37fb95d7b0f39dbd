"""Five families of novel objects: two of plims, two of korbs, and the vosks.

A family is a function from a few numbers, each between 0 and 1, to the parts of one exemplar.
Every exemplar has the same parts in the same places, and the numbers only reshape them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stimuli.solids import Shape, Vector, arc, box, drum, ellipsoid, limb, moved, ring, turn

# Gives the exemplar's value of a named dimension, whose range is from low to high.
Dial = Callable[[str, float, float], float]


@dataclass(frozen=True)
class Family:
    """A family of objects, whose `design` asks a `Dial` for each number that shapes one."""

    design: Callable[[Dial], list[Shape]]

    @property
    def dimensions(self) -> list[str]:
        """The names of the numbers that shape an exemplar, in the manifest's order."""
        names: list[str] = []

        def note(name: str, low: float, high: float) -> float:
            names.append(name)
            return (low + high) / 2

        self.design(note)
        return names

    def parts(self, position: Vector) -> list[Shape]:
        """The parts of the exemplar at a position in the unit cube of `dimensions`."""
        shares = iter(position)
        return self.design(lambda _, low, high: low + next(shares) * (high - low))

    def shape(self, position: Vector) -> Shape:
        """The whole exemplar at a position in the unit cube of `dimensions`."""
        return [solid for part in self.parts(position) for solid in part]


def _both_sides(shape: Shape) -> list[Shape]:
    return [shape, moved(shape, np.diag([-1.0, 1, 1]))]


def plim1(dial: Dial) -> list[Shape]:
    """A gourd with a lip, a collar, three leaves, and two raised arms that end in buds."""
    belly, neck = dial("belly_width", 0.35, 0.48), dial("neck_height", 0.25, 0.45)
    body = ellipsoid([0, -0.45, 0], [belly, dial("belly_height", 0.27, 0.38), belly])
    body += limb([0, -0.3, 0], [0, neck, 0], 0.17, 0.08, 0.2)
    collar = ring([0, neck - 0.1, 0], dial("collar_width", 0.1, 0.17), 0.06, 0.06)
    length, spread = dial("leaf_length", 0.17, 0.26), dial("leaf_spread", 38, 68)
    leaf = ellipsoid([0, length, 0], [dial("leaf_width", 0.065, 0.115), length, 0.06])
    leaves = [moved(leaf, turn(z=side * spread), [0, neck, 0]) for side in (-1, 0, 1)]
    bend, reach = dial("arm_bend", 35, 95), dial("arm_length", 0.48, 0.66)
    arm, hand = arc([0.24, -0.3, 0], 5, bend, reach, 0.09, 0.045)
    arm += ellipsoid(hand, [dial("bud_size", 0.075, 0.135)] * 3)
    lip = [dial("lip_width", 0.13, 0.25), 0.06, dial("lip_depth", 0.14, 0.24)]
    return [body, collar, *leaves, *_both_sides(arm), ellipsoid([0, -0.45, belly - 0.04], lip)]


def plim2(dial: Dial) -> list[Shape]:
    """A top-heavy gourd on a foot, with a lip, horns, and two hanging arms that end in buds."""
    belly, neck = dial("belly_width", 0.33, 0.45), dial("neck_width", 0.08, 0.14)
    body = ellipsoid([0, 0.2, 0], [belly, dial("belly_height", 0.27, 0.38), belly])
    body += limb([0, 0.1, 0], [0, -0.52, 0], 0.17, neck, 0.2)
    foot = dial("foot_width", 0.25, 0.41)
    base = ellipsoid([0, -0.62, 0], [foot, dial("foot_height", 0.07, 0.13), foot], 0.1)
    bend, reach = dial("horn_bend", -60, 35), dial("horn_length", 0.34, 0.52)
    horn, _ = arc([0.12, 0.4, 0], 70, bend, reach, 0.09, 0.03)
    bend, reach = dial("arm_bend", 55, 115), dial("arm_length", 0.48, 0.66)
    arm, hand = arc([0.28, 0.17, 0], 0, -bend, reach, 0.09, 0.045)
    arm += ellipsoid(hand, [dial("bud_size", 0.075, 0.135)] * 3)
    lip = [dial("lip_width", 0.13, 0.25), 0.06, dial("lip_depth", 0.14, 0.24)]
    lip_part = ellipsoid([0, 0.2, belly - 0.04], lip)
    return [body, base, *_both_sides(horn), *_both_sides(arm), lip_part]


def korb1(dial: Dial) -> list[Shape]:
    """A block on two slanted plates, with a ring on a mast, a funnel and a shelf."""
    width, height = dial("block_width", 0.36, 0.5), dial("block_height", 0.17, 0.27)
    block = box([0, 0, 0], [width, height, 0.25], dial("block_rounding", 0.02, 0.11))
    length = dial("leg_length", 0.24, 0.35)
    plate = box([0, -length, 0], [0.05, length, dial("leg_depth", 0.11, 0.22)])
    leg = moved(plate, turn(z=dial("leg_slant", 4, 28)), [0.23, -0.1, 0])
    radius, top = dial("ring_radius", 0.13, 0.22), height + dial("mast_height", 0.1, 0.26)
    hoop = ring([0, 0, 0], radius, dial("ring_thickness", 0.04, 0.07))
    mast = drum([-0.15, top / 2, 0], top / 2, 0.07, 0.05)
    mast += moved(hoop, turn(x=90), [-0.15, top + radius, 0])
    reach = dial("funnel_length", 0.12, 0.2)
    funnel = drum([0, width + reach - 0.04, 0], reach, 0.07, dial("funnel_mouth", 0.11, 0.24))
    shelf = box([0, 0, 0.3], [dial("shelf_width", 0.1, 0.25), 0.05, 0.2])
    return [block, *_both_sides(leg), mast, moved(funnel, turn(z=-90)), shelf]


def korb2(dial: Dial) -> list[Shape]:
    """An upright block on a cone, with two slanted plates on top, a ring on an arm and a shelf."""
    width, height = dial("block_width", 0.19, 0.3), dial("block_height", 0.3, 0.42)
    block = box([0, 0, 0], [width, height, 0.22], dial("block_rounding", 0.02, 0.11))
    length = dial("fin_length", 0.19, 0.3)
    plate = box([0, length, 0], [0.045, length, dial("fin_depth", 0.1, 0.2)])
    fin = moved(plate, turn(z=-dial("fin_slant", 12, 45)), [0.08, height - 0.1, 0])
    tall = dial("cone_height", 0.13, 0.21)
    cone = drum([0, 0.03 - height - tall, 0], tall, dial("cone_width", 0.22, 0.4), 0.09)
    radius, end = dial("ring_radius", 0.13, 0.22), width + dial("arm_length", 0.08, 0.22)
    hoop = ring([0, 0, 0], radius, dial("ring_thickness", 0.04, 0.07))
    arm = drum([0, end / 2, 0], end / 2, 0.07, 0.05) + moved(hoop, turn(x=90), [0, end + radius, 0])
    shelf = box([width + 0.08, -0.08, 0], [dial("shelf_length", 0.16, 0.3), 0.05, 0.15])
    return [block, *_both_sides(fin), cone, moved(arm, turn(z=90)), shelf]


def vosk(dial: Dial) -> list[Shape]:
    """A coil with a knob at its tip, a row of spines and a flared mouth."""
    tightness, stretch = dial("coil_tightness", 0.8, 0.85), dial("coil_stretch", -0.15, 0.3)
    girths = dial("coil_girth", 0.16, 0.22) * dial("coil_taper", 0.82, 0.87) ** np.arange(8)
    length, sweep = dial("spine_length", 0.12, 0.28), dial("spine_sweep", -45, 45)
    first, last = dial("spine_base", 0.06, 0.1), dial("spine_tip", 0.015, 0.04)
    coil, spines, joint = [], [], np.zeros(3)
    for i in range(7):
        heading = 180 - 60 * i
        span = 0.72 * tightness**i * (1 + stretch * np.cos(np.radians(2 * heading - 60)))
        # Each piece is a sixth of a turn, and joins the last without a bulge.
        piece, joint = arc(joint, heading, -60, span, girths[i], girths[i + 1], 0.0)
        coil += piece
        if i < 5:
            outward, scale = heading + 30, 0.9**i
            root = joint + turn(z=outward) @ [0.6 * girths[i + 1], 0, 0]
            spine, _ = arc(root, outward, sweep, 0.08 + length * scale, first * scale, last, 0.05)
            spines.append(spine)
    coil += ellipsoid(joint, [dial("knob_size", 0.08, 0.14)] * 3)
    reach = dial("mouth_length", 0.14, 0.26)
    mouth = drum([0, reach, 0], reach, girths[0], dial("mouth_width", 0.23, 0.33), 0.02)
    return [coil, *spines, moved(mouth, turn(y=-dial("mouth_turn", 0, 25), z=-90))]


FAMILIES = {design.__name__: Family(design) for design in (plim1, plim2, korb1, korb2, vosk)}
