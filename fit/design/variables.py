"""The values that a formula's variables have on a category's trials."""

import difflib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.trials import column_values, place_of
from fit.design.category import OWN_COLUMNS, CategoryData, as_given
from fit.design.objects import IMAGES
from fit.drift_models.scaled_distances import ScaledDistances
from fit.models.formulas import Variable
from lookalike.errors import InputError
from lookalike.table_files import column_key
from lookalike.tables import Table, read_table
from stimuli.geometry.distance_tables import Distances
from stimuli.images.names import UnmatchedError, match_names

# What happened on a trial cannot explain it, and the rest is bookkeeping.
NOT_VARIABLES = {"response", "rt", "participant", "source_file", "source_row", "run_mode"}


def variable_values(
    variable: Variable, data: CategoryData, distances: Mapping[str, Distances]
) -> pd.Series:
    """A covariate's floats, or a factor's categories, on the fitted trials.

    Args:
        variable: A variable of a formula.
        data: The category.
        distances: Each front end's table.
    """
    trials, fitted = data.trials, data.trials["fitted"].to_numpy()
    if variable.function == "distance":
        values = pd.Series(ScaledDistances(trials, distances[variable.column], raw=False).values)
    else:
        values = _column(variable.column, trials)
    if (missing := (values.isna() | values.isin([np.inf, -np.inf])).to_numpy() & fitted).any():
        raise InputError(
            f"{place_of(trials, int(missing.argmax()))}: {variable.column} is missing, as on "
            f"{missing.sum():,} fitted trials. Fill it in, or remove those trials."
        )
    is_number = pd.api.types.is_numeric_dtype(values)
    if variable.function == "log":
        if not is_number or (values[fitted] <= 0).any():
            raise InputError(f"{variable} needs numbers above 0 on every trial.")
        values = np.log(values.where(fitted))
    if variable.function == "factor" or not is_number:
        values = _as_factor(values, fitted, variable.column)
    values = values[fitted].reset_index(drop=True)
    _refuse_constant(variable, values, data)
    return values


def _column(name: str, trials: pd.DataFrame) -> pd.Series:
    if as_given(name) in trials:
        return column_values(trials, as_given(name))
    usable = [n for n in trials if n not in NOT_VARIABLES and (n == "cell" or n not in OWN_COLUMNS)]
    if name not in usable:
        close = difflib.get_close_matches(name, usable, 1)
        raise InputError(
            f"the trials have no column {name!r} that a formula can use."
            + (f" Did you mean {close[0]!r}?" if close else "")
            + f" They have: {', '.join(usable)}."
        )
    # A response is a label, even if it is written as a number.
    return trials[name] if name == "correct_response" else column_values(trials, name)


def _as_factor(values: pd.Series, fitted: np.ndarray, column: str) -> pd.Series:
    factor = values.astype("category")
    if pd.api.types.is_numeric_dtype(values):
        factor = factor.cat.rename_categories(lambda number: f"{number:.15g}")
    levels = factor.cat.categories
    if (twins := levels[levels.str.casefold().duplicated(keep=False)]).size:
        raise InputError(
            f"{column} has the levels {', '.join(map(repr, twins))}, some of which differ only in "
            "letter case. Spell them alike."
        )
    if (empty := levels.difference(factor[fitted].unique())).size:
        raise InputError(
            f"the level {empty[0]!r} of {column} has no trials with a response inside the window. "
            "Remove its rows, or widen the window with --min-rt and --max-rt."
        )
    return factor


def _refuse_constant(variable: Variable, values: pd.Series, data: CategoryData) -> None:
    if values.nunique() == 1:
        raise InputError(
            f"{variable} is {values.iloc[0]} on every trial of {data.name!r}, so it can have no "
            "effect. Leave it out."
        )
    if values.groupby(data.fitted["participant"], observed=True).nunique().max() == 1:
        raise InputError(
            f"{variable} never varies within a participant, and a formula takes only effects "
            "within people. To fit groups apart, name their column category."
        )


def with_images(
    trials: pd.DataFrame, image_table: str | Path | pd.DataFrame | None
) -> pd.DataFrame:
    """Join each image's values, and treat a task with one image as showing it twice.

    Args:
        trials: A table from `read_trials`.
        image_table: A table with an `image` column. With two images a trial, its other columns
            are joined twice, as `study_NAME` and `test_NAME`.
    """
    shown = {f"{name.removesuffix('image')}": name for name in IMAGES}
    if not all(name in trials and trials[name].all() for name in IMAGES):
        shown = {"": "image"} if "image" in trials and trials["image"].all() else {}
        trials = trials.drop(columns=IMAGES, errors="ignore")
        trials = trials.assign(**{name: trials["image"] for name in IMAGES if shown})
    if image_table is None:
        return trials
    if not shown:
        raise InputError(
            "--image-table needs an image on every trial: in the column image, or in study_image "
            "and test_image."
        )
    is_frame = isinstance(image_table, pd.DataFrame)
    table = (
        Table.from_frame(image_table)
        if is_frame
        else read_table(Path(image_table), expect=["image"])
    )  # type: ignore[arg-type]
    table.require("image")
    names = table.text("image")
    table.refuse(pd.Index(names).duplicated(), lambda row: "this image is listed twice.")
    for prefix, column in shown.items():
        try:
            rows = match_names(trials[column].to_numpy(), list(names), table.source)
        except UnmatchedError as error:
            raise InputError(f"{place_of(trials, error.position)}: {error}") from error
        joined = {prefix + column_key(n): table.text(n)[rows] for n in table.cells if column_key(n)}
        # The trials' own columns, such as `category`, stay as they are.
        trials = trials.assign(
            **{name: cells for name, cells in joined.items() if name not in trials}
        )
    return trials
