"""Drift models: what sets the mean drift `v` of the "same" accumulator on each trial.

A model is a function from one category's trials to a `Drift`, listed in `FAMILIES`. Its drift
function is compiled by numba. It gets one participant's parameters and columns in single
precision, fills `v`, and returns 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy import float32 as f32

from fit.compiled import Floats, Singles
from fit.likelihood import DriftFunction
from fit.vector_math import exp32

FREE = "free"


@dataclass(frozen=True)
class Parameter:
    """`m` sets the default prior of both group parameters, normal(m, m). Chains begin near `start`."""

    name: str
    m: float = 1.0
    start: float = 1.0


@dataclass(frozen=True)
class Drift:
    parameters: tuple[Parameter, ...]
    columns: Floats  # column x trial
    function: DriftFunction


@dataclass(frozen=True)
class Stimuli:
    """One category's trials before any exclusion, with a front end's scaled distances."""

    trials: pd.DataFrame
    distance: Callable[[], Floats]
    squared: Callable[[], Floats]  # dimension x trial


SIMILARITY = (Parameter("c"), Parameter("beta", start=0.5))


def similarity_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    """psi / (psi + beta), where psi = exp(-c * distance)."""
    c, beta = parameters[0], parameters[1]
    for i in range(len(v)):
        v[i] = f32(1) / (f32(1) + beta * exp32(c * columns[0, i]))
    return 0.0


def linear_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    v[:] = 0
    for k in range(len(parameters)):
        weight = parameters[k]
        for i in range(len(v)):
            v[i] += weight * columns[k, i]
    return 0.0


def weighted_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    """As `similarity_drift`, with the dimensions' weights rescaled to a mean of 1."""
    weights, total = parameters[2:], f32(0)
    for weight in weights:
        total += weight
    _linear(weights, columns, v)
    c, beta = parameters[0] * np.sqrt(f32(len(weights)) / total), parameters[1]
    for i in range(len(v)):
        v[i] = f32(1) / (f32(1) + beta * exp32(c * np.sqrt(v[i])))
    return 0.0


from fit.compiled import inner

_linear = inner(linear_drift)


def cells(trials: pd.DataFrame) -> pd.Series:
    """Each trial's cell of identity x viewpoint, as `same_different`, or `same` with no viewpoint."""
    identity = trials["same_identity"].map({1: "same", 0: "different"})
    if "viewpoint" not in trials or not trials["viewpoint"].iloc[0]:
        return identity
    return identity + "_" + trials["viewpoint"]


def free(stimuli: Stimuli) -> Drift:
    membership = pd.get_dummies(cells(stimuli.trials))
    parameters = tuple(Parameter(f"v_{cell}", m=3.0, start=0.5) for cell in membership)
    return Drift(parameters, membership.to_numpy(dtype=float).T, linear_drift)


def similarity(stimuli: Stimuli) -> Drift:
    return Drift(SIMILARITY, stimuli.distance()[None], similarity_drift)


def within_cells(stimuli: Stimuli) -> Drift:
    base, distance = free(stimuli), stimuli.distance()
    cell_means = base.columns @ distance / base.columns.sum(axis=1)
    columns = np.vstack([base.columns, cell_means @ base.columns - distance])
    return Drift((*base.parameters, Parameter("g", start=0.1)), columns, linear_drift)


def weighted(stimuli: Stimuli) -> Drift:
    squared = stimuli.squared()
    weights = (Parameter(f"w_{k + 1}") for k in range(len(squared)))
    return Drift((*SIMILARITY, *weights), squared, weighted_drift)


# By what follows a front end's name in a model's name.
FAMILIES: dict[str, Callable[[Stimuli], Drift]] = {
    "": similarity,
    "+free": within_cells,
    "+weights": weighted,
}
