"""A model as a user states it. It is data: nothing in it is ever run as Python."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import ConfigDict, Field, ValidationError, model_serializer, model_validator

from fit.accumulators import ACCUMULATORS
from fit.accumulators.interface import Link
from fit.drift_models import FREE
from lookalike.errors import InputError
from lookalike.settings import Settings, faults_in, read_toml


class PriorSetting(Settings):
    """A normal's `mean` and `sd`, or the `scale` of a half-t."""

    mean: float | None = None
    sd: float | None = Field(default=None, gt=0)
    scale: float | None = Field(default=None, gt=0)

    @model_serializer
    def _given(self) -> dict[str, float]:
        return {name: value for name, value in self if value is not None}


class Model(Settings):
    """A decision model, and a formula or a number for any of its parameters.

    Its arguments are the keys of a model file. docs/designs.md explains them.

    Attributes:
        accumulator: "lba", "rdm", "lnr" or "ddm".
        base: A model to start from: another declared one, or one such as "resnet50" or "free".
        links: The scale of any parameter's formula, such as `{"v": "log"}`.
        intercepts: Fixes the average of a parameter that has a formula, such as `{"s": 1}`.
        priors: Priors on the link scale, such as `{"mu_B": {"mean": 0, "sd": 1}}`.
        population: "correlated", which is the default, or "independent".
        drifts: For the LBA, "normal", which is the default, or "positive".
        upper: For the diffusion model, the response at the upper bound, or "correct".
        density_floor: The least density that a trial counts for. EMC2 has 1e-10, and we have none.

    Example:
        >>> from fit import Model
        >>> Model(accumulator="lba", v="match", B="emphasis").parameters
        {'v': 'match', 'B': 'emphasis'}
    """

    model_config = ConfigDict(extra="allow")

    accumulator: str | None = None
    base: str | None = None
    links: dict[str, Link] = {}  # noqa: RUF012 - pydantic copies defaults
    intercepts: dict[str, float] = {}  # noqa: RUF012
    priors: dict[str, PriorSetting] = {}  # noqa: RUF012
    population: Literal["correlated", "independent"] | None = None
    drifts: Literal["normal", "positive"] | None = None
    upper: str | int | None = None
    density_floor: float | None = Field(default=None, ge=0, le=1e-3)

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(f"{faults_in(error)}.") from error

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        if self.accumulator is not None and self.accumulator not in ACCUMULATORS:
            known = ", ".join(ACCUMULATORS)
            raise ValueError(f"there is no accumulator {self.accumulator!r}. Choose among {known}")
        for name, value in self.parameters.items():
            is_number = type(value) is not bool and isinstance(value, int | float)
            if not (isinstance(value, str) or (is_number and math.isfinite(value))):
                raise ValueError(
                    f"{name} is neither a formula, in quotation marks, nor a number. The keys that "
                    f"are not parameters are {', '.join(type(self).model_fields)}"
                )
        return self

    @property
    def parameters(self) -> dict[str, Any]:
        """Each parameter that the model mentions, with its formula or its fixed value."""
        return dict(self.model_extra or {})

    def over(self, base: "Model") -> "Model":
        """This model's keys, and those of `base` wherever it is silent."""
        own, inherited = (each.model_dump(exclude_defaults=True) for each in (self, base))
        own.pop("base")
        # Either way of giving the threshold replaces the other.
        for name in ("b", "B") if {"b", "B"} & set(own) else ():
            inherited.pop(name, None)
        for key in ("links", "intercepts", "priors"):
            # What the base says of a parameter that is now fixed no longer applies.
            kept = {
                name: value
                for name, value in inherited.get(key, {}).items()
                if isinstance(self.parameters.get(name.split("_", key == "priors")[-1], ""), str)
            }
            own[key] = kept | own.get(key, {})
        return Model(**inherited | own)


# A model file, or its tables by name.
ModelFile: TypeAlias = str | Path | Mapping[str, Model | Mapping[str, Any]] | None


@contextmanager
def about_model(name: str) -> Iterator[None]:
    """Put a declared model's name before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from error


def read_models(source: ModelFile) -> dict[str, Model]:
    """Each model of a file, in its order, completed from any of the others that is its base."""
    if source is None:
        return {}
    tables = source if isinstance(source, Mapping) else read_toml(Path(source))
    where = "The models" if isinstance(source, Mapping) else source
    if not tables:
        raise InputError(f"{where}: there is no model. Begin each with its name, as in [null].")
    models = {}
    for name, table in tables.items():
        if not isinstance(table, Model | Mapping):
            raise InputError(
                f"{where}: {name} belongs to no model. Begin each with its name, as in [null]."
            )
        if name == FREE or "," in name or not name.strip():
            raise InputError(f"{where}: no model can be called {name!r}. Avoid {FREE} and commas.")
        with about_model(name):
            models[name] = table if isinstance(table, Model) else Model(**table)

    def completed(name: str, heirs: tuple[str, ...]) -> Model:
        model = models[name]
        if name in heirs:
            raise InputError(f"Model {name!r} is, through {heirs[-1]!r}, its own base.")
        if model.base is None and model.accumulator is None:
            raise InputError(
                f'Model {name!r} needs a base, or an accumulator, as in accumulator = "lba".'
            )
        if model.base not in models or model.base == name:
            return model
        return model.over(completed(model.base, (*heirs, name)))

    return {name: completed(name, ()) for name in models}
