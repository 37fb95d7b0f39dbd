"""How results look in a notebook: a line of text above the corner of a table."""

from html import escape

import pandas as pd

# The rows and columns that are shown, which fit a notebook's cell without scrolling.
PREVIEW = 6


def preview_html(result: object, corner: pd.DataFrame) -> str:
    """A result's `_repr_html_`, in which users' names for things are escaped.

    Args:
        result: The result, whose `repr` of the form `<Name: summary>` gives the caption.
        corner: The part of its table to show.
    """
    caption = repr(result).removeprefix("<").removesuffix(">")
    table = corner.to_html(border=0, na_rep="", float_format="{:.4g}".format)
    return f"<div><p>{escape(caption)}</p>{table}</div>"
