"""Draw a folder of stimuli on every core, without ever replacing other stimuli."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from joblib import Parallel, delayed
from PIL import Image
from pydantic import AfterValidator, Field

from lookalike.errors import InputError
from lookalike.files import atomic_path
from lookalike.progress import progress_bars
from lookalike.provenance import versions
from lookalike.records import read_json, write_json
from lookalike.settings import Settings
from stimuli.manifest import MANIFEST, read_manifest, write_manifest

RECORD = "render.json"
# Raise it when the same settings come to give other pictures, or the record changes.
FORMAT_VERSION = 1


def _distinct(angles: tuple[float, ...]) -> tuple[float, ...]:
    if len({angle % 360 for angle in angles}) < len(angles):
        raise ValueError("two of them give the same view")
    return angles


Angles = Annotated[tuple[float, ...], Field(min_length=1, max_length=72), AfterValidator(_distinct)]
Elevation = Annotated[float, Field(ge=-90, le=90)]


class SetSettings(Settings):
    """What every rendered set has."""

    pixels: int = Field(default=256, ge=32, le=2048)
    seed: int = Field(default=0, ge=0)


@dataclass(frozen=True)
class Picture:
    """A row of the manifest, and the function that draws its image."""

    row: dict[str, Any]
    draw: Callable[[], Image.Image]


def write_image_set(
    out: Path, pictures: Sequence[Picture], settings: dict[str, Any], *, progress: bool = False
) -> pd.DataFrame:
    """Write the images, a record of `settings` and, last, the manifest, which is returned.

    Files that an earlier run with these settings left are kept, since they may have been edited.
    """
    record = {"format_version": FORMAT_VERSION, "settings": settings}
    _refuse_other_stimuli(out, pictures, settings)
    write_json(out / RECORD, record | {"versions": versions("numba", "numpy")})
    missing = [picture for picture in pictures if not (out / picture.row["image"]).exists()]

    def save(picture: Picture) -> None:
        with atomic_path(out / picture.row["image"]) as partial:
            picture.draw().save(partial)

    with progress_bars(show=progress) as bars:
        saved = Parallel(-1, prefer="threads", return_as="generator")(map(delayed(save), missing))
        list(bars.track(saved, len(missing), description="Rendering"))
    if not (out / MANIFEST).exists():
        write_manifest(pd.DataFrame([picture.row for picture in pictures]), out / MANIFEST)
    return read_manifest(out)


def _refuse_other_stimuli(out: Path, pictures: Sequence[Picture], settings: dict[str, Any]) -> None:
    """Trial tables know images by name, so a name must keep meaning the picture people saw."""
    if (out / RECORD).is_file():
        taken = read_json(out / RECORD, FORMAT_VERSION).get("settings") != settings
    else:
        taken = any(
            (out / name).exists() for name in [MANIFEST, *(p.row["image"] for p in pictures)]
        )
    if taken:
        raise InputError(
            f"{out} holds other stimuli, which would be replaced. Choose a new folder."
        )
