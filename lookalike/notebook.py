"""How results show themselves in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

# About a screenful.
MAX_ROWS = 30
# The rows and columns shown of a matrix, which fit a notebook's cell without scrolling.
PREVIEW = 6


def summary_html(paragraphs: Iterable[str], *tables: pd.DataFrame) -> str:
    """HTML for a result's `_repr_html_`, in which users' text stays text.

    Args:
        paragraphs: Plain sentences to show first.
        tables: Tables to show below them. Long ones are cut in the middle.
    """
    options = {"index": False, "max_rows": MAX_ROWS, "float_format": "{:.3f}".format}
    parts = [f"<p>{escape(text)}</p>" for text in paragraphs]
    return "".join(parts + [table.to_html(**options) for table in tables if len(table)])


def preview_html(result: object, corner: pd.DataFrame) -> str:
    """HTML for a result that is one large table with labelled rows.

    Args:
        result: The result, whose `repr` of the form `<Name: summary>` gives the caption.
        corner: The part of its table to show.
    """
    caption = repr(result).removeprefix("<").removesuffix(">")
    return summary_html([caption]) + corner.to_html(na_rep="", float_format="{:.4g}".format)
