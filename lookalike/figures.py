"""One look for every figure, and one way to save them. No display is needed."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from lookalike.errors import InputError
from lookalike.files import write_bytes
from lookalike.fonts import fonts_for

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
SUFFIXES = (".pdf", ".png")
# Our name in a figure's metadata, and the bytes in which PDF and PNG store it.
METADATA, STORED_METADATA = {"Creator": "lookalike"}, re.compile(rb"Creator(?: \(|\0)lookalike")
STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    # Searching for room for each title would be a sixth of the time to save a figure.
    "axes.titley": 1.0,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    # A dollar sign in a user's label is a dollar sign.
    "text.parse_math": False,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw in the project's style. It also works as a decorator: `@figure_style()`."""
    with mpl.rc_context(STYLE):
        yield


@figure_style()
def save_figure(figure: Figure, stem: str | Path) -> Path:
    """Write a figure as PDF and PNG, with installed fonts for any letters that its own lacks.

    Args:
        figure: A finished Matplotlib figure. Its layout stays fixed afterwards.
        stem: Its path, without a suffix. The folder is made if need be.

    Returns:
        The PNG's path.

    Example:
        >>> from matplotlib.figure import Figure
        >>> from lookalike import save_figure
        >>> figure = Figure()
        >>> bars = figure.subplots().bar(["same", "different"], [0.8, 0.7])
        >>> save_figure(figure, "figures/accuracy").name
        'accuracy.png'
    """
    stem = Path(stem)
    with fonts_for(figure):
        for suffix in SUFFIXES:
            path, content = stem.with_name(stem.name + suffix), io.BytesIO()
            figure.savefig(content, format=suffix[1:], metadata=METADATA)
            write_bytes(path, content.getvalue())
            # The layout is the slow part, and the second format can reuse it.
            figure.set_layout_engine("none")
    return path


def check_figure(stem: Path) -> None:
    """Refuse a path, without suffix, at which `save_figure` would replace another's file."""
    for path in (stem.with_name(stem.name + suffix) for suffix in SUFFIXES):
        if path.exists() and not STORED_METADATA.search(path.read_bytes()):
            raise InputError(f"{path} exists, and is no earlier figure. Give --figure a new name.")
