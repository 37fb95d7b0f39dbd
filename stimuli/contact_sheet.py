"""A contact sheet: a few objects of each category at every view, and its mask."""

import pandas as pd
from matplotlib.figure import Figure

from lookalike.figures import figure_style
from stimuli.images import WHITE, fitted, load_image

MAX_ROWS = 12


@figure_style()
def contact_sheet(manifest: pd.DataFrame, *, columns: int = 8) -> Figure:
    """A row for each of the first 12 categories, with its first `columns` images and its mask."""
    rows = list(manifest.groupby("category", sort=False))[:MAX_ROWS]
    figure = Figure(figsize=(1.2 * (columns + 1) + 0.3, 1.3 * len(rows)))
    grid = figure.subplots(len(rows), columns + 1, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    for panels, (category, images) in zip(grid, rows, strict=True):
        panels[0].set_ylabel(category)
        mask = images["role"] == "mask"
        for places, shown in ((panels[:-1], images[~mask]), (panels[-1:], images[mask])):
            for axes, image in zip(places, shown.itertuples(), strict=False):
                axes.imshow(fitted(load_image(image.path), (256, 256), "lanczos", WHITE))
                label = "mask" if image.role == "mask" else f"{image.object}, view {image.view}"
                axes.set_xlabel(label, fontsize=7, labelpad=1)
    return figure
