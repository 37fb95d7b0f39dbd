"""Finished fits on disk: which may be reused, and which would be mixed with changed inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fit.design.problem import Problem
from fit.netcdf import DamagedFitError, read_fit, write_fit
from fit.results.fit import Fit
from fit.running.fitting import METHOD
from fit.running.resuming import changed_settings, is_worth_redoing
from lookalike.files import safe_name


@dataclass
class Survey:
    """What a folder's fits mean for a new run."""

    reusable: dict[tuple[str, str], Fit] = field(default_factory=dict)  # by model and category
    damaged: list[Path] = field(default_factory=list)
    conflict: str = ""  # describes the first fit of other inputs, asked for this time or not
    outdated: bool = False  # whether any was made by another release's method


class FitStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, model: str, category: str) -> Path:
        return self.folder / f"{safe_name(model)}.{safe_name(category)}.nc"

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.*.nc") if not path.name.startswith("."))

    def save(self, fit: Fit) -> None:
        write_fit(fit, self.path(fit.problem.model, fit.problem.category))

    def survey(self, problems: Sequence[Problem], trials_hashes: Mapping[str, str]) -> Survey:
        """Check every stored fit against the `problems` to fit, and each category's trials."""
        wanted, found = {(p.model, p.category): p for p in problems}, Survey()
        for path in self.files():
            try:
                fit = read_fit(path)
            except DamagedFitError:
                found.damaged.append(path)
                continue
            if fit.provenance.get("method") != METHOD:
                return Survey(outdated=True)
            key = (fit.problem.model, fit.problem.category)
            change = _changed_setting(fit.problem, problems[0])
            if not change and trials_hashes.get(key[1]) != fit.problem.trials_hash:
                change = "to other trials"
            if change := change or (_changed_model(fit, wanted[key]) if key in wanted else ""):
                return Survey(conflict=f"{path} was fitted {change}")
            due = is_worth_redoing(
                converged=fit.converged,
                stored_budget=fit.problem.options.max_sweeps,
                budget=problems[0].options.max_sweeps,
            )
            if key in wanted and not due:
                found.reusable[key] = fit
        return found


def _changed_setting(stored: Problem, wanted: Problem) -> str:
    earlier, now = stored.options.model_dump(), wanted.options.model_dump()
    name = next(iter(changed_settings(earlier, now)), "")
    if name in ("priors", "paper_priors"):
        return "with other priors"
    return name and f"with {name} {earlier[name]}, not {now[name]}"


def _changed_model(fit: Fit, wanted: Problem) -> str:
    stored, signature = fit.problem, fit.stored_signature
    if stored.parameters != wanted.parameters:
        return "with other parameters"
    if stored.distances_hash != wanted.distances_hash:
        return (
            "with other distances"
            if stored.coding.is_preset
            else "with other covariates or distances"
        )
    if stored.coding != wanted.coding:
        return "as another model of that name"
    if not all(map(np.array_equal, map(np.asarray, stored.prior), map(np.asarray, wanted.prior))):
        return "with other priors"
    # Processors round differently, so the signatures need not be equal to the last digit.
    if signature is not None and not np.allclose(
        signature, wanted.drift_signature(), rtol=1e-5, equal_nan=True
    ):
        return "with another drift function"
    return ""
