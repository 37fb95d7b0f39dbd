"""Units that cover a stimulus space and know no labels: view-tuned, and view-invariant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy.cluster.vq import kmeans

from lookalike.errors import InputError
from lookalike.settings import Settings
from stimuli.features import BLOCK, Features

Floats = NDArray[np.float64]

MAX_EXEMPLARS = 3000


class Covering(Settings):
    """The defaults are one unit per image, every feature, and a sigma that suits the features."""

    units: int | None = Field(default=None, ge=1)
    afferents: int | None = Field(default=None, ge=1)
    sigma: float | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class TunedUnits:
    """Stimulus-space-covering units, each a Gaussian around a centre. Build them with `cover`."""

    centres: NDArray[Any]
    connected: NDArray[np.bool_]  # unit x feature
    sigma: float
    made_with: Mapping[str, Any]

    @classmethod
    def cover(
        cls, features: Features, *, rng: np.random.Generator | None = None, **options: Any
    ) -> "TunedUnits":
        """A unit for each image, or `units` of them by k-means, which draws on `rng`.

        Each listens to the `afferents` features that are strongest at its centre. `sigma` is by
        default the median distance from the images to the centres, leaving out those of 0.
        """
        settings, values = Covering.checked(options, "Options"), _finite(features)
        check_exemplars(len(values))
        if (afferents := settings.afferents or values.shape[1]) > values.shape[1]:
            raise InputError(f"afferents is {afferents}, but there are {values.shape[1]} features.")
        if not np.ptp(values, axis=0).any():
            raise InputError(f"{features.source}: every image has the same features.")
        centres = values if settings.units is None else _k_means(values, settings.units, rng)
        connected = np.zeros(centres.shape, dtype=bool)
        for wires, centre in zip(connected, centres, strict=True):
            wires[np.argsort(centre, kind="stable")[-afferents:]] = True
        if (sigma := settings.sigma) is None:
            squared = _squared_distances(values, centres, connected)
            if not squared.any():
                raise InputError("No unit's afferents tell the images apart. Use more afferents.")
            sigma = float(np.median(np.sqrt(squared[squared > 1e-10 * squared.max()])))
        return cls(centres, connected, sigma, _front_end_of(features))

    def respond(self, features: Features) -> Floats:
        """Image x unit: exp(-d^2 / (2 sigma^2)), where d is the distance over the afferents."""
        values = _finite(features)
        if _front_end_of(features) != self.made_with or values.shape[1] != self.centres.shape[1]:
            raise InputError(
                f"{features.source} are not from the front end and settings that the units were "
                "tuned with. Compute both sets of features in the same way."
            )
        squared = _squared_distances(values, self.centres, self.connected)
        return np.exp(-squared / (2 * self.sigma**2))


class InvariantUnits:
    """A unit for each object, which takes the maximum of the units tuned to its views."""

    def __init__(self, views: TunedUnits, objects: Iterable[Any]) -> None:
        """`objects` names the object of each of the view-tuned units, in order."""
        self.views = views
        self.codes, self.objects = pd.factorize(pd.Series(list(objects)), use_na_sentinel=False)
        if len(self.codes) != len(views.centres):
            raise InputError(f"There are {len(self.codes)} objects for {len(views.centres)} units.")

    def respond(self, features: Features) -> Floats:
        """Image x object, in the order of `objects`."""
        return pd.DataFrame(self.views.respond(features).T).groupby(self.codes).max().to_numpy().T


def check_exemplars(count: int) -> None:
    if count > MAX_EXEMPLARS:
        raise InputError(f"The limit is {MAX_EXEMPLARS} training images, not {count}.")


def _front_end_of(features: Features) -> dict[str, Any]:
    return {key: value for key, value in features.made_with.items() if key != "images_sha256"}


def _finite(features: Features) -> NDArray[Any]:
    values = np.asarray(features.values)
    if values.ndim != 2 or not values.size or len(values) != len(features.images):
        raise InputError(f"{features.source} must have one row for each image.")
    if not (finite := np.isfinite(values).all(axis=1)).all():
        name = features.images[int(finite.argmin())]
        raise InputError(f"{features.source}: {name!r} has missing or infinite features.")
    return values


def _k_means(values: NDArray[Any], count: int, rng: np.random.Generator | None) -> Floats:
    """The best of 20 starts. A cluster that ends up empty gives no unit."""
    if count > len(values):
        raise InputError(f"units is {count}, but there are only {len(values)} images to cluster.")
    if rng is None:
        raise InputError("k-means starts at random, so give rng=np.random.default_rng(SEED).")
    # SciPy stops at an absolute change, so the features get a spread of 1.
    middle = values.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.square(values - middle).sum(axis=1).mean())
    return kmeans((values - middle) / spread, count, rng=rng)[0] * spread + middle


def _squared_distances(
    values: NDArray[Any], centres: NDArray[Any], connected: NDArray[np.bool_]
) -> Floats:
    squared = np.zeros((len(values), len(centres)))
    for first in range(0, values.shape[1], BLOCK):
        block = np.s_[:, first : first + BLOCK]
        middle = centres[block].mean(axis=0, dtype=np.float64)
        x, c = values[block] - middle, (centres[block] - middle) * connected[block]
        squared += x**2 @ connected[block].T - 2 * x @ c.T + np.square(c).sum(axis=1)
    return squared.clip(0)
