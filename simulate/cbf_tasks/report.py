"""The files that the CBF simulations leave: tables, figures and a page."""

from dataclasses import fields
from pathlib import Path

import pandas as pd

from analysis.pages import write_page
from lookalike.tables import write_table
from simulate.cbf_tasks import Results, Simulation
from simulate.cbf_tasks import figures as cbf_figures
from simulate.cbf_tasks import hierarchy as cbf_hierarchy
from simulate.cbf_tasks import selectivity as cbf_selectivity

OUTPUTS = ("accuracy.csv", "report.html", "figures", *(f"{f.name}.csv" for f in fields(Results)))


def write_cbf_report(results: Results, settings: Simulation, out: Path) -> None:
    for name, table in {"accuracy": results.accuracy, **results.tables()}.items():
        write_table(table, out / f"{name}.csv", float_format="%.6g")
    figures = {
        "morphs": cbf_figures.morph_figure(),
        "boundary": cbf_figures.boundary_figure(results.responses),
        "hierarchy": cbf_figures.hierarchy_figure(results.hierarchy),
        "selectivity": cbf_figures.selectivity_figure(results.selectivity),
    }
    curves = results.hierarchy.pivot_table("test", ["level", "examples"], "inputs", sort=False)
    write_page(
        out / "report.html",
        "simulate",
        "cbf.html",
        figures,
        settings=settings,
        accuracy=results.accuracy,
        errors=errors_by_share(results.responses),
        curves=curves.rename_axis(columns=None).reset_index(),
        chorus=_over_seeds(results.chorus, "model"),
        counts=_over_seeds(unit_counts(results.selectivity), "layer"),
        recording=cbf_selectivity,
        draws=cbf_hierarchy.DRAWS,
    )


def errors_by_share(responses: pd.DataFrame) -> pd.DataFrame:
    """Cat/dog errors over all seeds, by how much of a morph is of its own class."""
    cat = responses[cbf_figures.CATS].sum(axis=1)
    wrong = (responses["response"] > 0) != (cat > 0.5)
    share = (0.5 + (cat - 0.5).abs()).round(1).rename("own class's share")
    errors = wrong.groupby([share, responses["task"]])
    table = errors.sum().unstack().add_prefix("errors, ").rename_axis(columns=None)
    return table.assign(stimuli=errors.size().unstack().iloc[:, 0]).reset_index()


def unit_counts(selectivity: pd.DataFrame) -> pd.DataFrame:
    counted = selectivity.assign(units=1).groupby(["layer", "seed"], sort=False, as_index=False)
    return counted[["units", "stimulus_selective", "category_selective", "respects_boundary"]].sum()


def _over_seeds(table: pd.DataFrame, key: str) -> pd.DataFrame:
    return table.drop(columns="seed").groupby(key, sort=False, as_index=False).mean()
