"""Categorical basis functions (Riesenhuber and Poggio): supervised units over unlabelled ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lookalike.errors import InputError
from stimuli.features import Features
from stimuli.geometry.distance_tables import DistanceMatrix
from stimuli.geometry.squared_distances import Floats
from stimuli.images.names import match_names

# The ridge penalties to choose from, as shares of the inputs' largest squared singular value.
# They run from halving the strongest direction to almost no shrinkage.
PENALTIES = 10.0 ** -np.arange(0, 10.5, 0.5)
# Inputs that vary less than this over the training images carry only rounding.
MIN_ACTIVITY_RANGE = 1e-9


class Units(Protocol):
    """Anything that can be a CBF's input."""

    def respond(self, features: Features) -> ArrayLike:
        """The activity of each unit, shaped image x unit."""


@dataclass(frozen=True)
class ReadOut:
    """What training gives a CBF: the linear map from its inputs to its category units."""

    classes: pd.Index
    weights: Floats  # input x class
    bias: Floats
    penalty: float
    # Each training image's responses, from weights that were fitted without its object.
    held_out: pd.DataFrame


class CBF:
    """Categorical basis functions: a unit per class, trained to give 1 for it and -1 for others.

    Args:
        inputs: Tuned units, invariant units or other fitted CBFs. Fitting changes none of them, so
            any number of schemes can share them.

    Example:
        >>> import numpy as np
        >>> from stimuli import CBF, Features, TunedUnits
        >>> features = Features(("a", "b", "c", "d"), np.array([[0.0], [1], [5], [6]]))
        >>> cbf = CBF(TunedUnits.cover(features)).fit(features, ["cat", "cat", "dog", "dog"])
        >>> list(cbf.predict(features))
        ['cat', 'cat', 'dog', 'dog']
    """

    def __init__(self, *inputs: Units) -> None:
        if not inputs:
            raise InputError("A CBF needs some units as its input.")
        self.inputs = inputs
        self._read_out: ReadOut | None = None

    @property
    def read_out(self) -> ReadOut:
        """The fitted weights, their penalty, and the responses to left-out objects."""
        if self._read_out is None:
            raise InputError("This CBF has not been trained. Call its fit first.")
        return self._read_out

    def fit(
        self, features: Features, labels: Iterable[Any], *, objects: Iterable[Any] | None = None
    ) -> Self:
        """Train by ridge regression, with the penalty that best predicts left-out objects.

        Args:
            features: The training images' features.
            labels: Each image's class, in order, or as a Series indexed by image name.
            objects: Each image's object, likewise, so that its views are left out together. By
                default each image is an object of its own.

        Returns:
            This CBF.
        """
        codes, classes = _coded(labels, features, "labels")
        if len(classes) < 2:
            raise InputError(f"A CBF needs two or more classes, and all are {classes[0]!r}.")
        groups = np.arange(len(codes))
        if objects is not None:
            groups = _coded(objects, features, "objects")[0]
        for code, name in enumerate(classes):
            if len(np.unique(groups[codes == code])) < 2:
                raise InputError(f"The class {name!r} has one object. A CBF needs two or more.")
        targets = np.where(codes[:, None] == np.arange(len(classes)), 1.0, -1.0)
        activity = self._activity(features)
        _refuse_silence(activity)
        weights, bias, penalty, held_out = _ridge(activity, targets, groups)
        self._read_out = ReadOut(
            classes, weights, bias, penalty, _frame(held_out, features, classes)
        )
        return self

    def respond(self, features: Features) -> pd.DataFrame:
        """The category units' activity.

        Args:
            features: Any images' features, computed as the training images' were.

        Returns:
            A row for each image and a column for each class.
        """
        fitted = self.read_out
        outputs = self._activity(features) @ fitted.weights + fitted.bias
        return _frame(outputs, features, fitted.classes)

    def predict(self, features: Features) -> pd.Series:
        """Classify images.

        Args:
            features: Any images' features, computed as the training images' were.

        Returns:
            For each image, the class of the most active unit.
        """
        return self.respond(features).idxmax(axis=1)

    def distances(self, features: Features) -> DistanceMatrix:
        """How far apart images are for the category units.

        Args:
            features: Any images' features, computed as the training images' were.

        Returns:
            The Euclidean distances between the images' responses.
        """
        return output_distances(self.respond(features), features)

    def __repr__(self) -> str:
        state = f"{len(self._read_out.classes)} classes" if self._read_out else "not trained"
        return f"<CBF: {state}>"

    def _activity(self, features: Features) -> Floats:
        return np.hstack([np.asarray(units.respond(features)) for units in self.inputs])


def output_distances(outputs: pd.DataFrame, features: Features, **record: Any) -> DistanceMatrix:
    """Distances between a CBF's `outputs` for `features`. `record` joins their `made_with`."""
    made_with = dict(features.made_with) | {"cbf": {"classes": list(map(str, outputs)), **record}}
    name = features.made_with.get("front_end", "features")
    made_with["front_end"] = f"CBF on {name}"
    return replace(
        features, values=outputs.to_numpy(), source="the CBF's outputs", made_with=made_with
    ).distances()


def _frame(outputs: Floats, features: Features, classes: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(outputs, pd.Index(features.images, name="image"), classes)


def _coded(values: Iterable[Any], features: Features, what: str) -> tuple[np.ndarray, pd.Index]:
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and values.index.inferred_type == "string":
        if not values.index.is_unique:
            raise InputError(f"The {what} name an image twice.")
        values = values.iloc[match_names(features.images, list(values.index), f"the {what}")]
    column = pd.Series(list(values))
    if len(column) != len(features.images):
        raise InputError(f"There are {len(column)} {what} for {len(features.images)} images.")
    if (empty := column.isna() | (column == "")).any():
        raise InputError(f"The {what} have no entry for {features.images[empty.argmax()]!r}.")
    return pd.factorize(column, sort=True)


def _refuse_silence(activity: Floats) -> None:
    """Units far too wide give every image 1, and units far too narrow all but their own 0."""
    if np.ptp(np.sort(activity, axis=0)[:-1], axis=0).max() < MIN_ACTIVITY_RANGE:
        raise InputError(
            "The units tell no training images apart, other than their own. Change sigma, "
            "or leave it out."
        )


def _ridge(
    inputs: Floats, targets: Floats, groups: np.ndarray
) -> tuple[Floats, Floats, float, Floats]:
    """Weights, a bias that is not penalised, the best penalty, and its held-out predictions."""
    middle, mean = inputs.mean(axis=0), targets.mean(axis=0)
    u, s, vt = np.linalg.svd(inputs - middle, full_matrices=False)
    along = u.T @ (targets - mean)
    members = pd.Series(groups).groupby(groups).indices.values()
    sizes = {len(rows) for rows in members}
    stacks = [np.array([rows for rows in members if len(rows) == size]) for size in sizes]

    def held_out(penalty: float) -> Floats:
        """A left-out group's errors are its residuals over its block of 1 - the hat matrix."""
        shrunk = u * (s**2 / (s**2 + penalty))
        errors = targets - mean - shrunk @ along
        for rows in stacks:
            hat = shrunk[rows] @ u[rows].swapaxes(1, 2) + 1 / len(targets)
            errors[rows] = np.linalg.solve(np.eye(rows.shape[1]) - hat, errors[rows])
        return targets - errors

    penalty = min(PENALTIES * s[0] ** 2, key=lambda p: np.square(held_out(p) - targets).sum())
    weights = vt.T @ (along * (s / (s**2 + penalty))[:, None])
    return weights, mean - middle @ weights, float(penalty), held_out(penalty)
