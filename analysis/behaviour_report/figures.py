"""The figures of the behavioural report."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.behaviour_report.text import in_percent
from analysis.describe import Behaviour
from analysis.describe.measures import QUANTILES, factors_of
from lookalike.figures import COLOURS, figure_style

WIDTH = 6.5
# More categories than colours could not be told apart, so then only their total is drawn.
MAX_CATEGORIES = len(COLOURS) - 1


@figure_style()
def draw_figures(behaviour: Behaviour) -> dict[str, Figure]:
    """The report's figures by name. There is none of the effects if none could be estimated."""
    names = list(behaviour.overall["category"])
    # The last name spans the others, or is the only one.
    colours = (
        dict(zip(names[:-1], COLOURS, strict=False)) if len(names) <= MAX_CATEGORIES + 1 else {}
    )
    colours[names[-1]] = "black"
    figures = {
        "conditions": _means(
            behaviour.conditions, {"accuracy": "Accuracy", "median_rt": "Median RT (s)"}, colours
        ),
        "sensitivity": _means(
            behaviour.sensitivity, {"d_prime": "d'", "criterion": "Criterion"}, colours
        ),
        "rt_quantiles": _quantiles(behaviour.rt_quantiles, names[-1]),
        "participants": _participants(behaviour.participants, behaviour.suspects),
    }
    if behaviour.effects["estimate"].notna().any():
        figures["effects"] = _effects(in_percent(behaviour.effects), colours)
    return figures


def _conditions(table: pd.DataFrame, axes: Axes) -> pd.Series:
    """Label the x axis with the conditions, and return each row's place on it."""
    if not (factors := factors_of(table)):
        axes.set_xticks([0], ["all trials"])
        axes.set_xlim(-0.5, 0.5)
        return pd.Series(0, table.index)
    groups = table.groupby(factors, observed=True)
    levels = groups.size().index.to_frame().astype(str).replace({"": "-"}).to_numpy()
    axes.set_xticks(range(len(levels)), ["\n".join(row) for row in levels])
    axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.annotate(
        "\n".join(factors),
        (0, 0),
        (-4, -7),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="top",
        style="italic",
    )
    return groups.ngroup()


def _offsets(colours: dict[str, str]) -> dict[str, float]:
    return {name: 0.1 * (i - (len(colours) - 1) / 2) for i, name in enumerate(colours)}


def _legend(figure: Figure, axes: Axes, colours: dict[str, str]) -> None:
    if len(colours) > 1:
        # Given by hand, as matplotlib would drop a label that starts with an underscore.
        handles = [axes.plot([], [], "o", color=colour, ms=4)[0] for colour in colours.values()]
        labels = [textwrap.fill(name, 20, max_lines=2, placeholder="...") for name in colours]
        columns = len(labels) if sum(map(len, labels)) < 55 else 3
        figure.legend(
            handles,
            labels,
            loc="outside upper center",
            ncols=columns,
            columnspacing=1,
            handletextpad=0,
        )


def _means(table: pd.DataFrame, measures: dict[str, str], colours: dict[str, str]) -> Figure:
    figure = Figure((WIDTH, 4.2))
    panels = figure.subplots(2, sharex=True)
    place = _conditions(table, panels[1])
    for axes, (measure, label) in zip(panels, measures.items(), strict=True):
        for name, offset in _offsets(colours).items():
            rows = table[table["category"] == name]
            x = place[rows.index] + offset
            axes.vlines(x, rows[f"{measure}_low"], rows[f"{measure}_high"], colours[name], lw=1)
            axes.plot(x, rows[measure], "o", color=colours[name], ms=4)
        if measure in ("d_prime", "criterion"):
            axes.axhline(0, color="0.8", lw=0.8, zorder=0)
        axes.set_ylabel(label)
    _legend(figure, panels[0], colours)
    return figure


def _quantiles(table: pd.DataFrame, category: str) -> Figure:
    figure = Figure((WIDTH, 3.2))
    axes = figure.subplots()
    table = table[table["category"] == category]
    place = _conditions(table, axes)
    columns = list(table.columns[-len(QUANTILES) :])
    for outcome, offset, colour in [("correct", -0.12, COLOURS[0]), ("wrong", 0.12, COLOURS[1])]:
        rows = table[table["outcome"] == outcome]
        x = place[rows.index] + offset
        axes.vlines(x, rows[columns[0]], rows[columns[-1]], colour, lw=1)
        axes.plot(np.repeat(x, len(columns)), rows[columns].to_numpy().ravel(), "_", color=colour)
        axes.plot(x, rows["q50"], "o", color=colour, ms=4, label=outcome)
    axes.set_ylabel("RT (s)")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _effects(effects: pd.DataFrame, colours: dict[str, str]) -> Figure:
    terms = {term: place for place, term in enumerate(effects["term"].unique())}
    figure = Figure((WIDTH, 1.1 + len(terms) * (0.25 + 0.04 * len(colours))))
    panels = figure.subplots(1, 2, sharey=True)
    labels = {"accuracy": "Accuracy (percentage points)", "log_rt": "RT of correct answers (%)"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        for name, offset in _offsets(colours).items():
            rows = effects[(effects["category"] == name) & (effects["measure"] == measure)]
            y = rows["term"].map(terms).astype(float) + offset
            axes.hlines(y, rows["low"], rows["high"], colours[name], lw=1)
            axes.plot(rows["estimate"], y, "o", color=colours[name], ms=3)
        axes.axvline(0, color="0.8", lw=0.8, zorder=0)
        axes.set_xlabel(label)
    panels[0].set_yticks(list(terms.values()), list(terms))
    panels[0].set_ylim(len(terms) - 0.5, -0.5)
    _legend(figure, panels[0], colours)
    return figure


def _participants(participants: pd.DataFrame, suspects: pd.DataFrame) -> Figure:
    figure = Figure((WIDTH, 3.2))
    axes = figure.subplots()
    people = participants.merge(suspects, how="left")
    suspect = people["reason"].notna()
    x, y = people["median_rt"], people["accuracy"]
    axes.plot(x[~suspect], y[~suspect], "o", ms=4, alpha=0.5, mew=0)
    axes.plot(x[suspect], y[suspect], "x", ms=4)
    if suspect.any():
        figure.legend(axes.lines, ["not suspect", "suspect"], loc="outside upper center", ncols=2)
    axes.axhline(0.5, color="0.8", lw=0.8, zorder=0)
    axes.set(xlabel="Median RT of correct answers (s)", ylabel="Accuracy")
    return figure
