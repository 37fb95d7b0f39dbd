"""rsatoolbox's HDF5 files of dissimilarities, read and written without rsatoolbox."""

import io
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.spatial.distance import squareform

from lookalike.errors import InputError
from lookalike.tables import clean_text
from stimuli.features import MAX_IMAGES
from stimuli.geometry.distance_tables import UNSTATED, DistanceMatrix
from stimuli.geometry.scaling import could_be_euclidean
from stimuli.images.names import EXTENSION

# The measures that rsatoolbox gives squared, and what their roots are called.
SQUARED = {
    "squared euclidean": "euclidean",
    "sqeuclidean": "euclidean",
    "squared mahalanobis": "mahalanobis",
    "crossnobis": "root of crossnobis",
}


def read_rsatoolbox(path: Path) -> DistanceMatrix:
    """Read one RDM. Squared distances become distances, or exp(-c d) would be a Gaussian."""
    try:
        with h5py.File(path, "r") as file:
            stored = file["dissimilarities"]
            if stored.size > MAX_IMAGES**2 // 2:
                raise InputError(f"{path} has more than the limit of {MAX_IMAGES} images.")
            if stored.ndim > 1 and len(stored) > 1:
                raise InputError(
                    f"{path} holds {len(stored)} RDMs. Save the one that you want by itself, "
                    "as with rdms[0].save(...)."
                )
            values = squareform(np.asarray(stored, dtype=np.float64).ravel())
            names, measure = _names(file["pattern_descriptors"], path), _measure(file, path)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a file of RDMs from rsatoolbox ({error}).") from error
    if measure in SQUARED:
        # rsatoolbox's rounding leaves equal patterns a hair from zero, on either side.
        values[np.abs(values) < 1e-12 * np.nanmax(np.abs(values))] = 0
        if (values < 0).any():
            raise InputError(
                f"{path}: some {measure} dissimilarities are negative, and have no root. "
                "rsatoolbox's sqrt_transform makes them 0."
            )
        values, measure = np.sqrt(values), SQUARED[measure]
    elif measure in ("euclidean", "mahalanobis") and not could_be_euclidean(values):
        raise InputError(
            f"{path} calls its values {measure}, but no points lie at such distances. They may "
            "be squares from calc_rdm_unbalanced, or a mean of several RDMs. Set "
            f"dissimilarity_measure to 'squared {measure}', or to 'plain {measure}'."
        )
    return DistanceMatrix.checked(names, values, measure=measure, source=str(path))


def _measure(file: h5py.File, path: Path) -> str:
    measure = _text(file.attrs.get("dissimilarity_measure", UNSTATED)).lower()
    if measure in ("euclidean", "mahalanobis"):
        # calc_rdm_unbalanced and calc_rdm_movie leave "squared" out. Before 1.0, each left a trace.
        if "cv_descriptor" in file.get("descriptors", ()):
            return f"squared {measure}"
        if "time" in file.get("rdm_descriptors", ()):
            raise InputError(
                f"{path} may be from calc_rdm_movie, which calls squared distances {measure!r}. "
                f"Set dissimilarity_measure to 'squared {measure}', or to 'plain {measure}'."
            )
    return measure


def _names(patterns: h5py.Group, path: Path) -> list[str]:
    """The pattern descriptor that tells the images apart: by preference one of file names."""
    stored = {**patterns, **patterns.attrs}
    arrays = {key: np.atleast_1d(v) for key, v in stored.items() if not isinstance(v, h5py.Group)}
    texts = {key: [_text(label) for label in array] for key, array in arrays.items()}
    unique = [key for key, text in texts.items() if key != "index" and len({*text}) == len(text)]
    found = (
        [key for key in unique if key == "image"]
        or [key for key in unique if all(map(EXTENSION.search, texts[key]))]
        or [key for key in unique if arrays[key].dtype.kind in "OSU"]
        or [key for key in unique if arrays[key].dtype.kind in "iu"]
    )
    if len(found) != 1:
        fault = f"any of {', '.join(found)} could name" if found else "no descriptor names each of"
        raise InputError(
            f"{path}: {fault} the images. Give their names as the pattern descriptor 'image'."
        )
    return texts[found[0]]


def _text(value: object) -> str:
    return clean_text(value.decode() if isinstance(value, bytes) else str(value))


def write_rsatoolbox(distances: DistanceMatrix, path: Path, record: dict[str, Any]) -> None:
    """Write one RDM of plain distances, with `record` as its descriptor `lookalike`."""
    # In memory, because HDF5 crashes the process when a disk fills under it.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file["dissimilarities"] = squareform(distances.values, checks=False)[None]
        file.attrs["dissimilarity_measure"] = distances.measure
        file.create_group("descriptors").attrs["lookalike"] = json.dumps(record)
        file.create_group("rdm_descriptors")["index"] = [0]
        # rsatoolbox reads a dataset's text as ASCII, but an attribute's as Unicode. Tracking
        # the order lifts the limit of 64 kB on an attribute.
        patterns = file.create_group("pattern_descriptors", track_order=True)
        patterns["index"] = np.arange(len(distances.images))
        patterns.attrs["image"] = list(distances.images)
    path.write_bytes(content.getbuffer())
