"""Named feature vectors, and the distances between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lookalike.errors import InputError
from lookalike.notebook import PREVIEW, preview_html
from stimuli.geometry.distance_tables import DistanceMatrix
from stimuli.geometry.squared_distances import squared_among_rows

METRICS = ("euclidean", "cosine", "correlation")
# These bound the memory: a table of this many images takes 800 MB.
MAX_IMAGES = 10_000
MAX_FEATURE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Features:
    """A vector of features for each image, from `image_features` or an array of your own.

    Attributes:
        images: The images' names.
        values: The features, with one row for each image.
        source: What messages call them.
        made_with: The front end, its weights and their revision, if lookalike computed them.
        image_hashes: The SHA-256 of each image's file, if lookalike computed them.

    Example:
        >>> import numpy as np
        >>> from stimuli import Features
        >>> Features(("a", "b"), np.array([[0, 0], [3, 4]])).distances().between(["a"], ["b"])
        array([5.])
    """

    images: tuple[str, ...]
    values: NDArray[Any]
    source: str = "the features"
    made_with: Mapping[str, Any] = field(default_factory=dict)
    image_hashes: Mapping[str, str] = field(default_factory=dict)

    def distances(self, metric: str = "euclidean") -> DistanceMatrix:
        """The distance between every two images.

        Args:
            metric: "euclidean", or "cosine" or "correlation" for 1 minus that similarity.

        Returns:
            The distances, with the record of these features.
        """
        check_request(len(self.images), metric, self.source)
        values = self.checked_values()
        squared = squared_among_rows(
            values, None if metric == "euclidean" else self._standardisers(metric)
        )
        if not squared.any():
            raise InputError(f"{self.source}: every image has the same features.")
        # Between vectors of length 1, the squared distance is twice 1 minus the cosine.
        table = (
            np.sqrt(squared, squared) if metric == "euclidean" else np.divide(squared, 2, squared)
        )
        return DistanceMatrix(
            self.images, table, metric, self.source, self.made_with, self.image_hashes
        )

    def checked_values(self) -> NDArray[Any]:
        """Refuse features that are not one row of finite numbers for each image.

        Returns:
            `values`, as an array.
        """
        values = np.asarray(self.values)
        if values.ndim != 2 or not values.size or len(values) != len(self.images):
            raise InputError(f"{self.source} must have one row for each image.")
        for name, row in zip(self.images, values, strict=True):
            if not np.isfinite(row).all():
                raise InputError(f"{self.source}: {name!r} has missing or infinite features.")
        return values

    def __repr__(self) -> str:
        return f"<Features: shape {np.shape(self.values)}, from {self.source}>"

    def _repr_html_(self) -> str:
        corner = self.checked_values()[:PREVIEW, :PREVIEW]
        return preview_html(self, pd.DataFrame(corner, self.images[:PREVIEW]))

    def _standardisers(self, metric: str) -> NDArray[np.float64]:
        """Each row's shift, and its length after that shift."""
        found = np.empty((len(self.images), 2))
        for i, (name, row) in enumerate(zip(self.images, np.asarray(self.values), strict=True)):
            if (row == (row[0] if metric == "correlation" else 0)).all():
                raise InputError(
                    f"{self.source}: every feature of {name!r} is {row[0]:g}, so it has no "
                    f"{metric} distance. Use the euclidean metric, or leave the image out."
                )
            shift = row.mean(dtype=np.float64) if metric == "correlation" else np.float64(0)
            found[i] = shift, np.sqrt(np.square(row - shift).sum())
        return found


def check_request(count: int, metric: str, source: str) -> None:
    """Refuse an unknown metric, or a `count` of images from `source` that is out of range."""
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. Choose from {', '.join(METRICS)}.")
    if not 2 <= count <= MAX_IMAGES:
        raise InputError(f"{source}: distances need from 2 to {MAX_IMAGES} images, not {count}.")
