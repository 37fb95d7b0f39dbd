"""A set of stimuli: exemplars of each family at each view, with masks and a manifest."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import Field, field_validator

from stimuli.camera import outline_of, portrait, posed
from stimuli.families import FAMILIES, Family
from stimuli.rendering.image_sets import Angles, Elevation, Picture, SetSettings, write_image_set
from stimuli.rendering.masks import scrambled_parts
from stimuli.solids import Vector

# The share of the picture that a family's average object covers from the front.
AREA = 0.21
# Random tries for each new exemplar. More would space them further apart, towards the extremes.
CANDIDATES = 8


class ObjectSet(SetSettings):
    """Which objects to draw, and how. Angles are in degrees."""

    families: tuple[str, ...] = Field(default=tuple(FAMILIES), min_length=1)
    exemplars: int = Field(default=50, ge=2, le=2000)
    angles: Angles = (10, 30)
    elevation: Elevation = 15
    variation: float = Field(default=0.9, ge=0.1, le=1)

    @field_validator("families")
    @classmethod
    def _known(cls, families: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in families if name not in FAMILIES]:
            raise ValueError(f"there is no {unknown[0]!r}. Choose from {', '.join(FAMILIES)}")
        return tuple(dict.fromkeys(families))


def render_objects(
    out: str | Path,
    *,
    families: Sequence[str] = tuple(FAMILIES),
    exemplars: int = 50,
    angles: Sequence[float | str] = (10, 30),
    elevation: float = 15,
    pixels: int = 256,
    variation: float = 0.9,
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Draw novel objects, a mask for each family and a manifest into a folder.

    An image depends on neither the other families nor the number of exemplars, so a larger set with
    the same seed extends a smaller one.

    Args:
        out: The folder. One that holds other stimuli is refused. A rerun with the same options
            draws only the files that are missing.
        families: Any of plim1, plim2, korb1, korb2 and vosk.
        exemplars: Objects in each family, from 2 to 2,000.
        angles: One view for each turn about the vertical, in degrees.
        elevation: Degrees from which the camera looks down.
        pixels: Each image's width and height, from 32 to 2,048.
        variation: From 0.1 to 1. Less makes a family's objects more alike.
        seed: Another seed gives other objects.
        progress: Whether to show a progress bar.

    Returns:
        The folder's manifest, as `read_manifest` gives it.

    Example:
        >>> from stimuli import render_objects
        >>> manifest = render_objects("few", families=["korb1"], exemplars=2, pixels=32)
        >>> list(manifest["image"])
        ['korb1_01_1.png', 'korb1_01_2.png', 'korb1_02_1.png', 'korb1_02_2.png', 'korb1_mask.png']
    """
    options = {
        "families": families,
        "exemplars": exemplars,
        "angles": angles,
        "elevation": elevation,
        "pixels": pixels,
        "variation": variation,
        "seed": seed,
    }
    settings = ObjectSet.checked(options, "Options")
    pictures = list(object_pictures(settings))
    return write_image_set(Path(out), pictures, settings.model_dump(mode="json"), progress=progress)


def object_pictures(settings: ObjectSet) -> Iterator[Picture]:
    """Each family's exemplars at each view, and then its mask. Nothing is drawn yet."""
    for name in settings.families:
        family, key = FAMILIES[name], [settings.seed, *name.encode()]
        shape_rng, mask_rng = np.random.default_rng(key).spawn(2)
        middle = np.full(len(family.dimensions), 0.5)
        spread = spread_out(settings.exemplars, len(middle), rng=shape_rng)
        positions = middle + settings.variation * (spread - middle)
        # Every exemplar covers the area that the family's average one covers at that view.
        average = family.shape(middle)
        front = outline_of(posed(average, 0)).area
        views = [outline_of(posed(average, a, settings.elevation)).area for a in settings.angles]
        for number, position in enumerate(positions, start=1):
            for view, (angle, area) in enumerate(zip(settings.angles, views, strict=True), start=1):
                yield Picture(
                    {
                        "image": f"{name}_{number:02}_{view}.png",
                        "category": name,
                        "object": f"{name}_{number:02}",
                        "view": str(view),
                        "role": "object",
                        "angle": angle,
                        **{f"shape_{i}": share for i, share in enumerate(position, start=1)},
                    },
                    partial(_draw, family, position, angle, AREA * area / front, settings),
                )
        side = np.sqrt(front / AREA)
        yield Picture(
            {"image": f"{name}_mask.png", "category": name, "role": "mask"},
            partial(scrambled_parts, family.parts(middle), side, settings.pixels, rng=mask_rng),
        )


def spread_out(count: int, dimensions: int, *, rng: np.random.Generator) -> Vector:
    """Random points in the unit cube, each the one of a few candidates furthest from the rest."""
    points = rng.random((1, dimensions))
    while len(points) < count:
        candidates = rng.random((CANDIDATES, dimensions))
        nearest = np.linalg.norm(candidates[:, None] - points, axis=2).min(axis=1)
        points = np.vstack([points, candidates[nearest.argmax()]])
    return points


def _draw(
    family: Family, position: Vector, angle: float, area: float, settings: ObjectSet
) -> Image.Image:
    shape = posed(family.shape(position), angle, settings.elevation)
    return portrait(shape, area=area, pixels=settings.pixels)
