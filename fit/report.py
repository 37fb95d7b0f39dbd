"""`python -m fit.report`: see `fit.report_page.write_report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lookalike.command import NOT_CONVERGED, run
from stimuli.command_options import Background


def command(
    results: Annotated[Path, Argument(help="The folder that `compare` wrote.")],
    images: Annotated[Path | None, Option(help="A folder of images, to show pairs.")] = None,
    background: Background = None,
) -> None:
    """Write a comparison's report and figures again from its saved fits."""
    from fit.outputs import read_comparison
    from fit.report_page import write_report
    from fit.results.verdict import print_comparison

    comparison = read_comparison(results)
    write_report(comparison, results, images=images, background=background)
    print_comparison(comparison, results)
    if not comparison.converged:
        raise Exit(NOT_CONVERGED)


if __name__ == "__main__":
    run(command)
