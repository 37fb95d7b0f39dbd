"""The command that renders novel objects."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.command import comma_list, run
from stimuli import command_options as shared


def command(
    out: shared.ImageFolder,
    families: Annotated[
        str | None, Option(help="Some of plim1,plim2,korb1,korb2,vosk.  [default: all]")
    ] = None,
    exemplars: Annotated[int, Option(help="Objects in each family.")] = 50,
    angles: shared.Angles = "10,30",
    elevation: shared.Elevation = 15,
    pixels: shared.Pixels = 256,
    variation: Annotated[
        float, Option(help="From 0.1 to 1. Less makes a family's objects more alike.")
    ] = 0.9,
    seed: Annotated[int, Option(help="Another seed gives other objects.")] = 0,
    figure: Annotated[
        Path | None, Option(help="Also draw a contact sheet, as this .png and a .pdf.")
    ] = None,
) -> None:
    """Render families of novel 3D objects, with a mask for each family and a manifest."""
    from stimuli.families import FAMILIES
    from stimuli.objects import render_objects

    if figure:
        from lookalike.figures import check_figure, save_figure

        check_figure(figure.with_suffix(""))
    manifest = render_objects(
        out,
        progress=True,
        exemplars=exemplars,
        angles=comma_list(angles) or (),
        elevation=elevation,
        pixels=pixels,
        variation=variation,
        seed=seed,
        families=list(FAMILIES) if families is None else comma_list(families) or (),
    )
    count = (manifest["role"] == "object").sum()
    print(f"{out} holds {count} images, their masks and manifest.csv.")
    if figure:
        from stimuli.rendering.contact_sheet import contact_sheet

        print(f"Drew {save_figure(contact_sheet(manifest), figure.with_suffix(''))}")


if __name__ == "__main__":
    run(command)
