"""`python -m simulate.example`: rebuild the example study inside the package."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from lookalike.command import run

if TYPE_CHECKING:
    import pandas as pd

PARTICIPANTS = 40


def example_trials() -> "pd.DataFrame":
    from simulate.synthetic import simulate_observers

    return simulate_observers(PARTICIPANTS, model="resnet50").trials


def command(
    stimuli: Annotated[
        bool, Option(help="Render the objects and run the front ends too. It needs the cnn extra.")
    ] = True,
) -> None:
    """Rebuild the example's distances and simulated participants, in place."""
    from fit.example_study import EXAMPLE_TRIALS
    from lookalike.tables import write_table
    from stimuli.example_study import rebuild_example_stimuli

    if stimuli:
        rebuild_example_stimuli(progress=True)
    write_table(example_trials(), EXAMPLE_TRIALS)


if __name__ == "__main__":
    run(command)
