"""The command that turns images, or another tool's file, into a table of distances."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lookalike.command import run
from lookalike.errors import InputError
from stimuli import command_options as shared

if TYPE_CHECKING:
    from stimuli.geometry.distance_tables import DistanceMatrix


def command(
    images: Annotated[
        Path,
        Argument(
            help="A folder of images or a manifest. Without --front-end, a file to convert: "
            ".npy, .mat, HDF5, thingsvision's .txt or a square table."
        ),
    ],
    out: shared.DistanceFile,
    front_end: Annotated[str | None, Option(help=shared.FRONT_ENDS)] = None,
    metric: Annotated[
        str | None, Option(help="euclidean, cosine or correlation.  [default: euclidean]")
    ] = None,
    layer: shared.Layer = None,
    weights: shared.Weights = None,
    device: shared.Device = "auto",
    precision: Annotated[str, Option(help="float32, or the less exact bfloat16.")] = "float32",
    batch_size: Annotated[int, Option(help="Images to run at a time.")] = 8,
    background: shared.Background = None,
    pattern: shared.Pattern = None,
    names: Annotated[
        Path | None, Option(help="The image names of an array's rows, one a line.")
    ] = None,
    figure: Annotated[
        Path | None, Option(help="Also draw the matrix and an MDS map, as this .png and a .pdf.")
    ] = None,
    cache: Annotated[bool, Option(help="Keep features on disk, and reuse them.")] = True,
) -> None:
    """Compute the distance between every two images, as a front end has it."""
    from stimuli.distance_writing import check_destination, write_distances
    from stimuli.extraction import image_distances
    from stimuli.manifest import MANIFEST, read_manifest

    check_destination(out, images)
    if figure:
        from lookalike.figures import check_figure, save_figure

        check_figure(figure.with_suffix(""))
    source = None
    if front_end is None:
        if images.is_dir() or images.name == MANIFEST or layer or weights or pattern:
            raise InputError("Choose a --front-end for these images, such as resnet50 or pixels.")
        distances = _convert(images, names, metric)
    elif names:
        raise InputError("--names is for an array of numbers, which needs no --front-end.")
    else:
        source = images if pattern is None else read_manifest(images, pattern=pattern)
        distances = image_distances(
            source,
            front_end,
            metric=metric or "euclidean",
            layer=layer,
            weights=weights,
            device=device,
            precision=precision,
            batch_size=batch_size,
            background=background,
            cache=cache,
            progress=True,
        )
    write_distances(distances, out)
    print(f"Wrote the distances between {len(distances.images)} images to {out}")
    if figure:
        from stimuli.distance_figure import draw_distances

        drawn = draw_distances(distances, source, background=background)
        print(f"Drew {save_figure(drawn, figure.with_suffix(''))}")


def _convert(path: Path, names: Path | None, metric: str | None) -> "DistanceMatrix":
    from stimuli.distance_files import read_distances
    from stimuli.distance_files.array_files import is_array_file, read_array_file
    from stimuli.features import Features
    from stimuli.geometry.distance_tables import PairDistances

    is_array = is_array_file(path)
    if names and not is_array:
        raise InputError(f"--names is for an array of numbers, and {path} has its own names.")
    found = read_array_file(path, names=names) if is_array else read_distances(path)
    if isinstance(found, Features):
        return found.distances(metric or "euclidean")
    if isinstance(found, PairDistances):
        raise InputError(f"{path} lists pairs. Give it to `lookalike compare` as it is.")
    if metric:
        raise InputError(f"{path} holds distances, not features, so --metric cannot apply.")
    return found


if __name__ == "__main__":
    run(command)
