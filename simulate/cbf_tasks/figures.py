"""The figures of the CBF simulations."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lookalike.figures import COLOURS, figure_style
from simulate.cbf_tasks.selectivity import CRITERION
from stimuli.animals import PROTOTYPES
from stimuli.images.files import WHITE, laid_on
from stimuli.morph_sets import MorphSet, morph_pictures
from stimuli.morph_sets.morph_space import line_morphs

CATS, DOGS = list(PROTOTYPES[:3]), list(PROTOTYPES[3:])
UNITS = {"cat_dog": "144 units", "cat_dog_30_units": "30 units, by k-means"}
LEVELS = {
    "mammal": "Superordinate: mammal or not",
    "arbitrary": "Superordinate: an arbitrary group",
    "breed": "Subordinate: six breeds",
}


def crossing_lines(responses: pd.DataFrame) -> pd.DataFrame:
    """The rows on each of the nine lines from a cat to a dog, with their `line` and `dog_share`."""
    return pd.concat(
        responses[np.isclose(responses[cat] + responses[dog], 1)]
        .assign(line=f"{cat} to {dog}", dog_share=responses[dog])
        .sort_values("dog_share")
        for cat, dog in product(CATS, DOGS)
    )


@figure_style()
def morph_figure() -> Figure:
    lines = crossing_lines(line_morphs())
    lines = lines[lines["dog_share"].isin([0, 0.2, 0.4, 0.6, 0.8, 1])]
    lines = lines[lines["line"].isin(f"{c} to {d}" for c, d in zip(CATS, DOGS, strict=True))]
    figure = Figure(figsize=(9, 4.8))
    pictures = morph_pictures(lines, MorphSet(pixels=224))
    for axes, picture in zip(figure.subplots(3, 6).flat, pictures, strict=True):
        axes.imshow(laid_on(picture.draw(), WHITE))
        name, share = picture.row["object"], picture.row["dog_share"]
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_xlabel(name if name in PROTOTYPES else f"{share:.0%} dog", labelpad=0)
    return figure


@figure_style()
def boundary_figure(responses: pd.DataFrame) -> Figure:
    """The paper's Figure 3, for the first seed."""
    lines = crossing_lines(responses[responses["seed"] == responses["seed"].min()])
    figure = Figure(figsize=(9, 3.6))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (task, title) in zip(panels, UNITS.items(), strict=True):
        curves = lines[lines["task"] == task].pivot(
            index="dog_share", columns="line", values="response"
        )
        for line, (colour, marker) in zip(curves, product(COLOURS[:3], "os^"), strict=True):
            axes.plot(curves[line], color=colour, marker=marker, ms=3, lw=0.8, label=line)
        axes.plot(curves.mean(axis=1), "k--", lw=2.5, label="Mean")
        axes.axhline(0, color="black", lw=0.8)
        axes.axvline(0.5, color="grey", lw=0.8, ls=":")
        axes.set(title=title, xlabel="Position on the morph line, from cat (0) to dog (1)")
    panels[0].set_ylabel("Response of the cat unit")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


@figure_style()
def hierarchy_figure(hierarchy: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.2))
    panels = figure.subplots(1, len(LEVELS), sharey=True)
    for axes, (level, title) in zip(panels, LEVELS.items(), strict=True):
        for inputs, rows in hierarchy[hierarchy["level"] == level].groupby("inputs", sort=False):
            test = rows.groupby("examples")["test"].agg(["mean", "std"]).fillna(0)
            axes.errorbar(test.index, test["mean"], test["std"], fmt="o-", ms=4, label=inputs)
        each = "breed" if level == "breed" else "kind"
        axes.set(title=title, xlabel=f"Examples of each {each}", xticks=test.index, ylim=(0, 1.03))
        axes.axhline(1 / len(PROTOTYPES) if level == "breed" else 0.5, color="grey", ls=":")
    panels[0].set_ylabel("Test accuracy")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend(title="Inputs", loc="lower right")
    return figure


@figure_style()
def selectivity_figure(selectivity: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    layers = selectivity.groupby("layer", sort=False)
    for axes, (layer, units) in zip(figure.subplots(1, len(layers)), layers, strict=True):
        shares = units.loc[units["stimulus_selective"], "sorted_rightly"]
        axes.hist(shares, np.linspace(0.5, 1, 21))
        axes.axvline(CRITERION, color="grey", ls=":")
        axes.set(title=f"{layer} units", xlabel="Stimuli sorted into cat and dog", ylabel="Units")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure
