"""Masks: a heap of objects' parts, which shares their features but not their arrangement."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from stimuli.camera import photograph
from stimuli.solids import Shape, moved

# A part is dropped in each cell of a grid of this side. More leave fewer gaps, and take longer.
GRID = 9
# Any more, and neighbouring parts would melt into one lump.
MAX_BLEND = 0.03


def scrambled_parts(
    parts: list[Shape], side: float, pixels: int, *, rng: np.random.Generator
) -> Image.Image:
    """Parts drawn at random and turned at random. `side` and `pixels` are as in `photograph`."""
    heap: Shape = []
    for cell in np.ndindex(GRID, GRID):
        part = parts[rng.integers(len(parts))]
        centre = np.mean([solid.centre for solid in part], axis=0)
        reach = max(float(np.linalg.norm(s.centre - centre)) + s.reach for s in part)
        place = ((np.array(cell) + rng.random(2)) / GRID - 0.5) * side
        # Large parts lie further back, where they fill the gaps and hide little.
        depth = rng.uniform(0, 0.15 * side) - 0.8 * reach
        spin = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        heap += moved(moved(part, offset=-centre), spin, [*place, depth])
    # Nearest first, which lets the renderer pass over most of the hidden solids.
    heap = [replace(solid, blend=min(solid.blend, MAX_BLEND)) for solid in heap]
    heap.sort(key=lambda solid: -solid.centre[2])
    return photograph(heap, (0, 0), side, pixels)
