"""The example study's stimuli: the default objects' manifest, and their distances."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from lookalike.tables import read_table
from stimuli.front_ends import PAPER_FRONT_ENDS, check_front_end
from stimuli.manifest import COLUMNS, MANIFEST, check_manifest, write_manifest

FOLDER = Path(__file__).parent / "example"
FRONT_ENDS = (*PAPER_FRONT_ENDS, "hmax")
DIGITS = 5


def example_manifest() -> pd.DataFrame:
    """The manifest of the example study's objects, which are those of `render_objects`.

    Returns:
        A row for each image and mask. It has no `path`, as the images are not in the package.

    Example:
        >>> from stimuli import example_manifest
        >>> list(example_manifest()["category"].unique())
        ['plim1', 'plim2', 'korb1', 'korb2', 'vosk']
    """
    return check_manifest(read_table(FOLDER / MANIFEST, expect=COLUMNS))


def example_distance_files(folder: Path = FOLDER) -> dict[str, Path]:
    """Find the tables of distances between the example study's objects.

    Args:
        folder: Where they are. The default is the copy in the package.

    Returns:
        Each table's path, by the name of its front end.

    Example:
        >>> from stimuli import example_distance_files
        >>> list(example_distance_files())
        ['vgg16', 'resnet50', 'inception_v3', 'pixels', 'hmax']
    """
    return {name: folder / f"{name}.csv.gz" for name in FRONT_ENDS}


def rebuild_example_stimuli(folder: Path = FOLDER, *, progress: bool = False) -> None:
    """Render the default objects, and write their manifest and tables. It needs the cnn extra."""
    from stimuli.distance_writing import write_distances
    from stimuli.extraction import image_distances
    from stimuli.objects import render_objects

    for name in FRONT_ENDS:
        check_front_end(name)
    with TemporaryDirectory() as images:
        manifest = render_objects(images, progress=progress)
        tables = {name: image_distances(images, name, progress=progress) for name in FRONT_ENDS}
    write_manifest(manifest, folder / MANIFEST)
    for name, path in example_distance_files(folder).items():
        write_distances(tables[name], path, digits=DIGITS, half=True)
