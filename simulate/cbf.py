"""`python -m simulate.cbf`: see `simulate.cbf_tasks.simulate_cbf`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.command import run


def command(
    out: Annotated[Path, Option(help="Folder for accuracy.csv, report.html and the details.")],
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    repeats: Annotated[int, Option(help="How many seeds, each with new training stimuli.")] = 3,
    afferents: Annotated[int, Option(help="C2 units that each tuned unit listens to.")] = 256,
    sigma: Annotated[float, Option(help="The tuned units' width.")] = 0.7,
) -> None:
    """Run Riesenhuber and Poggio's simulations of categorical basis functions."""
    from lookalike.folders import claimed
    from lookalike.progress import print_table, terminal
    from simulate.cbf_tasks import Simulation, simulate_cbf
    from simulate.cbf_tasks.report import OUTPUTS, write_cbf_report

    options = {"seed": seed, "repeats": repeats, "afferents": afferents, "sigma": sigma}
    settings = Simulation.checked(options, "Options")
    with claimed(out, "cbf", OUTPUTS):
        results = simulate_cbf(progress=True, **settings.model_dump())
        write_cbf_report(results, settings, out)
    accuracy = results.accuracy.drop(columns="seeds")
    print_table(accuracy.astype(object).where(accuracy.notna(), ""), "Accuracy")
    terminal().print(f"Report: {out / 'report.html'}", soft_wrap=True)


if __name__ == "__main__":
    run(command)
