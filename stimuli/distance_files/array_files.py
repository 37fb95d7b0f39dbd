"""Features or distances that another tool saved as an array of numbers, with names."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError
from scipy.spatial.distance import squareform

from lookalike.errors import InputError
from lookalike.files import read_text
from lookalike.tables import clean_text
from stimuli.distance_files.records import HDF5_SUFFIXES
from stimuli.features import MAX_FEATURE_BYTES, Features, check_request
from stimuli.geometry.distance_tables import DistanceMatrix
from stimuli.images.names import UnmatchedError, match_names
from stimuli.similarities import names_distances, names_similarities, refuse_similarities

NAME_HEADERS = ("image", "images", "name", "names", "file", "filename", "file_name")
# How a file from `numpy.savetxt` begins. A table has a name or a gap there, and a list one name.
TWO_NUMBERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[-+]?\d\S*[ \t]+[-+]?\d[-+.\deE]*\s)")


def is_array_file(path: Path) -> bool:
    """Whether a file is one for `read_array_file`.

    Args:
        path: The file.

    Returns:
        False for a table with names on its axes, and for rsatoolbox's HDF5.
    """
    suffix = path.suffix.lower()
    if suffix in HDF5_SUFFIXES:
        with suppress(OSError), h5py.File(path, "r") as file:
            return "pattern_descriptors" not in file
    if suffix == ".txt" and "feature" in path.stem.lower() and path.is_file():
        with path.open("rb") as text:
            return bool(TWO_NUMBERS.match(text.read(200)))
    return suffix in (".npy", ".mat", ".pt")


def read_array_file(
    path: str | Path, *, names: str | Path | None = None
) -> Features | DistanceMatrix:
    """Read features with one row per image, a square matrix of distances, or `pdist`'s vector.

    Args:
        path: A .npy, .mat or HDF5 file, or a .txt of features from `numpy.savetxt`.
        names: A text file with one image name a line, in the array's order. By default it is the
            list in the file, or else the .txt file of the same name or `file_names.txt` beside it.

    Returns:
        Features or distances, by the array's shape and name.
    """
    path = Path(path)
    variables = _variables(path)
    lists = {key: found for key, value in variables.items() if (found := _texts(value))}
    if lists and names is None:
        # A list of the images' categories has repeats, and cannot be their names.
        distinct = {key: found for key, found in lists.items() if len({*found}) == len(found)}
        images = lists[_choose(list(distinct or lists), ("names", "images"), "list of names", path)]
    else:
        images = _read_names(Path(names) if names else _names_beside(path))
    check_request(len(images), "euclidean", str(path))
    if len({*images}) < len(images):
        twice = next(name for name in images if images.count(name) > 1)
        raise InputError(f"{path}: two images have the name {twice!r}. Add their folders to it.")

    arrays = {key: value for key, value in variables.items() if _is_numeric(value)}
    if (rows := _one_array_an_image(arrays, images)) is not None:
        return Features(tuple(images), rows, str(path))
    fitting = [key for key, array in arrays.items() if _fits(array.shape, len(images))]
    if not fitting:
        shapes = ", ".join(f"{key} has the shape {array.shape}" for key, array in arrays.items())
        raise InputError(
            f"{path}: {shapes or 'there is no array of numbers'}, but there are {len(images)} "
            "names. Give one row per image, and one name for each row."
        )
    # A lone column beside a matrix is more likely the images' labels than their features.
    fitting = [key for key in fitting if arrays[key].shape != (len(images),)] or fitting
    key = _choose(fitting, ("distances", "rdm", "features"), "array", path)
    return _interpret(key, arrays[key], tuple(images), str(path))


def _one_array_an_image(arrays: dict[str, NDArray[Any]], images: list[str]) -> NDArray[Any] | None:
    """thingsvision's .mat file has a variable for each image, which is named after it."""
    try:
        found = match_names(images, list(arrays), "the variables")
    except UnmatchedError:
        return None
    rows = list(arrays.values())
    if len({rows[i].shape for i in found}) > 1:
        return None
    return np.array([rows[i].ravel() for i in found])


