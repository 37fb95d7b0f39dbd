"""The stimuli of the CBF simulations, rendered and seen through HMAX without touching the disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from stimuli.features import Features
from stimuli.front_ends import HMAX_SIDE, Extraction, open_front_end
from stimuli.images.files import laid_on
from stimuli.morph_sets import MorphSet, morph_pictures
from stimuli.morph_sets.morph_space import line_morphs
from stimuli.objects import ObjectSet, object_pictures
from stimuli.rendering.image_sets import Picture

NOVEL_EXEMPLARS = 24


@dataclass(frozen=True)
class Stimuli:
    """A table of labels, and each row's features."""

    table: pd.DataFrame
    values: np.ndarray

    @property
    def features(self) -> Features:
        return Features(tuple(self.table["image"]), self.values)

    def __getitem__(self, rows: ArrayLike) -> "Stimuli":
        positions = np.arange(len(self.table))[np.asarray(rows)]
        return Stimuli(self.table.iloc[positions].reset_index(drop=True), self.values[positions])

    def __add__(self, other: "Stimuli") -> "Stimuli":
        table = pd.concat([self.table, other.table], ignore_index=True)
        return Stimuli(table, np.vstack([self.values, other.values]))


def seen_morphs(morphs: pd.DataFrame) -> Stimuli:
    return _seen(morph_pictures(morphs, MorphSet(pixels=HMAX_SIDE)))


@cache
def seen_line_morphs() -> Stimuli:
    """The test stimuli, which are the same for every seed and setting."""
    return seen_morphs(line_morphs())


@cache
def seen_novel_objects() -> Stimuli:
    """Things that are not animals. Their `kind` is their family."""
    settings = ObjectSet(exemplars=NOVEL_EXEMPLARS, angles=(10,), pixels=HMAX_SIDE)
    seen = _seen(p for p in object_pictures(settings) if p.row["role"] == "object")
    return Stimuli(seen.table.assign(kind=seen.table["category"]), seen.values)


def _seen(pictures: Iterable[Picture]) -> Stimuli:
    listed, front_end = list(pictures), open_front_end("hmax", Extraction())

    def see(picture: Picture) -> np.ndarray:
        image = front_end.prepare(laid_on(picture.draw(), front_end.background))
        return front_end.compute(image[None])

    rows = Parallel(-1, prefer="threads")(map(delayed(see), listed))
    return Stimuli(pd.DataFrame([picture.row for picture in listed]), np.vstack(rows))
