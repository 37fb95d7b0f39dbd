"""The priors of the group parameters: the paper's by default, or the user's."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from fit.accumulators.lba import RACE_PARAMETERS
from fit.design.options import FitOptions, Normal
from fit.drift_models import Parameter
from fit.hierarchy.truncated_normal import GroupPrior
from lookalike.errors import InputError

LEVELS = ("mu", "sigma")
RACE_PRIORS = [Parameter(name, {"B": 0.4, "t0": 0.3}.get(name, 1.0)) for name in RACE_PARAMETERS]
# One file of priors or one population may serve models that are not all in use at once.
BUILT_IN = re.compile(r"c|beta|g|w(_\d+)?|v(_(same|different)){0,2}")


def group_names(parameters: Iterable[str]) -> list[str]:
    """`mu_A`, `mu_B`, ..., `sigma_A`, ...: the order of a flattened `group` array."""
    names = list(parameters)
    return [f"{level}_{name}" for level in LEVELS for name in names]


def names_for(parameter: str) -> tuple[str, str]:
    """A parameter's own name, and that of its kind: `v` stands for every cell, `w` every weight."""
    return parameter, parameter.split("_")[0] if parameter[:2] in ("v_", "w_") else parameter


def group_prior(parameters: Sequence[Parameter], options: FitOptions) -> GroupPrior:
    def normal(level: str, parameter: Parameter) -> tuple[float, float]:
        given = (options.priors.get(f"{level}_{name}") for name in names_for(parameter.name))
        chosen = next(filter(None, given), Normal(mean=parameter.m, sd=parameter.m))
        return chosen.mean, chosen.sd * options.prior_width

    return GroupPrior(
        np.array([[normal(level, parameter) for parameter in parameters] for level in LEVELS]),
        np.flatnonzero([parameter.relative for parameter in parameters]),
    )


def refuse_unknown(names: Iterable[str], parameters: Iterable[str], what: str) -> None:
    """Check that each name is that of a group parameter, of these models or of a built-in one."""
    in_use = list(dict.fromkeys(parameters))
    for name in names:
        level, _, parameter = name.partition("_")
        # A cell or a weight that is not among those in use is a mistake, and would be ignored.
        elsewhere = BUILT_IN.fullmatch(parameter) and not any(
            other[:2] == parameter[:2] for other in in_use if other[:2] in ("v_", "w_")
        )
        if level not in LEVELS or not (parameter in in_use or elsewhere):
            known = ", ".join(group_names(in_use))
            raise InputError(f"{what}: there is no parameter {name!r}. These models have {known}.")
