"""A comparison's folder: its tables, and the record from which it can be read again."""

from pathlib import Path

import pandas as pd

from fit.comparison import Comparison
from fit.netcdf import read_fit
from fit.store import FitStore
from lookalike.errors import InputError
from lookalike.records import read_json, write_json
from lookalike.tables import write_table

FORMAT_VERSION = 1
RECORD = "comparison.json"
# Each file, and the attribute of a `Comparison` that it holds.
TABLES = {
    "comparison.csv": "table",
    "parameters.csv": "parameters",
    "participant_parameters.csv": "participant_parameters",
    "exclusions.csv": "exclusions",
    "sensitivity.csv": "sensitivity",
    "loo.csv": "loo",
}
RECORDED_TABLES = ("exclusions", "suspects", "sensitivity", "loo")


def write_tables(comparison: Comparison, folder: Path) -> None:
    for name, attribute in TABLES.items():
        if (table := getattr(comparison, attribute)) is not None:
            write_table(table, folder / name, float_format="%.10g")
        else:
            # An earlier run's table may be of other models or categories.
            (folder / name).unlink(missing_ok=True)
    tables = {name: getattr(comparison, name) for name in RECORDED_TABLES}
    record = {
        "format_version": FORMAT_VERSION,
        "fits": [[fit.problem.model, fit.problem.category] for fit in comparison.fits],
        "settings": comparison.fits[0].problem.options.model_dump(),
        "versions": comparison.fits[0].provenance["versions"],
        "inputs": comparison.inputs,
        "notes": comparison.notes,
        "tables": {name: t.to_dict("list") for name, t in tables.items() if t is not None},
    }
    write_json(folder / RECORD, record)


def read_comparison(folder: str | Path) -> Comparison:
    """Open the results that `compare_models` wrote, without fitting anything."""
    path, store = Path(folder) / RECORD, FitStore(Path(folder))
    if not path.is_file():
        raise InputError(f"{folder} holds no finished comparison: it has no {RECORD}.")
    record = read_json(path, FORMAT_VERSION)
    return Comparison(
        fits=[read_fit(store.path(*key)) for key in record["fits"]],
        notes=record["notes"],
        inputs=record["inputs"],
        **{name: pd.DataFrame(columns) for name, columns in record["tables"].items()},
    )
