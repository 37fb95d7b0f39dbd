"""A fit as a netCDF file that ArviZ opens. It holds its own data, for the report."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fit.drift_models import parse_model
from fit.evidence import Evidence
from fit.hierarchy import GroupPrior
from fit.options import FitOptions
from fit.priors import LEVELS, group_names
from fit.problem import LABELS, Problem
from fit.results import STATISTICS, Fit
from lookalike.errors import InputError
from lookalike.files import atomic_path

FORMAT_VERSION = 1
ENGINE: Any = "h5netcdf"


def to_xarray(fit: Fit) -> xr.DataTree:
    """The fit with labelled dimensions, in ArviZ's groups."""
    problem, (chains, draws, *_) = fit.problem, fit.groups.shape
    people = {"participant": problem.participants}
    groups = np.moveaxis(fit.groups.reshape(chains, draws, -1), 2, 0)
    posterior: dict[str, Any] = {
        name: (("chain", "draw"), values)
        for name, values in zip(group_names(problem.parameters), groups, strict=True)
    }
    for j, name in enumerate(problem.parameters):
        posterior[name] = (("chain", "draw", "participant"), fit.thetas[:, :, j])
    attributes = {
        "format_version": FORMAT_VERSION,
        "model": problem.model,
        "category": problem.category,
        "converged": int(fit.converged),
        "chains_converged": int(fit.chains_converged),
        "log_evidence": fit.evidence.log_evidence,
        "log_evidence_se": fit.evidence.error,
        "sweeps": fit.sweeps,
        "seed": str(problem.options.seed),
        "min_rt": problem.window[0],
        "max_rt": problem.window[1],
        "distance_scale": problem.distance_scale,
        "settings": problem.options.model_dump_json(),
        "trials_hash": problem.trials_hash,
        "distances_hash": problem.distances_hash,
        "provenance": json.dumps(fit.provenance),
    }
    parameters = {"level": list(LEVELS), "parameter": list(problem.parameters)}
    labels = {name: problem.trials[name].cat for name in LABELS}
    constants = {f"{name}_index": ("trial", label.codes) for name, label in labels.items()} | {
        "drift_columns": (("column", "trial"), problem.columns),
        "drift_start": ("drift_parameter", problem.drift_start),
        "prior": (("level", "parameter", "moment"), problem.prior.normals),
        "relative": ("parameter", np.isin(range(len(problem.parameters)), problem.prior.relative)),
    }
    names = {name: list(label.categories) for name, label in labels.items()}
    summary = {
        "group": (("statistic", "level", "parameter"), fit.group_statistics),
        "individual": (("statistic", "parameter", "participant"), fit.participant_statistics),
    }
    indices = {"chain": range(chains), "draw": range(draws)}
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=attributes),
            "posterior": xr.Dataset(posterior, indices | people, attributes),
            "observed_data": xr.Dataset({n: ("trial", problem.trials[n]) for n in ("same", "rt")}),
            "constant_data": xr.Dataset(constants, names | parameters | {"moment": ["mean", "sd"]}),
            "summary": xr.Dataset(summary, parameters | people | {"statistic": STATISTICS}),
        }
    )


def write_fit(fit: Fit, path: Path) -> None:
    with atomic_path(path) as partial:
        to_xarray(fit).to_netcdf(partial, engine=ENGINE)


def read_attributes(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with xr.open_dataset(path, engine=ENGINE) as root:
            attributes = dict(root.attrs)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Remove it to fit again.") from error
    if attributes.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path} is not a fit that this version of lookalike can read.")
    return attributes


def read_fit(path: str | Path) -> Fit:
    about = read_attributes(Path(path))
    with xr.open_datatree(path, engine=ENGINE) as tree:
        posterior, observed, constants, summary = (
            {str(name): array.to_numpy() for name, array in tree.children[group].variables.items()}
            for group in ("posterior", "observed_data", "constant_data", "summary")
        )
    parameters = tuple(constants["parameter"].tolist())
    labels = {
        name: pd.Categorical.from_codes(constants[f"{name}_index"], constants[name].tolist())
        for name in LABELS
    }
    problem = Problem(
        model=about["model"],
        category=about["category"],
        trials=pd.DataFrame(labels | observed),
        window=(float(about["min_rt"]), float(about["max_rt"])),
        parameters=parameters,
        columns=constants["drift_columns"],
        drift=parse_model(about["model"])[1].function,
        drift_start=constants["drift_start"],
        prior=GroupPrior(constants["prior"], np.flatnonzero(constants["relative"])),
        distance_scale=float(about["distance_scale"]),
        options=FitOptions.model_validate_json(about["settings"]),
        trials_hash=about["trials_hash"],
    )
    groups = np.stack([posterior[name] for name in group_names(parameters)], axis=2)
    return Fit(
        problem,
        groups.reshape(*groups.shape[:2], len(LEVELS), -1),
        np.stack([posterior[name] for name in parameters], axis=2),
        summary["group"],
        summary["individual"],
        Evidence(float(about["log_evidence"]), float(about["log_evidence_se"])),
        bool(about["chains_converged"]),
        int(about["sweeps"]),
        json.loads(about["provenance"]),
    )
