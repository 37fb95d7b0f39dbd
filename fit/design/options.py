"""Everything that a user can set about a fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from lookalike.settings import Settings, read_toml

# A TOML file, or its content: {"mu_t0": {"mean": 0.2, "sd": 0.1}}.
Priors: TypeAlias = str | Path | Mapping[str, Any] | None


class Normal(Settings):
    """A normal, before it is truncated to be positive."""

    mean: float = Field(ge=0)
    sd: float = Field(gt=0)


class FitOptions(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    lapse: float = Field(default=0.02, ge=0, lt=1)
    # Unless it is set, a cut in the data can raise it: see `fit.design.rt_window`.
    min_rt: float = Field(default=0.2, ge=0, le=60)
    # The default suits the data: see `fit.design.rt_window`.
    max_rt: float | None = Field(default=None, gt=0, le=120)
    raw_distances: bool = False
    # By group parameter, such as `mu_A`. A TOML file's path will do too.
    priors: dict[str, Normal] = {}  # noqa: RUF012 - pydantic copies defaults
    # Multiplies every prior's SD.
    prior_width: float = Field(default=1.0, gt=0)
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

    @field_validator("priors", mode="before")
    @classmethod
    def _read_priors(cls, priors: Any) -> Any:
        if not isinstance(priors, str | Path):
            return priors or {}
        if not (read := read_toml(Path(priors))):
            raise ValueError(f"{priors} is empty")
        return read

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        if self.max_rt is not None and self.max_rt <= self.min_rt:
            raise ValueError("max_rt must be above min_rt")
        return self
