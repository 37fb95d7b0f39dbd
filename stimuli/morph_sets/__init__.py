"""Pictures of cat/dog morphs, with a mask and a manifest for matching by kind."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import Field

from stimuli.animals import PROTOTYPES, animal, animal_parts
from stimuli.camera import outline_of, portrait, posed
from stimuli.morph_sets.morph_space import line_morphs, random_morphs
from stimuli.rendering.image_sets import Angles, Elevation, Picture, SetSettings, write_image_set
from stimuli.rendering.masks import scrambled_parts
from stimuli.solids import Vector

CATEGORY = "animals"
# The morphs' area, as a share of the largest at which the prototypes and their midpoints fit the
# picture. The rest is room for other mixtures, which are not measured.
HEADROOM = 0.9
# The width of the mask's view, in the units of `animals.MEASURES`. More makes its parts smaller.
MASK_SIDE = 2.2


class MorphSet(SetSettings):
    """Which morphs to draw, and how. Without `random`, they are those of `line_morphs`."""

    random: int | None = Field(default=None, ge=6, le=10_000)
    scheme: Literal["cat_dog", "three_class", "breed"] = "cat_dog"
    angles: Angles = (-10,)
    elevation: Elevation = 10


def render_morphs(
    out: str | Path,
    *,
    random: int | None = None,
    scheme: str = "cat_dog",
    angles: Sequence[float | str] = (-10,),
    elevation: float = 10,
    pixels: int = 256,
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Draw morphs of three cats and three dogs, a mask and a manifest into a folder.

    Args:
        out: The folder. One that holds other stimuli is refused. A rerun with the same options
            draws only the files that are missing.
        random: Draw this many random mixtures, from 6 to 10,000. By default, the 126 morphs on the
            lines between the prototypes are drawn.
        scheme: What the manifest's `kind` is: "cat_dog", "three_class" or "breed".
        angles: One view for each turn, in degrees. At 0 an animal faces right.
        elevation: Degrees from which the camera looks down.
        pixels: Each image's width and height, from 32 to 2,048.
        seed: Another seed gives other mixtures and another mask.
        progress: Whether to show a progress bar.

    Returns:
        The folder's manifest, with each scheme's label and each prototype's weight.

    Example:
        >>> from stimuli import render_morphs
        >>> list(render_morphs("pets", random=6, pixels=32)["kind"][:2])
        ['cat', 'dog']
    """
    options = {
        "random": random,
        "scheme": scheme,
        "angles": angles,
        "elevation": elevation,
        "pixels": pixels,
        "seed": seed,
    }
    settings = MorphSet.checked(options, "Options")
    morph_rng, mask_rng = np.random.default_rng(settings.seed).spawn(2)
    if settings.random is None:
        morphs = line_morphs()
    else:
        morphs = random_morphs(settings.random, settings.scheme, rng=morph_rng)
    parts = [part for corner in np.eye(len(PROTOTYPES)) for part in animal_parts(corner)]
    mask = Picture(
        {"image": f"{CATEGORY}_mask.png", "category": CATEGORY, "role": "mask"},
        partial(scrambled_parts, parts, MASK_SIDE, settings.pixels, rng=mask_rng),
    )
    pictures = [*morph_pictures(morphs, settings), mask]
    return write_image_set(Path(out), pictures, settings.model_dump(mode="json"), progress=progress)


def morph_pictures(morphs: pd.DataFrame, settings: MorphSet) -> Iterator[Picture]:
    """Each row of `morphs` at each view. At one view, all cover the same area."""
    areas = [_common_area(angle, settings.elevation) for angle in settings.angles]
    for morph in morphs.to_dict("records"):
        weights = np.array([morph[name] for name in PROTOTYPES])
        for view, (angle, area) in enumerate(zip(settings.angles, areas, strict=True), start=1):
            row = {
                "image": f"{morph['object']}_{view}.png",
                "category": CATEGORY,
                "object": morph["object"],
                "view": str(view),
                "role": "object",
                "kind": morph[settings.scheme],
                "angle": angle,
            }
            yield Picture(row | morph, partial(_draw, weights, angle, area, settings))


@cache
def _common_area(angle: float, elevation: float) -> float:
    pairs = combinations_with_replacement(np.eye(len(PROTOTYPES)), 2)
    shapes = (posed(animal(one + other), angle, elevation) for one, other in pairs)
    return HEADROOM * min(outline.area / outline.extent**2 for outline in map(outline_of, shapes))


def _draw(weights: Vector, angle: float, area: float, settings: MorphSet) -> Image.Image:
    shape = posed(animal(weights), angle, settings.elevation)
    return portrait(shape, area=area, pixels=settings.pixels)
