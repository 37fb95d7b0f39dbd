"""Populations of observers, and draws from them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator
from scipy.special import ndtr, ndtri

from fit.design.priors import LEVELS, group_names, names_for
from fit.hierarchy.truncated_normal import MU, PIN_WIDTH, SIGMA, GroupPrior
from fit.numerics.compiled import Floats
from fit.results.fit import Fit
from lookalike.errors import InputError
from lookalike.settings import Settings, read_toml

# Mu and sigma, rounded from fits to the participants of Annis and Palmeri. Their mu_A is at 0,
# which no interval can cover, so A has a similar distribution with a mu away from that wall.
# c and beta give their accuracy on the example's ResNet50 distances.
DEFAULTS = {
    "A": (0.1, 0.15),
    "B": (0.26, 0.08),
    "t0": (0.14, 0.07),
    "s_same": (0.26, 0.055),
    "s_diff": (0.21, 0.045),
    "c": (1.6, 0.4),
    "beta": (0.25, 0.07),
    "v_same_same": (0.74, 0.12),
    "v_same_different": (0.57, 0.08),
    "v_different_same": (0.44, 0.07),
    "v_different_different": (0.4, 0.08),
    "v_same": (0.65, 0.1),
    "v_different": (0.42, 0.08),
    "g": (0.15, 0.05),
    "w": (1.0, 0.2),
}

PopulationSource: TypeAlias = "Population | Fit | str | Path | Mapping[str, float] | None"


class Population(Settings):
    """Group parameters by name, as in `parameters.csv`. Those not named keep their `DEFAULTS`."""

    values: dict[str, float] = {}  # noqa: RUF012 - pydantic copies defaults
    # Of each participant's parameters between two categories.
    correlation: float = Field(default=0.6, ge=0, le=1)
    # The model whose fit these values are, if they are a fit's.
    model: str | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        for name, value in self.values.items():
            if value < 0 or (value == 0 and name.startswith("sigma")):
                raise ValueError(f"{name} is {value:g}, but parameters and their SDs are positive")
        return self

    @classmethod
    def load(cls, source: PopulationSource) -> "Population":
        """From a TOML file, a mapping, or the posterior means of a fit or of its netCDF file."""
        if isinstance(source, Population):
            return source
        if isinstance(source, Fit):
            return cls._from_fit(source, f"The fit of {source.problem.model}")
        if source is None or isinstance(source, Mapping):
            return cls._from_flat(source or {}, "The population")
        if not isinstance(source, str | Path):
            raise InputError('A population is one fit, such as comparison.fits_of("free")[0].')
        path = Path(source)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give one fit's .nc file, or a TOML file.")
        if path.suffix != ".nc":
            return cls._from_flat(read_toml(path), path)
        from fit.netcdf import read_fit

        return cls._from_fit(read_fit(path), path)

    @classmethod
    def _from_fit(cls, fit: Fit, source: object) -> "Population":
        if not fit.converged:
            raise InputError(f"{source} did not converge, so its estimates are no population.")
        if fit.problem.options.raw_distances:
            raise InputError(f"{source} was fitted to raw distances, so its c has other units.")
        means = fit.parameters().set_index("parameter")["mean"]
        return cls(values=means.to_dict(), model=fit.problem.model)

    @classmethod
    def _from_flat(cls, flat: Mapping[str, Any], source: object) -> "Population":
        values = {name: value for name, value in flat.items() if re.match("mu_|sigma_", name)}
        others = {name: value for name, value in flat.items() if name not in values}
        return cls.checked({"values": values} | others, source)

    def group(self, parameters: Sequence[str]) -> Floats:
        """Shaped (mu or sigma) x parameter."""
        defaults = dict(
            zip(group_names(DEFAULTS), np.ravel([*DEFAULTS.values()], "F"), strict=True)
        )

        def value(level: str, parameter: str) -> float:
            for table in (self.values, defaults):
                for name in names_for(parameter):
                    if f"{level}_{name}" in table:
                        return table[f"{level}_{name}"]
            raise InputError(f"The population needs a value for {level}_{parameter}.")

        group = np.array([[value(level, name) for name in parameters] for level in LEVELS])
        weights = [name.startswith("w_") for name in parameters]
        if any(weights) and not group[MU, weights].any():
            raise InputError("The population's weights cannot all have a mu of 0.")
        return group

    def lacks(self, parameters: Iterable[str]) -> list[str]:
        """The parameters that an earlier fit of another model says nothing about."""
        return [name for name in parameters if self.model and f"mu_{name}" not in self.values]


def positive_normal(mean: Floats, sd: Floats, z: Floats) -> Floats:
    """The value of a normal, truncated to be positive, at the quantile of the standard normal z."""
    return np.maximum(mean - sd * ndtri(ndtr(-z) * ndtr(mean / sd)), 1e-12)


def draw_participants(group: Floats, z: Floats) -> Floats:
    """From z shaped parameter x participant."""
    return positive_normal(group[MU, :, None], group[SIGMA, :, None], z)


def draw_from_prior(prior: GroupPrior, *, rng: np.random.Generator) -> Floats:
    mean, sd = np.moveaxis(prior.normals, 2, 0)
    group = positive_normal(mean, sd, rng.standard_normal(mean.shape))
    return pinned(group, prior, np.exp(PIN_WIDTH * rng.standard_normal()))


def pinned(group: Floats, prior: GroupPrior, mean_mu: float = 1.0) -> Floats:
    """The same population, with its relative parameters on the scale that a fit reports."""
    group = group.copy()
    if len(prior.relative):
        group[:, prior.relative] *= mean_mu / group[MU, prior.relative].mean()
    return group
