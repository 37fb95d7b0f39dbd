"""From labelled images, through a front end and a CBF, to category responses and distances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from lookalike.errors import InputError
from lookalike.notebook import PREVIEW, preview_html
from lookalike.table_files import column_key
from stimuli.cbf import CBF, Units, output_distances
from stimuli.extraction import image_features
from stimuli.features import check_request
from stimuli.geometry.distance_tables import DistanceMatrix
from stimuli.images.backgrounds import Background
from stimuli.images.lists import Images, list_images, manifest_of
from stimuli.manifest import read_manifest
from stimuli.tuned_units import Covering, InvariantUnits, TunedUnits, check_exemplars


@dataclass(frozen=True)
class Categorisation:
    """The result of `categorise_images`.

    Attributes:
        distances: The Euclidean distances between the images' responses.
        outputs: The responses, with a row for each image and a column for each class.
        accuracy: The share of training images that are classed rightly when their object is left
            out.
        cbf: The trained model.
    """

    distances: DistanceMatrix
    outputs: pd.DataFrame
    accuracy: float
    cbf: CBF

    def __repr__(self) -> str:
        images, classes = self.outputs.shape
        accuracy = f"{self.accuracy:.1%} right on left-out objects"
        return f"<Categorisation: {images} images, {classes} classes, {accuracy}>"

    def _repr_html_(self) -> str:
        return preview_html(self, self.outputs.iloc[:PREVIEW, :PREVIEW])


def categorise_images(
    images: Images,
    front_end: Any,
    *,
    train: str | Path | pd.DataFrame | None = None,
    label: str | None = None,
    units: int | None = None,
    afferents: int | None = None,
    sigma: float | None = None,
    pool_views: bool = False,
    seed: int = 0,
    layer: str | None = None,
    weights: str | Path | None = None,
    background: Background = None,
    device: str = "auto",
    precision: str = "float32",
    batch_size: int = 8,
    preprocess: Callable[[Image.Image], Any] | None = None,
    cache: bool = True,
    progress: bool = False,
) -> Categorisation:
    """Train categorical basis functions (a CBF) on labelled images, and give their responses.

    `image_features` gives the details of the arguments from `layer` on.

    Args:
        images: The images to respond to, as in `image_features`. Without `train`, they need a
            manifest.
        front_end: A front end's name or a `torch.nn.Module`, as in `image_features`.
        train: A manifest, or a folder with one, to learn from. Without it, the CBF learns from
            `images`, and each response comes from weights fitted without that image's object:
            responses to learnt images would only repeat their labels.
        label: The manifest's column to learn. The default is `kind`, or else `category`.
        units: This many tuned units, placed by k-means. The default is one on each training image.
        afferents: How many features a tuned unit listens to: those that are strongest at its
            centre. The default is all.
        sigma: The tuned units' width. The default is the median distance from the images to the
            centres, leaving out those of 0.
        pool_views: Whether to learn from view-invariant units, one for each object.
        seed: Sets the starts of k-means.
        layer: The network's layer to read.
        weights: A local file of weights for a timm model.
        background: The colour behind transparent areas.
        device: Where a network runs.
        precision: "float32" or "bfloat16", for a network.
        batch_size: Images to run at a time.
        preprocess: For a module, a function from an RGB image to its input.
        cache: Whether to keep features on disk and reuse them.
        progress: Whether to show a progress bar.

    Returns:
        The responses, the distances between them, the accuracy and the trained CBF.

    Example:
        >>> from stimuli import categorise_images, render_objects
        >>> manifest = render_objects("few", families=["korb1", "vosk"], exemplars=2, pixels=32)
        >>> list(categorise_images(manifest, "pixels", cache=False).outputs)
        ['korb1', 'vosk']
    """
    covering = Covering.checked({"units": units, "afferents": afferents, "sigma": sigma}, "Options")
    if pool_views and units:
        raise InputError("Pooling views needs a unit for each image. Leave out units.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    manifest = _manifest(images if train is None else train)
    label = _label_column(manifest, label)
    # As in the lab task, Cat and cat are one kind.
    labels = manifest[label].fillna("").astype(str).str.strip().str.casefold().tolist()
    objects = list(zip(manifest["category"], manifest["object"], strict=True))
    check_exemplars(len(manifest))
    check_request(len(list_images(images)), "euclidean", "Images")

    features_of = partial(
        image_features,
        front_end=front_end,
        layer=layer,
        weights=weights,
        background=background,
        device=device,
        precision=precision,
        batch_size=batch_size,
        preprocess=preprocess,
        cache=cache,
        progress=progress,
    )
    learnt = features_of(manifest)
    tuned = TunedUnits.cover(learnt, rng=np.random.default_rng(seed), **covering.model_dump())
    inputs: Units = InvariantUnits(tuned, objects) if pool_views else tuned
    cbf = CBF(inputs).fit(learnt, labels, objects=objects)
    shown, outputs = learnt, cbf.read_out.held_out
    accuracy = float(np.mean(outputs.idxmax(axis=1) == labels))
    if train is not None:
        shown = features_of(images)
        outputs = cbf.respond(shown)
    distances = output_distances(
        outputs,
        shown,
        label=label,
        trained_on="the other objects" if train is None else learnt.made_with["images_sha256"],
        units=len(tuned.centres),
        afferents=int(tuned.connected[0].sum()),
        sigma=tuned.sigma,
        pool_views=pool_views,
        seed=seed,
        penalty=cbf.read_out.penalty,
        held_out_accuracy=accuracy,
    )
    return Categorisation(distances, outputs, accuracy, cbf)


def _manifest(images: Images) -> pd.DataFrame:
    manifest = manifest_of(read_manifest(images) if isinstance(images, str | Path) else images)
    if manifest is None:
        raise InputError("Training images need labels. Give a manifest, or a folder with one.")
    return manifest


def _label_column(manifest: pd.DataFrame, label: str | None) -> str:
    columns = {column_key(name): name for name in manifest if name != "path"}
    if label is None:
        return columns.get("kind", "category")
    if column_key(label) not in columns:
        raise InputError(
            f"The manifest has no column {label!r}. Its columns are: {', '.join(columns.values())}."
        )
    return columns[column_key(label)]
