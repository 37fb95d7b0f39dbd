"""Figures for a comparison of models, from plain tables."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL.Image import Image

from lookalike.figures import COLOURS, figure_style

WIDTH = 9.0
MARKERS = "os^vD<>PX*"
MEASURES = {"accuracy": "accuracy", "mean_rt": "mean RT (s)"}


def short(text: str, most: int = 28) -> str:
    """A user's label, cut in the middle so that it cannot squeeze the axes away."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def marked_figure(height: float, mark: str) -> Figure:
    """`mark` is a warning that stays with the figure wherever it is pasted."""
    figure = Figure(figsize=(WIDTH, height))
    if mark:
        figure.suptitle(mark, color=COLOURS[1], fontweight="bold")
    return figure


@figure_style()
def ranking_figure(totals: pd.DataFrame, by_category: pd.DataFrame, mark: str) -> Figure:
    """Both tables have `model`, `log10_bf` and `log10_bf_se`. The first sets the order."""
    categories = list(by_category.groupby("category"))
    figure = marked_figure(1.2 + max(0.42 * len(totals), 0.18 * min(len(categories), 10)), mark)
    panels = figure.subplots(1, 1 + (len(categories) > 1), sharey=True, squeeze=False)[0]
    rows = {model: position for position, model in enumerate(totals["model"])}
    bars = panels[0].barh(
        range(len(totals)), totals["log10_bf"], 0.6, xerr=2 * totals["log10_bf_se"], capsize=3
    )
    panels[0].bar_label(bars, [f"{value:.1f}" for value in totals["log10_bf"]], padding=4)
    panels[0].use_sticky_edges = False
    panels[0].margins(x=0.3)
    panels[0].set_yticks(range(len(totals)), map(short, totals["model"]))
    panels[0].invert_yaxis()
    for position, (category, part) in enumerate(categories if len(panels) > 1 else []):
        panels[1].errorbar(
            part["log10_bf"],
            part["model"].map(rows) + 0.5 * (position / (len(categories) - 1) - 0.5),
            xerr=2 * part["log10_bf_se"],
            fmt=MARKERS[position % len(MARKERS)],
            markersize=4,
            label=f" {short(str(category), 18)}",
        )
    if 1 < len(categories) <= len(MARKERS):
        figure.legend(loc="outside right center")
    for panel, title in zip(panels, ["In total", "By category"], strict=False):
        panel.axvline(0, color="0.3", linewidth=0.8)
        panel.locator_params(axis="x", nbins=5)
        panel.set(title=title, xlabel="log10 Bayes factor against free")
    return figure


@figure_style()
def condition_figure(models: Mapping[str, pd.DataFrame], mark: str) -> Figure:
    """Each model's table has `cell`, `measure`, `observed`, `predicted`, `low` and `high`."""
    figure = marked_figure(2.7 * len(models) + 0.3, mark)
    grid = figure.subplots(len(models), 3, sharex=True, sharey="col", squeeze=False)
    titles = {"accuracy": "Accuracy", "correct_rt": "Correct RT (s)", "wrong_rt": "Wrong RT (s)"}
    for panels, (model, table) in zip(grid, models.items(), strict=True):
        cells = list(table["cell"].unique())
        for panel, (measure, title) in zip(panels, titles.items(), strict=True):
            part = table[table["measure"] == measure]
            x = part["cell"].map(cells.index).to_numpy(dtype=float)
            span = part["high"] - part["low"]
            panel.bar(x, span, 0.6, part["low"], color=COLOURS[5], alpha=0.6, label="95% predicted")
            panel.hlines(part["predicted"], x - 0.3, x + 0.3, COLOURS[0], lw=1, label="predicted")
            panel.plot(x, part["observed"], "ko", markersize=3.5, label="observed")
            panel.use_sticky_edges = False
            panel.set_title(f"{short(model, 18)}: {title}")
    labels = [cell.replace("different", "diff.").replace("_", "\n") for cell in cells]
    for panel in grid[-1]:
        panel.set_xticks(range(len(cells)), labels)
        panel.set_xlabel("Identity, over viewpoint" if "_" in cells[0] else "Identity")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@figure_style()
def agreement_figure(units: Mapping[str, pd.DataFrame], mark: str) -> Figure:
    """Observed against predicted, for tables with `measure`, `observed` and `predicted`."""
    figure = marked_figure(2.6, mark)
    panels = iter(figure.subplots(1, len(units) * len(MEASURES)))
    for unit, table in units.items():
        for measure, name in MEASURES.items():
            part, panel = table[table["measure"] == measure], next(panels)
            style = {"alpha": 0.4, "markeredgewidth": 0, "rasterized": len(part) > 2000}
            panel.plot(part["predicted"], part["observed"], "o", markersize=3, **style)
            diagonal(panel)
            panel.set(title=f"{unit}: {name}", xlabel="Predicted", ylabel="Observed")
    return figure


def diagonal(panel: Axes) -> None:
    limits = [*panel.get_xlim(), *panel.get_ylim()]
    ends = (min(limits), max(limits))
    panel.plot(ends, ends, color="0.3", linewidth=0.8)
    panel.set(xlim=ends, ylim=ends, box_aspect=1)
    panel.locator_params(nbins=4)


@figure_style()
def trace_figure(traces: Mapping[str, NDArray[np.float64]], mark: str) -> Figure:
    """Draws shaped chain x draw, by title."""
    rows = math.ceil(len(traces) / 2)
    figure = marked_figure(1.7 * rows + 0.2, mark)
    for panel, (title, draws) in zip(figure.subplots(rows, 2).flat, traces.items(), strict=False):
        panel.plot(draws.T, linewidth=0.4, alpha=0.8)
        panel.yaxis.set_major_locator(MaxNLocator(3))
        panel.set_title(title, fontsize=8)
    figure.supxlabel("Draw", fontsize=9)
    return figure


@figure_style()
def correlation_figure(correlations: pd.DataFrame, mark: str) -> Figure:
    """One row per parameter and pair of categories, with `parameter` and `r`."""
    names = list(correlations["parameter"].unique())
    figure = marked_figure(0.9 + 0.26 * len(names), mark)
    panel, means = figure.subplots(), correlations.groupby("parameter")["r"].mean()[names]
    rows = correlations["parameter"].map(names.index)
    panel.plot(correlations["r"], rows, "o", markersize=4, alpha=0.5, label="two categories")
    panel.plot(means, range(len(names)), "k|", markersize=12, label="mean")
    panel.axvline(0, color="0.3", linewidth=0.8)
    panel.set_yticks(range(len(names)), names)
    panel.set(xlim=(-1, 1), xlabel="Correlation across participants")
    panel.invert_yaxis()
    panel.legend(loc="upper left")
    return figure


@figure_style()
def pair_figure(pairs: Sequence[tuple[str, Image, Image]], mark: str) -> Figure:
    """Captioned pairs of pictures."""
    rows = math.ceil(len(pairs) / 3)
    figure = marked_figure(1.9 * rows, mark)
    panels = list(figure.subplots(rows, 3).flat)
    for panel, (caption, *pictures) in zip(panels, pairs, strict=False):
        for left, picture in zip((0, 1.05), pictures, strict=True):
            width, height = np.array(picture.size) / max(picture.size) / 2
            edges = (left + 0.5 - width, left + 0.5 + width, 0.5 - height, 0.5 + height)
            panel.imshow(picture, extent=edges)
        panel.set(xlim=(0, 2.05), ylim=(0, 1))
        panel.set_title(caption, fontsize=8)
    for panel in panels:
        panel.set_axis_off()
    return figure
