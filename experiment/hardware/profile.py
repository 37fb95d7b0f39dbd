"""The station file: what is particular to one computer, monitor and keyboard."""

import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from experiment.hardware.screen import Trial
from experiment.study import Images, KeyName, SettingsWithPaths
from lookalike.errors import InputError

OnFlip = Callable[[str, Trial], object]


class Profile(SettingsWithPaths):
    # Recorded only: their lags never show in a log, but go into every response time.
    name: str = ""
    monitor: str = ""
    keyboard: str = ""

    screen: int = Field(default=0, ge=0)
    size_px: tuple[int, int] | None = None
    refresh_hz: float | None = Field(default=None, ge=40, le=1000)
    width_cm: float | None = Field(default=None, ge=10, le=500)
    distance_cm: float | None = Field(default=None, ge=10, le=1000)
    # A key's label, and the name that it has in the same place on a US keyboard.
    key_names: dict[KeyName, KeyName] = Field(default_factory=dict)
    photodiode_px: int = Field(default=0, ge=0, le=500)
    # A Python file with a function on_flip(phase, trial).
    triggers: Path | None = None

    def image_sizes(self, images: Images) -> dict[str, int]:
        """An image's longer side in the monitor's own pixels, by the trial's `size`."""
        sizes = {"same": images.size, "different": images.different_size}
        if images.unit == "px":
            return {name: round(size) for name, size in sizes.items()}
        if not (self.size_px and self.width_cm and self.distance_cm):
            raise InputError(
                "Sizes in degrees need a monitor profile. Give --station a file with size_px, "
                "width_cm and distance_cm."
            )
        distance_px = self.distance_cm * self.size_px[0] / self.width_cm
        return {
            name: max(1, round(2 * distance_px * math.tan(math.radians(degrees) / 2)))
            for name, degrees in sizes.items()
        }

    def load_triggers(self) -> OnFlip | None:
        if self.triggers is None:
            return None
        try:
            on_flip: OnFlip | None = runpy.run_path(str(self.triggers)).get("on_flip")
        except Exception as error:
            raise InputError(f"The trigger file {self.triggers} failed: {error!r}") from error
        if not callable(on_flip):
            raise InputError(f"{self.triggers} must define a function on_flip(phase, trial).")
        return on_flip

    @model_validator(mode="after")
    def _names_each_key_once(self) -> Self:
        if len(set(self.key_names.values())) < len(self.key_names):
            raise ValueError("key_names gives two labels one name")
        return self
