"""The models, categories and distances that a user names. Bad names are refused here."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from experiment.trials import place_of
from fit.comparison import TOTAL
from fit.drift_models import FREE, parse_model
from lookalike.errors import InputError
from lookalike.provenance import file_hash
from stimuli.distance_files import read_distances
from stimuli.distance_tables import Distances
from stimuli.image_lists import Images, list_images
from stimuli.names import UnmatchedError

DistanceSource: TypeAlias = str | Path | pd.DataFrame | Distances


def name_list(names: str | Sequence[str] | None) -> list[str] | None:
    """One name counts as a list of one, and not as a sequence of letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def named_distances(distances: Mapping[str, DistanceSource] | None) -> dict[str, DistanceSource]:
    if distances is not None and not isinstance(distances, Mapping):
        raise InputError('Give each table of distances a name, as in {"resnet50": distances}.')
    return dict(distances or {})


def choose_models(models: Sequence[str] | None, names: Iterable[str]) -> list[str]:
    """`free` is always among them, as every Bayes factor is against it."""
    names = list(names)
    for name in names:
        if name == FREE or "+" in name or "," in name:
            raise InputError(f"Distances cannot be called {name!r}: avoid {FREE}, + and commas.")
    chosen = list(dict.fromkeys([FREE, *(names if models is None else models)]))
    for model in chosen:
        parse_model(model)
    return chosen


def front_ends_of(models: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (parse_model(model)[0] for model in models))))


def load_distances(
    models: Iterable[str], sources: Mapping[str, DistanceSource]
) -> dict[str, Distances]:
    """The tables that the models use."""
    for name in (needed := front_ends_of(models)):
        if name not in sources:
            given = f" There are: {', '.join(sources)}." if sources else ""
            raise InputError(
                f"There are no distances called {name!r}. Add --distances {name}=FILE.{given}"
            )
    return {name: read_distances(sources[name]) for name in needed}


def distances_from_images(
    images: Images, names: Sequence[str], trials: pd.DataFrame, *, progress: bool
) -> dict[str, Distances]:
    """Run front ends on the images that the trials show, which must all be there."""
    from stimuli.extraction import image_distances
    from stimuli.front_ends import check_front_end

    for name in names:
        check_front_end(name)
    try:
        files = list_images(images, only=trials[["study_image", "test_image"]].to_numpy().ravel())
    except UnmatchedError as error:
        raise InputError(f"{place_of(trials, error.position // 2)}: {error}") from error
    return {name: image_distances(files, name, progress=progress) for name in names}


def describe_inputs(
    trials: pd.DataFrame, sources: Mapping[str, DistanceSource], tables: Mapping[str, Distances]
) -> dict[str, Any]:
    """Files' hashes, and how any distances were made."""
    paths = [
        *trials.attrs["files"],
        *(s for n, s in sources.items() if n in tables and isinstance(s, str | Path)),
    ]
    made_with = {name: dict(getattr(table, "made_with", {})) for name, table in tables.items()}
    return {
        "files": {str(path): file_hash(Path(path)) for path in paths if Path(path).is_file()},
        "front_ends": {name: record for name, record in made_with.items() if record},
        "run_modes": sorted(trials["run_mode"].unique()),
    }


def choose_categories(trials: pd.DataFrame, categories: Sequence[str] | None) -> list[str]:
    present = sorted(trials["category"].unique())
    if unknown := [name for name in categories or () if name not in present]:
        raise InputError(f"There is no category {unknown[0]!r}. There are: {', '.join(present)}.")
    chosen = [name for name in present if not categories or name in categories]
    if TOTAL in chosen:
        place = place_of(trials, int((trials["category"] == TOTAL).argmax()))
        raise InputError(f"{place}: the results call their total {TOTAL!r}. Rename this category.")
    return chosen
