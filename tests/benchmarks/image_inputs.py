"""Inputs of any size for the commands that take images."""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from PIL import Image

PATTERN = "{category}/{object}"


def photos(folder, count, *, size=(1600, 1200), categories=2):
    """Write JPEG files that fit `PATTERN`, and return their folder.

    Like photographs, they have shapes at every scale and some grain, and so take about as long
    to decode. Those of a category share their broadest shapes.
    """
    folder = Path(folder)
    grain = Image.fromarray(_noise(np.random.default_rng(0), *size))

    def save(number):
        category = number % categories
        rng = np.random.default_rng([1, number])
        picture = Image.fromarray(_noise(np.random.default_rng([2, category]), 4, 3))
        for width, share in ((8, 0.5), (40, 0.3), (200, 0.15)):
            detail = Image.fromarray(_noise(rng, width, width * 3 // 4))
            picture = Image.blend(picture.resize(detail.size), detail, share)
        path = folder / f"kind{category}" / f"photo{number:04}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = picture.resize(size, Image.Resampling.BILINEAR)
        Image.blend(picture, grain, 0.06).save(path, quality=90)

    Parallel(-1, prefer="threads")(map(delayed(save), range(count)))
    return folder


def _noise(rng, width, height):
    return rng.integers(0, 256, (height, width, 3), dtype=np.uint8)
