"""Self-contained HTML pages. A package keeps its templates in `templates/`, extending ours."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from lookalike import __version__
from lookalike.figures import save_figure
from lookalike.files import write_text


def write_page(
    path: Path, package: str, template: str, figures: Mapping[str, Figure], **values: Any
) -> None:
    """Render a package's template, with its figures embedded and also saved in `figures/`.

    Args:
        path: The page's file.
        package: The package whose `templates/` folder holds the template.
        template: Its file name. In it, `figure(name, caption)` shows a figure and `table(frame)` a
            DataFrame.
        figures: The figures, by the names of their files.
        values: The template's variables.
    """
    saved = {name: save_figure(f, path.parent / "figures" / name) for name, f in figures.items()}

    def figure(name: str, caption: str) -> Markup:
        data = base64.b64encode(saved[name].read_bytes()).decode()
        return Markup(
            '<figure><img src="data:image/png;base64,{0}" alt="{1}">'
            "<figcaption>{1}</figcaption></figure>"
        ).format(data, caption)

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "analysis")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(figure=figure, table=_table, version=__version__)
    write_text(path, environment.get_template(template).render(values))


def _table(frame: pd.DataFrame, digits: int = 3) -> Markup:
    html = frame.to_html(index=False, border=0, na_rep="", float_format=f"{{:.{digits}f}}".format)
    # Sentences read better from the left, and numbers from the right.
    prose = frame.shape[1] and frame.iloc[:, -1].astype(str).str.len().max() > 24
    return Markup('<div class="table{}">{}</div>').format(" prose" if prose else "", Markup(html))
