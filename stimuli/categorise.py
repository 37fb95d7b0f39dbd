"""The command that turns labelled images into distances between a CBF's outputs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookalike.command import run
from lookalike.errors import InputError
from stimuli import command_options as shared


def command(
    images: Annotated[Path, Argument(help="A folder of images or a manifest.")],
    front_end: Annotated[str, Option(help=shared.FRONT_ENDS, show_default=False)],
    out: shared.DistanceFile,
    train: Annotated[
        Path | None,
        Option(help="Labelled images to learn from.  [default: for each object, all the others]"),
    ] = None,
    label: Annotated[
        str | None, Option(help="The manifest's column to learn.  [default: kind, or category]")
    ] = None,
    units: Annotated[
        int | None, Option(help="This many tuned units, by k-means.  [default: one an image]")
    ] = None,
    afferents: Annotated[int | None, Option(help="Features for each unit.  [default: all]")] = None,
    sigma: Annotated[
        float | None, Option(help="The units' width.  [default: the median distance]")
    ] = None,
    pool_views: Annotated[
        bool, Option("--pool-views", help="Learn from view-invariant units, one an object.")
    ] = False,
    outputs: Annotated[
        Path | None, Option(help="Also write each image's responses to this .csv file.")
    ] = None,
    seed: Annotated[int, Option(help="For k-means.")] = 0,
    layer: shared.Layer = None,
    weights: shared.Weights = None,
    device: shared.Device = "auto",
    background: shared.Background = None,
    pattern: shared.Pattern = None,
) -> None:
    """Train a CBF on labelled images, and write the distances between its outputs."""
    from lookalike.tables import write_table
    from stimuli.categorisation import categorise_images
    from stimuli.distance_writing import check_destination, write_distances
    from stimuli.manifest import read_manifest

    check_destination(out, images, train or images)
    if outputs:
        _check_outputs(outputs, out)
    result = categorise_images(
        read_manifest(images, pattern=pattern) if pattern else images,
        front_end,
        train=read_manifest(train, pattern=pattern) if train else None,
        label=label,
        units=units,
        afferents=afferents,
        sigma=sigma,
        pool_views=pool_views,
        seed=seed,
        layer=layer,
        weights=weights,
        device=device,
        background=background,
        progress=True,
    )
    write_distances(result.distances, out)
    if outputs:
        write_table(result.outputs.add_prefix("unit_").reset_index(), outputs)
    print(
        f"The CBF learnt {result.outputs.shape[1]} classes, and is right on {result.accuracy:.1%} "
        "of the training images when their object is left out."
    )
    print(f"Wrote the distances between {len(result.outputs)} images to {out}")


def _check_outputs(outputs: Path, out: Path) -> None:
    if outputs.suffix.lower() != ".csv" or outputs.resolve() == out.resolve():
        raise InputError("--outputs must be a .csv file, and another than --out.")
    if outputs.exists():
        with outputs.open("rb") as file:
            if not file.readline(2**10).startswith((b"image,unit_", b'image,"unit_')):
                raise InputError(
                    f"{outputs} exists, and holds no CBF's outputs. Choose a new name."
                )


if __name__ == "__main__":
    run(command)
