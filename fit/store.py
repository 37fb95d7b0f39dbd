"""Finished fits on disk: which may be reused, and which would be mixed with changed inputs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fit.netcdf import read_attributes, read_fit, write_fit
from fit.options import FitOptions
from fit.problem import Problem
from fit.results import Fit
from lookalike.files import safe_name


class FitStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, model: str, category: str) -> Path:
        return self.folder / f"{safe_name(model)}.{safe_name(category)}.nc"

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.*.nc") if not path.name.startswith("."))

    def save(self, fit: Fit) -> None:
        write_fit(fit, self.path(fit.problem.model, fit.problem.category))

    def reusable(self, problem: Problem) -> Fit | None:
        """The stored fit, unless a larger budget may now finish it. Call `conflict` first."""
        path = self.path(problem.model, problem.category)
        if not path.exists():
            return None
        fit = read_fit(path)
        more_time = problem.options.max_sweeps > fit.problem.options.max_sweeps
        return None if more_time and not fit.converged else fit

    def conflict(
        self, problems: Sequence[Problem], trials_hashes: Mapping[str, str], options: FitOptions
    ) -> str | None:
        """Describe the first stored fit that came from other inputs, asked for this time or not."""
        distances = {(p.model, p.category): p.distances_hash for p in problems}
        for path in self.files():
            stored = read_attributes(path)
            key = (stored["model"], stored["category"])
            if change := _changed_setting(json.loads(stored["settings"]), options):
                return f"{path} was fitted with {change}"
            if trials_hashes.get(stored["category"]) != stored["trials_hash"]:
                return f"{path} was fitted to other trials"
            if distances.get(key, stored["distances_hash"]) != stored["distances_hash"]:
                return f"{path} was fitted with other distances"
        return None


def _changed_setting(stored: Mapping[str, Any], options: FitOptions) -> str | None:
    earlier = FitOptions.model_validate(stored).model_dump()
    for name, value in options.model_dump(exclude={"max_sweeps"}).items():
        if earlier[name] != value:
            return "other priors" if name == "priors" else f"{name} {earlier[name]}, not {value}"
    return None
