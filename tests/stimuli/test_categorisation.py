"""Tuned units and CBFs against their formulas, and on a user's own labelled images."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist, pdist

from lookalike.errors import InputError
from stimuli.categorisation import categorise_images
from stimuli.cbf import CBF, PENALTIES
from stimuli.distance_files import read_distances
from stimuli.features import Features
from stimuli.manifest import read_manifest
from stimuli.tuned_units import InvariantUnits, TunedUnits

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
PATTERN = "{category}/{object}_{view}"


def named(values, **record):
    values = np.asarray(values)
    return Features(tuple(f"{i}.png" for i in range(len(values))), values, made_with=record)


def clouds(seed, each=15):
    """Points around a square's corners, and each one's corner."""
    corners = CORNERS.repeat(each, axis=0)
    return named(np.random.default_rng(seed).normal(corners, 0.1)), corners


def test_a_unit_is_a_gaussian_over_its_strongest_afferents():
    centres, probes = np.random.default_rng(0).integers(0, 256, (2, 5, 700), dtype=np.uint8)
    units = TunedUnits.cover(named(centres), afferents=40, sigma=600)
    for centre, wires, responses in zip(
        centres.astype(float), units.connected, units.respond(named(probes)).T, strict=True
    ):
        assert wires.sum() == 40
        assert centre[wires].min() >= centre[~wires].max()
        squared = ((probes - centre)[:, wires] ** 2).sum(axis=1)
        np.testing.assert_allclose(responses, np.exp(-squared / (2 * 600**2)))
    assert TunedUnits.cover(named(centres)).sigma == pytest.approx(np.median(pdist(centres)))


def test_by_default_a_unit_is_a_gaussian_over_every_feature():
    centres, probes = map(named, np.random.default_rng(0).normal(size=(2, 5, 700)))
    units = TunedUnits.cover(centres, sigma=30)
    for shown in (centres, probes):
        squared = cdist(shown.values, centres.values, "sqeuclidean")
        np.testing.assert_allclose(units.respond(shown), np.exp(-squared / (2 * 30**2)))


@pytest.mark.parametrize("unit", [1e-7, 1e4])
@pytest.mark.parametrize("copies", [1, 50], ids=["few features", "more than images"])
def test_k_means_finds_the_clusters_in_any_unit(unit, copies):
    points = np.tile(clouds(0)[0].values * unit, copies)
    units = TunedUnits.cover(named(points), units=4, rng=np.random.default_rng(0))
    means = points.reshape(4, 15, -1).mean(axis=1)
    assert cdist(means, units.centres).min(axis=1).max() < 1e-9 * unit


def test_an_invariant_unit_answers_to_each_view_of_its_object_alone():
    views = TunedUnits.cover(named(CORNERS), sigma=0.2)
    responses = InvariantUnits(views, ["z", "a", "a", "z"]).respond(named(CORNERS))
    np.testing.assert_allclose(responses, [[1, 0], [0, 1], [0, 1], [1, 0]], atol=1e-5)


def test_the_read_out_equals_ridge_regression_refitted_without_each_object():
    rng = np.random.default_rng(1)
    features, objects = named(rng.normal(size=(30, 3))), rng.integers(12, size=30)
    labels = np.digitize(features.values[:, 0], [-0.4, 0.4])
    units = TunedUnits.cover(features)
    inputs, targets = units.respond(features), 2 * np.eye(3)[labels] - 1
    design = np.column_stack([np.ones(30), inputs])

    def refit(rows, penalty):
        shrink = np.sqrt(penalty) * np.eye(31)[1:]
        stacked = np.vstack([design[rows], shrink]), np.vstack([targets[rows], np.zeros((30, 3))])
        return design @ np.linalg.lstsq(*stacked)[0]

    def held_out(penalty):
        return np.array([refit(objects != own, penalty)[i] for i, own in enumerate(objects)])

    cbf = CBF(units).fit(features, labels, objects=objects)
    choices = PENALTIES * np.linalg.norm(inputs - inputs.mean(axis=0), 2) ** 2
    best = min(choices, key=lambda penalty: ((held_out(penalty) - targets) ** 2).sum())
    assert cbf.read_out.penalty == pytest.approx(best)
    np.testing.assert_allclose(cbf.read_out.held_out, held_out(best), atol=1e-8)
    np.testing.assert_allclose(cbf.respond(features), refit(slice(None), best), atol=1e-8)


def test_schemes_share_units_and_feed_each_other():
    (train, corners), (test, truth) = clouds(0), clouds(1)
    units = TunedUnits.cover(train)
    left, top = (CBF(units).fit(train, corners[:, axis]) for axis in (0, 1))
    crossed = CBF(units).fit(train, corners.sum(axis=1) % 2)
    corner = CBF(left, top).fit(train, corners @ [2, 1])
    assert left.predict(test).tolist() == truth[:, 0].tolist()
    assert crossed.predict(test).tolist() == (truth.sum(axis=1) % 2).tolist()
    assert corner.predict(test).tolist() == (truth @ [2, 1]).tolist()
    # One pair is near under one scheme and far under another.
    near, far = (cbf.distances(test).between(["0"], ["15"])[0] for cbf in (left, top))
    assert near < 0.3 * far


def test_labels_with_names_are_joined_by_name():
    features, corners = clouds(0)
    labels = pd.Series(corners[:, 0], features.images)
    cbf = CBF(TunedUnits.cover(features)).fit(features, labels.iloc[::-1])
    assert cbf.predict(features).tolist() == labels.tolist()


def test_random_labels_cannot_be_predicted_for_held_out_objects():
    rng = np.random.default_rng(0)
    views = named(rng.normal(rng.normal(size=(100, 50)).repeat(2, axis=0), 0.01))
    labels, objects = rng.integers(2, size=100).repeat(2), np.arange(100).repeat(2)

    def accuracy(**grouping):
        cbf = CBF(TunedUnits.cover(views)).fit(views, labels, **grouping)
        return np.mean(cbf.read_out.held_out.idxmax(axis=1) == labels)

    assert accuracy(objects=objects) < 0.65 < 0.95 < accuracy()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda f, u: CBF(u).predict(f), "not been trained"),
        (lambda f, u: CBF(u).fit(f, "aab"), "3 labels for 4 images"),
        (lambda f, u: CBF(u).fit(f, "aaaa"), "two or more classes"),
        (lambda f, u: CBF(u).fit(f, "aaab"), "'b' has one object"),
        (lambda f, u: CBF(u).fit(f, ["a", "a", None, "b"]), "no entry for '2.png'"),
        (lambda f, u: u.respond(named(CORNERS, front_end="vgg16")), "not from the front end"),
        (lambda f, u: u.respond(named([[0, np.nan]])), "missing or infinite"),
        (lambda f, u: InvariantUnits(u, "ab"), "2 objects for 4 units"),
        (lambda f, u: TunedUnits.cover(f, afferents=3), "there are 2 features"),
        (lambda f, u: TunedUnits.cover(f, units=5), "only 4 images"),
        (lambda f, u: TunedUnits.cover(f, units=2), "give rng"),
        (lambda f, u: CBF(TunedUnits.cover(f, sigma=1e9)).fit(f, "aabb"), "Change sigma"),
        (lambda f, u: CBF(TunedUnits.cover(f, sigma=1e-2)).fit(f, "aabb"), "Change sigma"),
    ],
)
def test_mistakes_are_named(mistake, message):
    features = named(CORNERS)
    with pytest.raises(InputError, match=message):
        mistake(features, TunedUnits.cover(features))


@pytest.fixture
def drawings(tmp_path):
    """Six rings and six frames, each at two widths of line, in a folder for each shape."""
    rng = np.random.default_rng(0)
    for shape in ("ellipse", "rectangle"):
        (tmp_path / "own" / shape).mkdir(parents=True)
        for number in range(6):
            box = [*rng.integers(8, 14, 2), *rng.integers(50, 56, 2)]
            for width in (3, 5):
                image = Image.new("L", (64, 64))
                getattr(ImageDraw.Draw(image), shape)(box, outline=255, width=width)
                image.save(tmp_path / "own" / shape / f"{number}_{width}.png")
    return tmp_path / "own"


@pytest.mark.parametrize(
    "options",
    [["hmax"], ["hmax", "--pool-views"], ["hmax", "--units", 8], ["resnet18.a1_in1k"]],
    ids=str,
)
def test_the_command_on_a_users_images(drawings, tmp_path, lookalike, options):
    if options[0].startswith("resnet"):
        pytest.importorskip("timm", reason="the cnn extra is not installed")
    files = ["--out", tmp_path / "cbf.csv", "--outputs", tmp_path / "outputs.csv"]
    assert (
        lookalike(
            "categorise", drawings, "--pattern", PATTERN, *files, "--front-end", *options
        ).status
        == 0
    )
    table, outputs = read_distances(files[1]), pd.read_csv(files[3], index_col="image")
    np.testing.assert_allclose(table.values, cdist(outputs, outputs), atol=1e-6)
    assert ((outputs["unit_ellipse"] > 0) == outputs.index.str.startswith("ellipse")).all()
    record = json.loads((tmp_path / "cbf.csv.json").read_text())["made_with"]["cbf"]
    assert (record["label"], record["held_out_accuracy"]) == ("category", 1)


def test_an_objects_own_label_reaches_its_responses_only_through_train(drawings):
    manifest = read_manifest(drawings, pattern=PATTERN)
    manifest["Kind"] = manifest["category"].str.upper()
    manifest.loc[:1, "Kind"] = "rectangle"
    said = [
        categorise_images(manifest, "pixels", train=train, sigma=6000).outputs.iloc[0].idxmax()
        for train in (None, manifest)
    ]
    assert said == ["ellipse", "rectangle"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "has no manifest.csv"),
        (["--pattern", PATTERN, "--label", "colour"], "no column 'colour'"),
        (["--pattern", "{object}/{view}"], "two or more classes"),
        (["--pattern", PATTERN, "--units", 3, "--pool-views"], "Leave out units"),
        (["--pattern", PATTERN, "--sigma", 0], "sigma"),
    ],
)
def test_bad_input_writes_nothing(drawings, tmp_path, lookalike, options, message):
    out = tmp_path / "cbf.csv"
    lookalike("categorise", drawings, "--front-end", "pixels", "--out", out, *options).refused(
        message
    )
    assert not out.exists()


def test_outputs_replace_only_earlier_outputs(drawings, tmp_path, lookalike):
    command = ["categorise", drawings, "--pattern", PATTERN, "--front-end", "pixels"]
    command += ["--out", tmp_path / "cbf.csv", "--outputs", tmp_path / "o.csv"]
    assert [lookalike(*command).status for _ in range(2)] == [0, 0]
    (tmp_path / "o.csv").write_text("image,rating\n")
    lookalike(*command).refused("o.csv exists")
    assert (tmp_path / "o.csv").read_text() == "image,rating\n"
