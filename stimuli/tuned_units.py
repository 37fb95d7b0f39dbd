"""Units that cover a stimulus space and know no labels: view-tuned, and view-invariant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from lookalike.errors import InputError
from lookalike.settings import Settings
from stimuli.features import Features
from stimuli.geometry.squared_distances import Floats, squared_among_rows, squared_to_centres

# With a unit for each image, training decomposes a square matrix of this side, in cubic time.
MAX_EXEMPLARS = 3000


class Covering(Settings):
    """The defaults are one unit per image, every feature, and a sigma that suits the features."""

    units: int | None = Field(default=None, ge=1)
    afferents: int | None = Field(default=None, ge=1)
    sigma: float | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class TunedUnits:
    """Units that cover a stimulus space, each a Gaussian around a centre. Build them with `cover`.

    Attributes:
        centres: Each unit's preferred features, shaped unit x feature.
        connected: Whether each unit listens to each feature. Those are its afferents.
        sigma: The Gaussians' width.
        made_with: The record of the front end whose features they take.

    Example:
        >>> import numpy as np
        >>> from stimuli import Features, TunedUnits
        >>> features = Features(("a", "b", "c", "d"), np.array([[0.0], [1], [5], [6]]))
        >>> TunedUnits.cover(features, sigma=1).respond(features)[0].round(2)
        array([1.  , 0.61, 0.  , 0.  ])
    """

    centres: NDArray[Any]
    connected: NDArray[np.bool_]  # unit x feature
    sigma: float
    made_with: Mapping[str, Any]

    @classmethod
    def cover(
        cls,
        features: Features,
        *,
        units: int | None = None,
        afferents: int | None = None,
        sigma: float | None = None,
        rng: np.random.Generator | None = None,
    ) -> "TunedUnits":
        """Place units over the space that some images span.

        Args:
            features: The training images' features.
            units: This many tuned units, placed by k-means. The default is one on each training
                image.
            afferents: How many features a tuned unit listens to: those that are strongest at its
                centre. The default is all.
            sigma: The tuned units' width. The default is the median distance from the images to the
                centres, leaving out those of 0.
            rng: The random numbers for k-means, which are needed only with `units`.

        Returns:
            The units.
        """
        options = {"units": units, "afferents": afferents, "sigma": sigma}
        settings, values = Covering.checked(options, "Options"), features.checked_values()
        check_exemplars(len(values))
        if (afferents := settings.afferents or values.shape[1]) > values.shape[1]:
            raise InputError(f"afferents is {afferents}, but there are {values.shape[1]} features.")
        if not np.ptp(values, axis=0).any():
            raise InputError(f"{features.source}: every image has the same features.")
        centres = values if settings.units is None else _k_means(values, settings.units, rng)
        connected = np.ones(centres.shape, dtype=bool)
        if afferents < values.shape[1]:
            for wires, centre in zip(connected, centres, strict=True):
                wires[np.argsort(centre, kind="stable")[:-afferents]] = False
        if (sigma := settings.sigma) is None:
            squared = squared_to_centres(values, centres, connected)
            if not squared.any():
                raise InputError("No unit's afferents tell the images apart. Use more afferents.")
            # Distances that are 0 but for rounding are those of an image from its own unit.
            sigma = float(np.median(np.sqrt(squared[squared > 1e-10 * squared.max()])))
        return cls(centres, connected, sigma, _front_end_of(features))

    def respond(self, features: Features) -> Floats:
        """Each unit's exp(-d^2 / (2 sigma^2)), where d is the distance over its afferents.

        Args:
            features: Any images' features, computed as the training images' were.

        Returns:
            The activity, shaped image x unit.
        """
        values = features.checked_values()
        if _front_end_of(features) != self.made_with or values.shape[1] != self.centres.shape[1]:
            raise InputError(
                f"{features.source} are not from the front end and settings that the units were "
                "tuned with. Compute both sets of features in the same way."
            )
        squared = squared_to_centres(values, self.centres, self.connected)
        return np.exp(-squared / (2 * self.sigma**2))

    def __repr__(self) -> str:
        afferents = self.connected[0].sum()
        return (
            f"<TunedUnits: {len(self.centres)} with {afferents} afferents, sigma {self.sigma:.3g}>"
        )


class InvariantUnits:
    """A unit for each object, which takes the maximum of the units tuned to its views.

    Args:
        views: Tuned units, one for each view of each object.
        objects: The object of each of those units, in order.

    Example:
        >>> import numpy as np
        >>> from stimuli import Features, InvariantUnits, TunedUnits
        >>> features = Features(("a", "b", "c", "d"), np.array([[0.0], [1], [5], [6]]))
        >>> units = InvariantUnits(TunedUnits.cover(features), ["oak", "oak", "elm", "elm"])
        >>> units.respond(features).shape
        (4, 2)
    """

    def __init__(self, views: TunedUnits, objects: Iterable[Any]) -> None:
        self.views = views
        self.codes, self.objects = pd.factorize(pd.Series(list(objects)), use_na_sentinel=False)
        if len(self.codes) != len(views.centres):
            raise InputError(f"There are {len(self.codes)} objects for {len(views.centres)} units.")

    def respond(self, features: Features) -> Floats:
        """The strongest response among each object's views.

        Args:
            features: Any images' features, computed as the training images' were.

        Returns:
            The activity, shaped image x object, in the order of the attribute `objects`.
        """
        return pd.DataFrame(self.views.respond(features).T).groupby(self.codes).max().to_numpy().T


def check_exemplars(count: int) -> None:
    """Refuse a `count` of training images that is over the limit."""
    if count > MAX_EXEMPLARS:
        raise InputError(f"The limit is {MAX_EXEMPLARS} training images, not {count}.")


def _front_end_of(features: Features) -> dict[str, Any]:
    return {key: value for key, value in features.made_with.items() if key != "images_sha256"}


def _k_means(values: NDArray[Any], count: int, rng: np.random.Generator | None) -> Floats:
    """The best of 20 starts. A cluster that ends up empty gives no unit."""
    # Here, because importing SciPy takes longer than a small CBF without k-means.
    from scipy.cluster.vq import kmeans, vq

    from stimuli.geometry.scaling import classical_scaling

    if count > len(values):
        raise InputError(f"units is {count}, but there are only {len(values)} images to cluster.")
    if rng is None:
        raise InputError("k-means starts at random, so give rng=np.random.default_rng(SEED).")
    if values.shape[1] <= len(values):
        points = values - values.mean(axis=0, dtype=np.float64)
    else:
        # However many their features, the images span no more dimensions than their number.
        points = classical_scaling(np.sqrt(squared_among_rows(values)), len(values))
    # SciPy stops at an absolute change, so the points get a spread of 1.
    points = points / np.sqrt(points.var(axis=0).sum())
    cluster = vq(points, kmeans(points, count, rng=rng)[0])[0]
    return np.array(
        [values[cluster == c].mean(axis=0, dtype=np.float64) for c in np.unique(cluster)]
    )
