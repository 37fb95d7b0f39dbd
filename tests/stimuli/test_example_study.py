"""The example's files are what the pipeline gives today."""

import numpy as np
import pytest

from stimuli.distance_files import read_distances
from stimuli.example_study import FOLDER, FRONT_ENDS, example_distance_files, example_manifest
from stimuli.extraction import image_distances
from stimuli.front_ends import PAPER_NETWORKS
from stimuli.objects import ObjectSet, object_pictures

SAMPLE = ["plim1_01_1", "plim1_01_2", "plim2_04_1", "korb1_02_2", "korb2_03_1", "vosk_04_2"]


@pytest.fixture(scope="module")
def tables():
    return {name: read_distances(path) for name, path in example_distance_files().items()}


def test_the_manifest_is_that_of_the_default_objects(tables):
    manifest, rows = example_manifest(), [picture.row for picture in object_pictures(ObjectSet())]
    assert manifest["image"].tolist() == [row["image"] for row in rows]
    objects = manifest[manifest["role"] == "object"]
    expected = [row["shape_12"] for row in rows if row["role"] == "object"]
    np.testing.assert_allclose(objects["shape_12"].astype(float), expected, atol=1e-5)
    assert {table.images for table in tables.values()} == {tuple(objects["image"])}
    assert len(objects) == 500
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 2.2e6


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_a_sample_equals_the_pipeline(tables, rendered, name):
    if name in PAPER_NETWORKS:
        pytest.importorskip("timm", reason="the cnn extra is not installed")
    fresh = image_distances(rendered, name, only=SAMPLE)
    stored = tables[name].to_frame().loc[list(fresh.images), list(fresh.images)]
    # Another processor may round a few of the renderer's pixels the other way.
    np.testing.assert_allclose(stored, fresh.values, rtol=2e-3)
    assert tables[name].made_with.get("weights_sha256") == fresh.made_with.get("weights_sha256")


def test_resnet50_finds_another_view_nearer_than_another_object(tables):
    """Otherwise no observer that it drives could be above chance on both."""
    within = np.einsum("fivfjw->vwfij", tables["resnet50"].values.reshape(5, 50, 2, 5, 50, 2))
    same = np.eye(50, dtype=bool)
    assert within[0, 1][:, same].mean() < 0.75 * within[[0, 1], [0, 1]][..., ~same].mean()


def test_resnet50_sees_the_families_as_designed(tables):
    category = example_manifest().set_index("image")["category"]
    means = tables["resnet50"].to_frame().groupby(category).mean().T.groupby(category).mean()
    nearest = {name: means[name].nsmallest(2).index.tolist() for name in means}
    for first, second in [("plim1", "plim2"), ("korb1", "korb2")]:
        assert (nearest[first], nearest[second]) == ([first, second], [second, first])
    assert means.loc["vosk"].drop("vosk").min() > max(means.plim1.plim2, means.korb1.korb2)
    assert all(np.count_nonzero(table.values == 0) == 500 for table in tables.values())
