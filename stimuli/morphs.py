"""The command that renders cat/dog morphs."""

from typing import Annotated

from typer import Option

from lookalike.command import comma_list, run
from stimuli import command_options as shared


def command(
    out: shared.ImageFolder,
    random: Annotated[
        int | None,
        Option(help="This many random mixtures.  [default: the 126 on lines between prototypes]"),
    ] = None,
    scheme: Annotated[
        str, Option(help="What the kinds are: cat_dog, three_class or breed.")
    ] = "cat_dog",
    angles: shared.Angles = "-10",
    elevation: shared.Elevation = 10,
    pixels: shared.Pixels = 256,
    seed: Annotated[int, Option(help="Another seed gives other mixtures and another mask.")] = 0,
) -> None:
    """Render morphs of three cats and three dogs, with a mask and a manifest."""
    from stimuli.morph_sets import render_morphs

    manifest = render_morphs(
        out,
        progress=True,
        random=random,
        scheme=scheme,
        angles=comma_list(angles) or (),
        elevation=elevation,
        pixels=pixels,
        seed=seed,
    )
    print(f"{out} holds {len(manifest) - 1} images, a mask and manifest.csv.")
    print('To have people match them by kind, put match = "category" in the study file.')


if __name__ == "__main__":
    run(command)
