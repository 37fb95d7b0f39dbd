"""Drift models: what sets the mean drift `v` of the "same" accumulator on each trial.

A model is a `DriftModel` in `DRIFT_MODELS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy import float32 as f32

from fit.drift_models.scaled_distances import ScaledDistances
from fit.likelihood import DriftFunction
from fit.numerics.compiled import Floats, Singles, inlined, inner
from fit.numerics.vector_math import exp32
from lookalike.errors import InputError

FREE = "free"


@dataclass(frozen=True)
class Prior:
    """The mean and the SD of the normal priors of a parameter's `mu` and of its `sigma`."""

    mu: tuple[float, float]
    sigma: tuple[float, float]
    bounded: bool = True  # whether the parameter and its mu must be positive


# Our defaults, where the paper's priors would decide verdicts. A drift of 0.5 is chance, and the
# paper's participants have 0.4 to 0.75. Their g is from 0.02 to 0.2.
CELL_PRIOR = Prior(mu=(0.5, 0.3), sigma=(0, 0.15), bounded=False)
G_WIDTH = 0.1


@dataclass(frozen=True)
class Parameter:
    """One of a drift model's parameters. It is positive, and each participant has their own.

    Attributes:
        name: Its name in the results.
        m: Its `mu` and `sigma` have the default prior normal(m, m).
        start: A plausible value, around which the chains begin.
        relative: Whether only its ratios to the other relative parameters matter.
        fair: A prior that replaces normal(m, m), except under `--priors paper`.
    """

    name: str
    m: float = 1.0
    start: float = 1.0
    relative: bool = False
    fair: Prior | None = None


Design = tuple[list[Parameter], Floats]


@dataclass(frozen=True)
class DriftModel:
    """What sets the drift on each trial. Add one to `DRIFT_MODELS`, under a key such as "+linear".

    Attributes:
        design: Takes one category's trials and their distances, whose `values` has one for each
            trial. Returns the parameters, and the columns that `function` needs: column x trial.
        function: Takes one participant's parameters, their columns and an array `v`, all in single
            precision. It fills `v` and returns 0.0. Numba compiles it, so it must use plain loops
            and make no new array.
    """

    design: Callable[[pd.DataFrame, ScaledDistances], Design]
    function: DriftFunction


def similarity_design(trials: pd.DataFrame, distances: ScaledDistances) -> Design:
    return _similarity_parameters(distances), distances.values[None]


def similarity_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    """psi / (psi + beta), where psi = exp(-c * distance)."""
    c, beta = parameters[0], parameters[1]
    for i in range(len(v)):
        v[i] = _similarity(c, beta, columns[0, i])
    return 0.0


def free_design(trials: pd.DataFrame, distances: ScaledDistances) -> Design:
    cells = sorted(trials.loc[trials["fitted"], "cell"].unique())
    columns = np.array([trials["cell"] == cell for cell in cells], dtype=np.float64)
    return [Parameter(f"v_{cell}", m=3.0, start=0.5, fair=CELL_PRIOR) for cell in cells], columns


def within_cells_design(trials: pd.DataFrame, distances: ScaledDistances) -> Design:
    """The cell's drift, minus g times how much further apart than the cell's mean the pair is."""
    parameters, cells = free_design(trials, distances)
    cell_means = cells @ distances.values / cells.sum(axis=1)
    columns = np.vstack([cells, cell_means @ cells - distances.values])
    # With raw distances, g is in their unit.
    normal = (0, G_WIDTH / distances.typical)
    g = Parameter("g", start=0.1 / distances.typical, fair=Prior(mu=normal, sigma=normal))
    return [*parameters, g], columns


def linear_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    _weighted_sum(parameters, columns, v)
    return 0.0


def weights_design(trials: pd.DataFrame, distances: ScaledDistances) -> Design:
    on_dimensions = distances.on_dimensions()
    weights = [Parameter(f"w_{k + 1}", relative=True) for k in range(len(on_dimensions))]
    return [*_similarity_parameters(distances), *weights], on_dimensions


def weights_drift(parameters: Singles, columns: Singles, v: Singles) -> float:
    """Similarity at the weighted distance, with the weights rescaled to a mean of 1."""
    weights, total = parameters[2:], f32(0)
    for weight in weights:
        total += weight
    _weighted_sum(weights, columns, v)
    c, beta, rescale = parameters[0], parameters[1], f32(len(weights)) / total
    for i in range(len(v)):
        v[i] = _similarity(c, beta, np.sqrt(v[i] * rescale))
    return 0.0


def _similarity_parameters(distances: ScaledDistances) -> list[Parameter]:
    return [Parameter("c", start=1 / distances.typical), Parameter("beta", start=0.5)]


@inlined
def _similarity(c: f32, beta: f32, distance: f32) -> f32:
    return f32(1) / (f32(1) + beta * exp32(c * distance))


@inner
def _weighted_sum(weights: Singles, columns: Singles, out: Singles) -> None:
    out[:] = 0
    for k in range(len(weights)):
        weight = weights[k]
        for i in range(len(out)):
            out[i] += weight * columns[k, i]


FREE_MODEL = DriftModel(free_design, linear_drift)
# By what follows a front end's name in a model's name.
DRIFT_MODELS = {
    "": DriftModel(similarity_design, similarity_drift),
    "+free": DriftModel(within_cells_design, linear_drift),
    "+weights": DriftModel(weights_design, weights_drift),
}
FAMILIES = DRIFT_MODELS  # the name that the manual of 0.1.0 gave it
BUILT_IN_MODELS = (FREE_MODEL, *DRIFT_MODELS.values())


def parse_model(model: str) -> tuple[str | None, DriftModel]:
    """The name of the distances that a model uses, if any, and its declaration."""
    if model == FREE:
        return None, FREE_MODEL
    name, plus, kind = model.partition("+")
    if name in ("", FREE) or plus + kind not in DRIFT_MODELS:
        forms = ", ".join(f"NAME{suffix}" for suffix in DRIFT_MODELS)
        raise InputError(f"There is no model {model!r}. A model is {FREE}, or one of {forms}.")
    return name, DRIFT_MODELS[plus + kind]
