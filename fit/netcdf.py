"""A fit as a netCDF file that ArviZ opens. It holds its own data, for the report."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fit.design.options import FitOptions
from fit.design.priors import LEVELS, group_names
from fit.design.problem import LABELS, Problem
from fit.drift_models import linear_drift, parse_model, similarity_drift, weights_drift
from fit.hierarchy.truncated_normal import GroupPrior
from fit.likelihood import DriftFunction
from fit.numerics.compiled import Singles
from fit.results.fit import STATISTICS, Fit
from fit.sampling.evidence import Evidence
from lookalike.errors import InputError
from lookalike.files import write_bytes

# Version 1 lacks the trials' scores and distances, the drifts' signature and name, and a checksum.
FORMAT_VERSION = 2
# The drift functions that a file can name. For any other, it holds the drifts themselves.
DRIFT_FUNCTIONS = {"similarity": similarity_drift, "linear": linear_drift, "weights": weights_drift}
ENGINE: Any = "h5netcdf"


class DamagedFitError(InputError):
    """The file is not whole, so the fit has to be made again."""


def to_xarray(fit: Fit) -> xr.DataTree:
    """Label a fit's draws and data, in ArviZ's groups.

    Args:
        fit: A result of `fit_model`, or one of a comparison's fits.

    Returns:
        A tree whose `posterior` has each parameter by `chain`, `draw` and any `participant`.

    Example:
        >>> from fit import fit_model, to_xarray
        >>> from simulate import simulate_observers
        >>> trials = simulate_observers(10, trials=40, categories="vosk").trials
        >>> to_xarray(fit_model(trials))["posterior"]["t0"].dims
        ('chain', 'draw', 'participant')
    """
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
        "drift_function": next((k for k, f in DRIFT_FUNCTIONS.items() if f is problem.drift), ""),
    }
    parameters = {"level": list(LEVELS), "parameter": list(problem.parameters)}
    labels = {name: problem.trials[name].cat for name in LABELS}
    constants: dict[str, Any] = {
        f"{name}_index": ("trial", label.codes) for name, label in labels.items()
    } | {
        "drift_columns": (("column", "trial"), problem.columns),
        "drift_start": ("drift_parameter", problem.drift_start),
        "prior": (("level", "parameter", "moment"), problem.prior.normals),
        "relative": ("parameter", np.isin(range(len(problem.parameters)), problem.prior.relative)),
    }
    if problem.distances is not None:
        constants["distance"] = ("trial", problem.distances)
    signature = problem.drift_signature() if fit.stored_signature is None else fit.stored_signature
    constants["drift_signature"] = (("point", "moment_of_drift"), signature)
    scores: dict[str, Any] = {str(name): ("trial", values) for name, values in fit.scores.items()}
    if not attributes["drift_function"]:
        scores["drift"] = (("replicate", "trial"), np.array(list(fit.drifts())))
    names = {name: list(label.categories) for name, label in labels.items()}
    summary = {
        "group": (("statistic", "level", "parameter"), fit.group_statistics),
        "individual": (("statistic", "parameter", "participant"), fit.participant_statistics),
    }
    indices = {"chain": range(chains), "draw": range(draws)}
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=attributes),
            "posterior": xr.Dataset(posterior, indices | people, attributes),
            "observed_data": xr.Dataset({n: ("trial", problem.trials[n]) for n in ("same", "rt")}),
            "constant_data": xr.Dataset(constants, names | parameters | {"moment": ["mean", "sd"]}),
            "trial_scores": xr.Dataset(scores),
            "summary": xr.Dataset(summary, parameters | people | {"statistic": STATISTICS}),
        }
    )
    tree.attrs["checksum"] = _checksum(_arrays_of(tree))
    return tree


def _arrays_of(tree: xr.DataTree) -> dict[str, dict[str, Any]]:
    return {
        group: {str(name): array.to_numpy() for name, array in child.variables.items()}
        for group, child in tree.children.items()
    }


def _checksum(arrays: dict[str, dict[str, Any]]) -> int:
    """Of the numbers. HDF5 would read a stretch that a crash left as zeros without complaint."""
    checksum = 0
    for _, group in sorted(arrays.items()):
        for name in sorted(name for name in group if group[name].dtype.kind in "fib"):
            checksum = zlib.crc32(np.ascontiguousarray(group[name]).data, checksum)
    return checksum


def write_fit(fit: Fit, path: str | Path) -> None:
    """Save a fit, with its data, as a netCDF file that ArviZ opens too.

    Args:
        fit: A result of `fit_model`, or one of a comparison's fits.
        path: The file. One that exists is replaced.

    Example:
        >>> from fit import fit_model, write_fit
        >>> from simulate import simulate_observers
        >>> trials = simulate_observers(10, trials=40, categories="vosk").trials
        >>> write_fit(fit_model(trials), "free.nc")
    """
    # Built in memory, as HDF5 crashes the process if a disk fills up under it.
    write_bytes(Path(path), bytes(to_xarray(fit).to_netcdf(engine=ENGINE)))


def read_fit(path: str | Path) -> Fit:
    """Open one saved fit.

    Args:
        path: A `.nc` file from `write_fit`, or from a comparison's folder.

    Returns:
        The fit, as it was when it was made.

    Example:
        >>> from fit import fit_model, read_fit, write_fit
        >>> from simulate import simulate_observers
        >>> trials = simulate_observers(10, trials=40, categories="vosk").trials
        >>> write_fit(fit_model(trials), "free.nc")
        >>> read_fit("free.nc").converged
        True
    """
    about, arrays = _read_file(Path(path))
    posterior, observed, constants, summary = (
        arrays[group] for group in ("posterior", "observed_data", "constant_data", "summary")
    )
    if about["format_version"] == 1:
        drift = _registered_drift(about["model"])
        constants["distance"] = _distances_in(constants["drift_columns"], drift)
    else:
        drift = DRIFT_FUNCTIONS.get(about["drift_function"]) or _registered_drift(about["model"])
    scores = arrays.get("trial_scores", {})
    drifts = scores.pop("drift", None)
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
        drift=drift,
        drift_start=constants["drift_start"],
        prior=GroupPrior(constants["prior"], np.flatnonzero(constants["relative"])),
        distance_scale=float(about["distance_scale"]),
        distances=constants.get("distance"),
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
        stored_drifts=drifts,
        stored_scores=pd.DataFrame(scores) if scores else None,
        stored_signature=constants.get("drift_signature"),
    )


def _read_file(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The attributes, and each group's arrays by name."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    damaged = DamagedFitError(f"{path} is damaged. Run the comparison again to replace it.")
    try:
        with xr.open_datatree(path, engine=ENGINE) as tree:
            about = {str(name): value for name, value in tree.attrs.items()}
            arrays = _arrays_of(tree)
    # HDF5's readers raise a different kind of error for each part that is broken.
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise damaged from error
    if about.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} is not a fit that this version of lookalike can read.")
    if "checksum" in about and about["checksum"] != _checksum(arrays):
        raise damaged
    return about, arrays


def _registered_drift(model: str) -> DriftFunction | None:
    with suppress(InputError):
        return parse_model(model)[1].function
    return None


def _distances_in(columns: Singles, drift: DriftFunction | None) -> Singles | None:
    """The distances of a version 1 file, where its drift columns give them."""
    if drift is weights_drift:
        return np.sqrt(columns.sum(axis=0))
    return columns[0] if drift is similarity_drift else None
