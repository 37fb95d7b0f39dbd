"""Silhouettes against geometry, and the rendered set against what an experiment needs of it."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from lookalike.errors import InputError
from stimuli.camera import BRIGHTNESS, photograph, portrait, posed
from stimuli.families import FAMILIES
from stimuli.images.files import load_image
from stimuli.manifest import read_manifest
from stimuli.objects import ObjectSet, object_pictures, render_objects, spread_out
from stimuli.solids import arc, box, drum, ellipsoid, limb, moved, ring, turn

ORIGIN = [0, 0, 0]


def opacity(image):
    return np.asarray(image)[..., 3] / 255


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (ellipsoid(ORIGIN, [0.8, 0.4, 0.2]), np.pi * 0.8 * 0.4),
        (posed(ellipsoid(ORIGIN, [0.8, 0.4, 0.2]), 90, 0), np.pi * 0.2 * 0.4),
        (box(ORIGIN, [0.6, 0.3, 0.2], rounding=0.1), 1.2 * 0.6 - (4 - np.pi) * 0.1**2),
        (limb([-0.5, -0.3, 0], [0.3, 0.3, 0], 0.2, 0.2), 0.4 + np.pi * 0.2**2),
        # A slope of 1/2: two trapezia, and sectors of 240 and 120 degrees.
        (limb([0, -0.3, 0], [0, 0.3, 0], 0.4, 0.1), 0.5 * 0.27**0.5 + np.pi * 0.33 / 3),
        (moved(ring(ORIGIN, 0.6, 0.15), turn(x=90)), 2 * np.pi * 0.6 * 0.3),
        (drum(ORIGIN, 0.5, 0.6, 0.4), 1.0),
        (arc([-0.5, 0, 0], 80, -150, 1.5, 0.12, 0.12)[0], 1.5 * 0.24 + np.pi * 0.12**2),
        (arc([-0.5, 0, 0], 0, 0, 1.0, 0.2, 0.2)[0], 0.4 + np.pi * 0.2**2),
    ],
)
def test_a_solid_covers_the_area_that_geometry_gives(shape, area):
    assert opacity(photograph(shape, (0, 0), 2, 400)).mean() * 4 == pytest.approx(area, rel=0.01)


def test_an_arc_ends_where_it_says():
    np.testing.assert_allclose(arc(ORIGIN, 0, 90, np.pi / 2, 0.1, 0.1)[1], [1, 1, 0], atol=1e-12)


def test_up_is_up_and_the_light_comes_from_the_upper_left():
    ball = photograph(ellipsoid([0.5, 0.5, 0], [0.45] * 3), (0, 0), 2, 64)
    assert opacity(ball)[:32, 32:].sum() == opacity(ball).sum()
    assert ball.getpixel((42, 10))[0] > ball.getpixel((54, 22))[0] + 30


def test_a_shape_that_is_too_long_is_shrunk_not_cut():
    covered = opacity(portrait(limb([-2, 0, 0], [2, 0, 0], 0.2, 0.2), area=0.5, pixels=128))
    assert covered[:, [0, -1]].max() == 0
    assert covered.any(axis=0).sum() > 115


def test_neither_size_nor_brightness_tells_exemplars_apart(rendered):
    for _, group in rendered[rendered["role"] == "object"].groupby(["category", "view"]):
        images = [np.asarray(Image.open(path)) for path in group["path"]]
        areas = [opacity(image).mean() for image in images]
        assert np.ptp(areas) < 0.01 * np.mean(areas)
        for image in images:
            grey = np.average(image[..., 0], weights=opacity(image))
            # A flat face rounds to one grey level as a whole.
            assert grey == pytest.approx(BRIGHTNESS, abs=0.5)
            assert opacity(image)[[0, -1]].max() == opacity(image)[:, [0, -1]].max() == 0
        # Yet their outlines differ, by a part of their area.
        differing = pdist([opacity(image).ravel() for image in images], "cityblock") / 256**2
        assert 0.03 < differing.min() / areas[0] < differing.max() / areas[0] < 0.8


def test_each_family_has_a_mask_that_hides_its_objects(rendered):
    assert rendered.groupby("category")["role"].value_counts().unstack().values.tolist() == (
        [[1, 8]] * 5
    )
    for path in rendered.loc[rendered["role"] == "mask", "path"]:
        mask = Image.open(path)
        assert opacity(mask).mean() > 0.7
        assert np.asarray(mask)[..., 0][opacity(mask) == 1].std() > 15


@pytest.mark.parametrize("name", FAMILIES)
def test_every_dimension_changes_the_shape_and_none_the_parts(name):
    family = FAMILIES[name]
    middle = np.full(len(family.dimensions), 0.5)
    average = family.shape(middle)
    for step in np.eye(len(middle)) / 2:
        pairs = list(zip(average, family.shape(middle + step), strict=True))
        assert all(one.kind == other.kind for one, other in pairs)
        assert any(a.size != b.size or (a.centre != b.centre).any() for a, b in pairs)


def test_exemplars_lie_further_apart_than_chance_puts_them():
    rng = np.random.default_rng(0)
    chance = max(pdist(rng.random((50, 12))).min() for _ in range(20))
    assert pdist(spread_out(50, 12, rng=rng)).min() > chance


def test_the_seed_alone_decides_an_object():
    def shape(**options):
        rows = (picture.row for picture in object_pictures(ObjectSet(**options)))
        return next(row for row in rows if row["image"] == "korb2_02_1.png")

    assert (
        shape(exemplars=2, families=["korb2"]) == shape(exemplars=9) != shape(exemplars=9, seed=1)
    )


def test_the_command_repeats_itself_and_replaces_no_other_stimuli(tmp_path, lookalike):
    options = ["--out", tmp_path, "--families", "korb1", "--exemplars", 2, "--pixels", 32]
    options += ["--angles", "-30,0,30"]
    done = lookalike("render", *options, "--figure", tmp_path / "sheet.png")
    assert (done.status, done.errors) == (0, "")
    paths = read_manifest(tmp_path)["path"]
    before = [path.read_bytes() for path in paths]
    assert len(set(before)) == 7
    assert load_image(paths[0]).size == (32, 32)
    assert (tmp_path / "sheet.pdf").is_file()
    for path in paths:
        path.unlink()
    assert lookalike("render", *options).status == 0
    lookalike("render", *options, "--seed", 1).refused("holds other stimuli")
    (tmp_path / "render.json").unlink()
    assert lookalike("render", *options).status == 2
    assert [path.read_bytes() for path in paths] == before


def test_a_rerun_keeps_the_users_edits(tmp_path, lookalike):
    command = ["render", "--out", tmp_path, "--families", "korb1", "--exemplars", 2, "--pixels", 32]
    assert lookalike(*command).status == 0
    manifest, mask = tmp_path / "manifest.csv", tmp_path / "korb1_mask.png"
    manifest.write_text(manifest.read_text().replace("shape_1,", "my_rating,"))
    mask.write_bytes(b"my own mask")
    assert lookalike(*command).status == 0
    assert "my_rating" in read_manifest(tmp_path)
    assert mask.read_bytes() == b"my own mask"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": ["greeble"]}, "no 'greeble'. Choose from plim1"),
        ({"angles": [0, 360]}, "the same view"),
        ({"angles": ["left"]}, "angles"),
        ({"exemplars": 10**6}, "exemplars"),
        ({"variation": 0}, "variation"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        render_objects(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
