"""The distance matrix beside a two-dimensional map, with the images as its markers."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from lookalike.errors import InputError
from lookalike.figures import COLOURS, figure_style
from stimuli.geometry.distance_tables import UNSTATED, DistanceMatrix
from stimuli.geometry.scaling import Floats, scaling_map
from stimuli.images.backgrounds import Background, picture
from stimuli.images.lists import Images, list_images, manifest_of
from stimuli.images.names import match_names

# The map's time and memory grow with the square of this.
MAX_SHOWN = 1000
MAX_LABELS = 20
# A marker's side, as a share of the map's.
MARKER_SIDE = 1 / 13


@figure_style()
def draw_distances(
    distances: DistanceMatrix, images: Images | None = None, *, background: Background = None
) -> Figure:
    """Draw a table of distances beside a map of it, by multidimensional scaling.

    Every image is a dot, and as many as fit without overlapping are shown as pictures. Of more than
    1,000 images, 1,000 evenly spaced ones are drawn.

    Args:
        distances: A square table.
        images: Its images, as in `image_features`, if they are to be shown. With a manifest, they
            are grouped by category.
        background: The colour behind transparent images. By default it is white, or black if white
            would hide an image.

    Returns:
        A Matplotlib figure, with the matrix on the left and the map on the right.

    Example:
        >>> import numpy as np
        >>> from stimuli import Features, draw_distances
        >>> distances = Features(("a", "b", "c"), np.eye(3)).distances()
        >>> figure = draw_distances(distances)
    """
    if not isinstance(distances, DistanceMatrix):
        raise InputError(f"{distances.source} lists pairs, and the figure needs a square table.")
    shown = pd.DataFrame({"image": distances.images, "category": "", "path": None})
    if images is not None:
        files = list_images(images)
        found = match_names(distances.images, list(files), "the images")
        shown["path"] = np.array(list(files.values()))[found]
        if (manifest := manifest_of(images)) is not None:
            shown["category"] = manifest["category"].to_numpy()[found]
    shown = shown.iloc[np.argsort(pd.factorize(shown["category"])[0], kind="stable")]
    shown = shown.iloc[np.linspace(0, len(shown) - 1, min(len(shown), MAX_SHOWN), dtype=int)]
    values = distances.values[np.ix_(shown.index, shown.index)]

    figure = Figure(figsize=(11, 5.4), layout="compressed")
    left, right = figure.subplots(1, 2)
    _draw_matrix(left, values, shown, distances.measure)
    _draw_map(right, values, shown, background)
    if len(shown) < len(distances.images):
        figure.suptitle(f"{len(shown)} of {len(distances.images)} images")
    return figure


# The name in the manual of version 0.1.0. The package cannot export it, as it is this module's.
distance_figure = draw_distances


def _draw_matrix(axes: Axes, values: Floats, shown: pd.DataFrame, measure: str) -> None:
    matrix = axes.imshow(values, cmap="magma_r", interpolation="antialiased")
    label = "Distance" if measure == UNSTATED else f"{measure.capitalize()} distance"
    axes.figure.colorbar(matrix, ax=axes, label=label, shrink=0.7)
    groups = shown["category"] if shown["category"].nunique() > 1 else shown["image"]
    middles = pd.Series(range(len(shown))).groupby(groups.to_numpy(), sort=False).mean()
    middles = middles.iloc[:: 1 + (len(middles) - 1) // MAX_LABELS]
    labels = [name if len(name) <= 24 else f"…{name[-23:]}" for name in middles.index]
    axes.set_xticks(middles, labels, rotation=90)
    axes.set_yticks(middles, labels)
    axes.set_title("Distances")


def _draw_map(axes: Axes, values: Floats, shown: pd.DataFrame, background: Background) -> None:
    points, stress = scaling_map(values)
    codes, categories = pd.factorize(shown["category"])
    colours = np.array(COLOURS)[codes % len(COLOURS)]
    axes.scatter(points[:, 0], points[:, 1], s=7, color=colours, linewidths=0)
    if 1 < len(categories) <= len(COLOURS):
        dots = [Line2D([], [], color=c, marker="o", ls="") for c in COLOURS[: len(categories)]]
        axes.legend(dots, list(categories), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5)
    side = 1.15 * np.ptp(points, axis=0).max() or 1.0
    left, bottom = (points.min(axis=0) + points.max(axis=0) - side) / 2
    axes.set(xlim=(left, left + side), ylim=(bottom, bottom + side), aspect="equal")
    axes.set(xticks=[], yticks=[], title=f"Multidimensional scaling (stress {stress:.2f})")
    axes.spines[:].set_visible(False)

    taken = np.empty((0, 2))
    for point, path, colour in zip(points, shown["path"], colours, strict=True):
        if path is not None and (np.abs(taken - point).max(axis=1) > MARKER_SIDE * side).all():
            taken = np.vstack([taken, point])
            thumbnail = picture(path, background, side=96)
            marker = OffsetImage(np.asarray(thumbnail), zoom=0.24)
            frame = {"edgecolor": colour, "linewidth": 0.8}
            axes.add_artist(AnnotationBbox(marker, point, pad=0.05, bboxprops=frame))