def _interpret(
    key: str, array: NDArray[Any], images: tuple[str, ...], source: str
) -> Features | DistanceMatrix:
    count = len(images)
    is_vector = array.shape == (count * (count - 1) // 2,)
    if "feature" in key.lower() or not (is_vector or array.shape == (count, count)):
        rows = array if len(array) == count else array.T
        return Features(images, rows.reshape(count, -1), source)
    try:
        distances = DistanceMatrix.checked(
            images, squareform(array) if is_vector else array, source=source
        )
    except InputError as error:
        if is_vector:
            raise
        advice = f"If {key!r} is one row of features per image, put 'features' in its name."
        raise InputError(f"{error} {advice}") from error
    if not names_distances(key):
        # A vector has no diagonal, but it is what pdist gives.
        presumed = not (is_vector and names_similarities(key))
        refuse_similarities(distances, presumed=presumed, remedy=f"rename {key!r} to 'distances'")
    return distances


def _fits(shape: tuple[int, ...], count: int) -> bool:
    in_columns = len(shape) == 2 and shape[1] == count
    return shape[0] == count or in_columns or shape == (count * (count - 1) // 2,)


def _choose(keys: list[str], preferred: tuple[str, ...], what: str, path: Path) -> str:
    named = [[key for key in keys if key.lower().split(".")[-1] == word] for word in preferred]
    found = next(filter(None, named), keys)
    if len(found) > 1:
        raise InputError(
            f"{path}: the {what} could be {' or '.join(map(repr, found))}. "
            f"Save only one, or call it {preferred[0]!r} or {preferred[-1]!r}."
        )
    return found[0]


def _variables(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".pt":
        raise InputError(f"{path} is one of torch's files. Save the features as .npy.")
    readers = {".mat": _matlab_variables, ".txt": _text_array}
    readers |= dict.fromkeys(HDF5_SUFFIXES, _hdf5_datasets)
    return readers.get(suffix, _numpy_array)(path)


def _text_array(path: Path) -> dict[str, Any]:
    try:
        return {path.stem: np.loadtxt(read_text(path).splitlines(), ndmin=2)}
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise InputError(f"{path} is not rows of numbers with spaces between ({cause}).") from error


def _hdf5_datasets(path: Path) -> dict[str, Any]:
    try:
        with h5py.File(path, "r") as file:
            keys: list[str] = []
            file.visit(keys.append)
            found = {key: file[key] for key in keys if isinstance(file[key], h5py.Dataset)}
            _refuse_large(sum(dataset.nbytes for dataset in found.values()), path)
            return {
                key.replace("/", "."): (
                    dataset.asstr("utf-8") if h5py.check_string_dtype(dataset.dtype) else dataset
                )[()]
                for key, dataset in found.items()
            }
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise InputError(f"{path} is not a readable HDF5 file ({error}).") from error


def _numpy_array(path: Path) -> dict[str, Any]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array of numbers ({error}).") from error
    _refuse_large(array.nbytes, path)
    return {path.stem: np.array(array)}


def _matlab_variables(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            _refuse_large(sum(8 * np.prod(shape) for _, shape, _ in whosmat(file)), path)
            return dict(_flattened(loadmat(file, simplify_cells=True)))
    except NotImplementedError as error:
        raise InputError(f"{path} is a v7.3 MAT-file. Save it again with -v7.") from error
    except (MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise InputError(f"{path} is not a readable MAT-file ({error}).") from error


def _flattened(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in variables.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif not key.startswith("__"):
            yield prefix + key, value


def _refuse_large(size: float, path: Path) -> None:
    if size > MAX_FEATURE_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_FEATURE_BYTES // 2**30} GB.")


def _is_numeric(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0 and value.size > 0
    return is_array and value.dtype.kind in "biuf"


def _texts(value: Any) -> list[str]:
    """The strings of a cell array or a character matrix. Anything else has none."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and all(isinstance(v, str) for v in value):
        return [clean_text(text) for text in value]
    return []


def _names_beside(path: Path) -> Path:
    choices = [path.with_suffix(".txt"), *map(path.with_name, ("file_names.txt", "names.txt"))]
    choices = [choice for choice in choices if choice != path and not is_array_file(choice)]
    for choice in choices:
        if choice.is_file():
            return choice
    raise InputError(
        f"{path} has no list of image names. List them, one a line and in the array's order, "
        f"in {choices[0].name} or {choices[1].name} beside it. A .mat file may hold them as a "
        "cell array, which cellstr makes from strings."
    )


def _read_names(path: Path) -> list[str]:
    lines = (
        clean_text(line.rstrip("\x00\x1a")).strip('"') for line in read_text(path).splitlines()
    )
    names = [line for line in lines if line]
    return names[1:] if names and names[0].lower() in NAME_HEADERS else names
