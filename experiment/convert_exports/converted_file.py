"""The trial table that a conversion writes, and how to know one again."""

from pathlib import Path

import pandas as pd

from experiment.trials import FORMAT_VERSION
from lookalike.tables import write_table

PLACES = {"source_file": "export_file", "source_row": "export_row"}


def save_converted(trials: pd.DataFrame, path: Path) -> None:
    """Write converted trials.

    Args:
        trials: A result of `convert_exports`.
        path: The CSV file.
    """
    # Data get shared, and a full path would give away the user's account name.
    names = trials["source_file"].map({f: Path(f).name for f in trials["source_file"].unique()})
    stored = trials.assign(source_file=names, format_version=FORMAT_VERSION).rename(columns=PLACES)
    write_table(stored, path, float_format="%.10g")


def is_converted(path: Path) -> bool:
    """Recognise an earlier conversion, which can be replaced without loss.

    Args:
        path: A file.

    Returns:
        Whether `save_converted` wrote it.
    """
    with path.open("rb") as file:
        header = file.readline(2**16).rstrip()
    return header.endswith(",".join([*PLACES.values(), "format_version"]).encode())
