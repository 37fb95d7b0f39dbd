"""Save the behavioural results as tables, figures and one page."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.behaviour_report.figures import MAX_CATEGORIES, draw_figures
from analysis.behaviour_report.text import (
    MEASURE_NAMES,
    findings,
    format_p,
    in_percent,
    overall_effects,
)
from analysis.describe import TRIAL_FATES, Behaviour
from analysis.describe.measures import MIN_GROUP
from analysis.describe.reliability import MIN_PARTICIPANTS, MIN_TRIALS, SPLITS
from analysis.pages import write_page
from experiment.quality import rules as quality_rules
from lookalike.folders import check_claim, claimed
from lookalike.provenance import file_hash, versions
from lookalike.records import write_json
from lookalike.tables import write_table

FORMAT_VERSION = 1
RECORD = "behaviour.json"
TABLES = [name for name, kind in Behaviour.__annotations__.items() if kind is pd.DataFrame]
OUTPUTS = (
    "report.html",
    RECORD,
    *(f"{name}.csv" for name in TABLES),
    *(f"figures/{name}.{kind}" for name in TABLES for kind in ("pdf", "png")),
)


def check_folder(out: Path) -> None:
    """Refuse to write over files that an earlier run of this analysis did not make."""
    check_claim(out, "behaviour", OUTPUTS)


def write_behaviour_report(behaviour: Behaviour, out: str | Path) -> Path:
    """Write every table as CSV, every figure as PDF and PNG, and `report.html`.

    Args:
        behaviour: The result of `describe_behaviour`.
        out: The folder. One that holds other files by these names is refused.

    Returns:
        The page's path.

    Example:
        >>> import pandas as pd
        >>> from analysis import describe_behaviour, write_behaviour_report
        >>> answers = {"same_identity": [1, 1, 0, 0], "response": ["same"] * 3 + ["different"]}
        >>> trials = pd.DataFrame(answers).assign(
        ...     participant="01", study_image=list("abcd"), test_image=list("abba"), rt=0.6
        ... )
        >>> write_behaviour_report(describe_behaviour(trials), "behaviour").name
        'report.html'
    """
    out = Path(out)
    with claimed(out, "behaviour", OUTPUTS):
        _write_files(behaviour, out)
    return out / "report.html"


write_report = write_behaviour_report  # The name in the manual of version 0.1.0.


def _write_files(behaviour: Behaviour, out: Path) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "settings": behaviour.settings,
        "versions": versions("numpy", "pandas", "scipy", "statsmodels"),
        "inputs": [
            {"name": file.name, "sha256": file_hash(file)}
            for file in map(Path, behaviour.files)
            if file.is_file()
        ],
    }
    write_json(out / RECORD, record)
    for name in TABLES:
        write_table(getattr(behaviour, name), out / f"{name}.csv", float_format="%.6g")
    # The one figure that a run may lack must not survive from the run before.
    for kind in ("pdf", "png"):
        (out / "figures" / f"effects.{kind}").unlink(missing_ok=True)
    figures = draw_figures(behaviour)
    write_page(
        out / "report.html",
        "analysis",
        "behaviour.html",
        figures,
        findings=findings(behaviour),
        tables=_page_tables(behaviour),
        notes=behaviour.notes,
        record=record,
        has_reliability=behaviour.reliability["reliability"].notna().any(),
        min_group=MIN_GROUP,
        has_effects="effects" in figures,
        n_categories=max(len(behaviour.overall) - 1, 1),
        min_judged=quality_rules.MIN_TRIALS,
        max_categories=MAX_CATEGORIES,
        halves={"splits": SPLITS, "participants": MIN_PARTICIPANTS, "trials": MIN_TRIALS},
    )


def _page_tables(behaviour: Behaviour) -> dict[str, pd.DataFrame]:
    tables = {name: getattr(behaviour, name) for name in TABLES}
    fates = behaviour.participants.groupby("category", sort=False)[list(TRIAL_FATES)].sum()
    tables["trials"] = fates.reset_index()
    tables["sensitivity"] = behaviour.sensitivity.drop(
        columns=behaviour.sensitivity.filter(regex="rate_(low|high)").columns
    )
    reliability = _with_interval(behaviour.reliability, "reliability", "", 2)
    wide = reliability.pivot(index="category", columns="measure", values="reliability")
    tables["reliability"] = (
        wide.loc[reliability["category"].unique(), reliability["measure"].unique()]
        .rename_axis(columns=None)
        .reset_index()
    )
    for name, effects in {"effects": behaviour.effects, "main": overall_effects(behaviour)}.items():
        shown = _with_interval(in_percent(effects), "estimate", "", 1).drop(columns="se")
        tables[name] = shown.assign(
            measure=shown["measure"].map({"accuracy": "accuracy (points)", "log_rt": "RT (%)"}),
            t=shown["t"].map(lambda t: "" if np.isnan(t) else f"{t:.2f}"),
            **{column: shown[column].map(format_p) for column in ("p", "p_holm")},
        ).rename(columns={"p_holm": "p (Holm)"})
    return {name: _readable(table) for name, table in tables.items()}


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    for name in [name for name in table if f"{name}_low" in table]:
        table = _with_interval(
            table, name, f"{name}_", 3 if name in ("accuracy", "median_rt") else 2
        )
    if "measure" in table:
        table = table.assign(measure=table["measure"].replace(MEASURE_NAMES))
    return table.rename(columns=lambda name: MEASURE_NAMES.get(name, name.replace("_", " ")))


def _with_interval(table: pd.DataFrame, name: str, prefix: str, digits: int) -> pd.DataFrame:
    """Put a value and its interval's two columns into one column of text."""

    def text(value: float, low: float, high: float) -> str:
        interval = "" if np.isnan(low) else f" [{low:.{digits}f}, {high:.{digits}f}]"
        # No-break spaces keep each cell on one line.
        return "" if np.isnan(value) else f"{value:.{digits}f}{interval}".replace(" ", "\xa0")

    ends = [f"{prefix}low", f"{prefix}high"]
    texts = [text(*row) for row in table[[name, *ends]].to_numpy(dtype=float)]
    return table.assign(**{name: texts}).drop(columns=ends)
