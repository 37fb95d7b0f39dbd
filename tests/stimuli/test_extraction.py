"""The path from images to distances, on the front end that needs no torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lookalike.errors import InputError
from stimuli import extraction, front_ends
from stimuli.distance_files import read_distances
from stimuli.extraction import image_distances, image_features
from stimuli.extraction.feature_cache import FeatureCache
from stimuli.front_ends import FrontEnd, check_front_end
from stimuli.images.files import WHITE, load_image


@pytest.fixture
def loaded(monkeypatch):
    """The names of the images that were decoded."""
    names, load = [], extraction.load_image
    monkeypatch.setattr(
        extraction, "load_image", lambda p, b, **more: names.append(p.name) or load(p, b, **more)
    )
    return names


def test_pixel_distances_are_in_grey_levels_on_the_background(tmp_path):
    Image.new("L", (50, 50), 250).save(tmp_path / "grey.png")
    Image.new("RGBA", (300, 300), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    for background, levels in [(None, 5), ("black", 250), ((240, 240, 240), 10)]:
        found = image_distances(tmp_path, "pixels", background=background)
        assert found.between(["grey"], ["clear"]) == pytest.approx(levels * 128 * 3**0.5)


def test_the_cache_goes_by_content(make_images, loaded):
    folder = make_images("a.png", "b.png", "c.png")
    first = image_distances(folder, "pixels")
    again = image_distances(folder, "pixels")
    assert np.array_equal(first.values, again.values)
    assert first.made_with == again.made_with
    assert len(loaded) == 3

    shutil.copy(folder / "a.png", folder / "copy.png")
    Image.new("RGB", (9, 9)).save(folder / "b.png")
    changed = image_distances(folder, "pixels")
    assert loaded[3:] == ["b.png"]
    assert changed.between(["a"], ["copy"]) == 0
    assert changed.made_with["images_sha256"] != first.made_with["images_sha256"]
    assert np.array_equal(changed.values, image_distances(folder, "pixels", cache=False).values)


def test_a_front_end_whose_record_changes_is_not_served_old_features(make_images, monkeypatch):
    def sampler(side):
        def prepare(image):
            return np.asarray(image.resize((side, side))).ravel()

        return lambda _: FrontEnd({"front_end": "mine", "side": side}, WHITE, prepare, np.copy)

    folder = make_images("a.png", "b.png")
    for side in (2, 3):
        monkeypatch.setitem(front_ends.WITHOUT_TORCH, "mine", sampler(side))
        assert image_features(folder, "mine").values.shape == (2, 3 * side**2)


def test_a_damaged_cache_is_mended(make_images, own_cache, loaded):
    folder = make_images("a.png", "b.png")
    first = image_features(folder, "pixels")
    FeatureCache().remember({"name": "toy"}, first.made_with)
    for kind in ("*.npy", "*.json"):
        entry = next(own_cache.rglob(kind))
        entry.write_bytes(entry.read_bytes()[:-40])
    assert np.array_equal(image_features(folder, "pixels").values, first.values)
    assert len(loaded) == 3
    assert FeatureCache().recall({"name": "toy"}) is None


def test_the_cache_of_format_1_is_still_read(own_cache):
    shutil.copytree(Path(__file__).parent / "data" / "features-1", own_cache / "features-1")
    record = FeatureCache().recall({"name": "toy"})
    assert FeatureCache().read(record, "ab" * 32).tolist() == [1, 2, 3]


def test_images_that_no_trial_names_are_never_opened(make_images):
    folder = make_images("a.png", "b.png")
    (folder / "broken.png").write_text("")
    assert image_distances(folder, "pixels", only=["b", "a", "b"]).images == ("a.png", "b.png")


def test_too_many_features_are_refused_after_one_batch(make_images, monkeypatch, loaded):
    monkeypatch.setattr(extraction, "MAX_FEATURE_BYTES", 10**5)
    with pytest.raises(InputError, match="later layer or fewer images"):
        image_features(make_images("a.png", "b.png", "c.png"), "pixels", batch_size=1)
    assert len(loaded) == 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(front_ends, "find_spec", lambda name: None)
    check_front_end("pixels")
    with pytest.raises(InputError, match=r"'resnet50' would need timm.*\[cnn\]"):
        check_front_end("resnet50")


def test_the_lab_and_the_cluster_import_neither_torch_nor_numba(make_images):
    script = (
        "import sys, stimuli.manifest, stimuli.distance_files, stimuli.example_study\n"
        "from stimuli.extraction import image_distances\n"
        "image_distances(sys.argv[1], 'pixels')\n"
        "assert not {'torch', 'timm', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, make_images("a.png", "b.png")], check=True)


def test_the_command_writes_a_table_its_record_and_a_figure(make_images, tmp_path, lookalike):
    folder = make_images("=x_1.png", "=x_2.png", "$y$_1.png", "mask_=x.png")
    out = tmp_path / "new" / "d.csv"
    options = ["--front-end", "pixels", "--metric", "cosine", "--pattern", "{category}_{object}"]
    done = lookalike("distances", folder, *options, "--out", out, "--figure", tmp_path / "f.png")
    assert (done.status, done.errors) == (0, "")
    written = read_distances(out)
    assert written.images == ("$y$_1.png", "=x_1.png", "=x_2.png")
    expected = image_distances(folder, "pixels", only=written.images, metric="cosine")
    np.testing.assert_allclose(written.values, expected.values, rtol=1e-7)
    assert (written.measure, written.made_with) == ("cosine", expected.made_with)
    assert json.loads(out.with_name("d.csv.json").read_text())["format_version"] == 1
    assert ",=" not in out.read_text()
    assert load_image(tmp_path / "f.png").width > 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out d.csv", "Choose a --front-end"),
        ("--front-end pixels --out d.xlsx", "ends in .csv"),
        ("--front-end pixels --out images/manifest.csv", "would replace the input"),
        ("--front-end pixels --out d.csv --layer fc", "pixels is no network"),
        ("--front-end pixels --out d.csv --background puce", "puce"),
        ("--front-end pixels --out d.csv --metric l1", "no metric 'l1'"),
        ("--front-end pixels --out d.csv", "broken.png is not a readable image"),
    ],
)
def test_bad_input_gets_one_message(
    make_images, tmp_path, monkeypatch, lookalike, options, message
):
    (make_images("a.png", "b.png") / "broken.png").write_text("")
    monkeypatch.chdir(tmp_path)
    lookalike("distances", "images", *options.split()).refused(message)
    assert not list(tmp_path.glob("d.*"))


def test_the_command_replaces_only_its_own_files(make_images, tmp_path, monkeypatch, lookalike):
    make_images("a.png", "b.png", "c.png")
    monkeypatch.chdir(tmp_path)
    command = ["distances", "images", "--front-end", "pixels", "--out"]
    for _ in range(2):
        assert lookalike(*command, "d.csv", "--figure", "f.png").status == 0
    own = [tmp_path / name for name in ("trials.csv", "paper.pdf", "d.csv", "images/a.png")]
    for path in own:
        path.write_text("mine")
    lookalike(*command, "trials.csv").refused("trials.csv exists")
    lookalike(*command, "d.csv").refused("d.csv exists")
    lookalike(*command, "e.csv", "--figure", "paper.png").refused("paper.pdf exists")
    lookalike(*command, "e.csv", "--figure", "images/a.png").refused("a.png exists")
    assert {path.read_text() for path in own} == {"mine"}


def test_a_real_studys_images_with_no_manifest(shared_data):
    found = image_distances(shared_data / "cells" / "images", "pixels")
    near, far = found.between(["HD_1_1_"] * 2, ["HD_1_2_", "HD_6_6_"])
    assert len(found.images) == 72
    assert 0 < near < far


def test_features_from_an_earlier_method_are_not_served(make_images, monkeypatch, loaded):
    folder = make_images("a.png", "b.png")
    with monkeypatch.context() as earlier:
        earlier.setattr(extraction, "METHOD", {})
        image_features(folder, "pixels")
    image_features(folder, "pixels")
    assert len(loaded) == 4


@pytest.mark.parametrize("front_end", ["pixels", "hmax"])
def test_a_thin_image_has_a_distance(tmp_path, front_end):
    Image.fromarray(np.uint8(np.arange(4000) // 500 % 2 * 200)[None]).save(tmp_path / "thin.png")
    Image.new("L", (8, 8), 255).save(tmp_path / "white.png")
    assert image_distances(tmp_path, front_end).values[0, 1] > 0
