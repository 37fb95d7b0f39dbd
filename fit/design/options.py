"""Everything that a user can set about a fit."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, field_serializer, model_validator

from fit.models.declaration import PriorSetting
from lookalike.settings import Settings, read_toml

# A TOML file, or its content: {"mu_t0": {"mean": 0.2, "sd": 0.1}}. Or `PAPER`.
Priors: TypeAlias = str | Path | Mapping[str, Any] | None
PAPER = "paper"
LONGEST_WINDOW = 120


class FitOptions(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    lapse: float = Field(default=0.02, ge=0, lt=1)
    # Unless it is set, a cut in the data can raise it: see `fit.design.rt_window`.
    min_rt: float = Field(default=0.2, ge=0, le=60)
    # The default suits the data: see `fit.design.rt_window`.
    max_rt: float | None = Field(default=None, gt=0, allow_inf_nan=True)
    raw_distances: bool = False
    # By group parameter, such as `mu_A`. A TOML file's path will do too.
    priors: dict[str, PriorSetting] = {}  # noqa: RUF012 - pydantic copies defaults
    # Whether the paper's models have the paper's priors, wherever `priors` is silent.
    paper_priors: bool = False
    # Multiplies every prior's SD.
    prior_width: float = Field(default=1.0, gt=0)
    # Moves the prior of every mu that is not an effect, by this many of its SDs.
    prior_shift: float = 0.0
    sampler: Literal["default", "paper"] = "default"
    # The bulk ESS that every group parameter must reach. It can only be raised.
    min_ess: int = Field(default=400, ge=400, le=20_000)
    # Per chain, with warm-up.
    max_sweeps: int = Field(default=100_000, ge=1100)
    target_error: float = Field(default=0.3, ge=0.01)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """The options among a function's `arguments`, less those that are None."""
        given = {name: arguments.get(name) for name in cls.model_fields}
        return cls.checked({k: v for k, v in given.items() if v is not None}, "Options")

    @model_validator(mode="before")
    @classmethod
    def _read_priors(cls, values: Any) -> Any:
        priors = values.get("priors") or {}
        if isinstance(priors, str | Path):
            path = Path(priors)
            if not (priors := {"base": PAPER} if str(priors) == PAPER else read_toml(path)):
                raise ValueError(f"priors: {path} is empty")
        if isinstance(priors, Mapping) and priors.get("base") == PAPER:
            others = {name: prior for name, prior in priors.items() if name != "base"}
            return {**values, "priors": others, "paper_priors": True}
        return {**values, "priors": priors}

    @field_serializer("max_rt")
    def _as_json_allows(self, max_rt: float | None) -> float | str | None:
        return "inf" if max_rt == math.inf else max_rt

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        if self.max_rt is not None and not self.max_rt > self.min_rt:
            raise ValueError("max_rt must be above min_rt")
        if self.max_rt is not None and LONGEST_WINDOW < self.max_rt < math.inf:
            raise ValueError(f"max_rt is in seconds, and is at most {LONGEST_WINDOW}, or inf")
        if self.max_rt == math.inf and self.lapse:
            raise ValueError("a lapse is uniform over the window, so max_rt inf needs lapse 0")
        return self
