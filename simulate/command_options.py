"""Options that the simulation commands share. Importing this costs nothing."""

from pathlib import Path
from typing import Annotated

from typer import Option

Model = Annotated[
    str | None,
    Option(help="The observers' model.  [default: the fit's, the file's first, or resnet50]"),
]
PopulationFile = Annotated[
    Path | None,
    Option("--population", help="A TOML file of group parameters, or a fit's .nc file."),
]
Stimuli = Annotated[
    Path | None, Option(help="Your images' folder or manifest.  [default: the example's objects]")
]
Design = Annotated[
    Path | None, Option(help="A trial table, or a table of conditions.  [default: the lab task's]")
]
StudyFile = Annotated[Path | None, Option("--study", help="The lab task's TOML study file.")]
