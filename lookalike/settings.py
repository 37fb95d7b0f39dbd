"""Settings files: TOML, checked against a pydantic model."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lookalike.errors import InputError
from lookalike.files import read_text


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys, so that a typo never leaves a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: object = "Settings") -> Self:
        """Build the settings, or raise an `InputError` that names every key that is wrong.

        Args:
            values: The settings by name, with a dictionary for each section.
            source: What the error calls them, such as their file.

        Returns:
            The checked settings.
        """
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: {faults_in(error)}.") from error

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read and check a TOML file."""
        return cls.checked(read_toml(Path(path)), path)


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's content, in any encoding that `read_text` knows."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def faults_in(error: ValidationError) -> str:
    """Each key that is wrong, and why."""
    return "; ".join(_describe(fault) for fault in error.errors())


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"there is no setting {key!r}"
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}: {cause}" if key else cause
