"""Rendering and feature extraction. Each figure is in the benchmark's time or its extra_info."""

import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from stimuli.distance_writing import write_distances
from stimuli.extraction import image_distances, image_features
from stimuli.images.files import load_image
from stimuli.objects import render_objects

MODEL = "resnet18.a1_in1k"
# A process inherits its parent's peak memory, so a small one stands between pytest and the command.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return render_objects(tmp_path_factory.mktemp("objects")).query("role == 'object'")


def command(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def noise_images(folder, count):
    folder.mkdir()
    rng = np.random.default_rng(count)
    for i in range(count):
        small = Image.fromarray(rng.integers(0, 256, (4, 4, 3), dtype=np.uint8))
        small.resize((256, 256)).save(folder / f"{i}.jpg")
    return folder


def test_render_the_500_default_images(benchmark, tmp_path):
    """Target: at most 30 s on two cores."""
    benchmark.pedantic(command, ("stimuli.render", "--out", tmp_path), rounds=1)
    assert len(list(tmp_path.glob("*.png"))) == 505


def plain_timm_loop(paths):
    import timm
    import torch

    model = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
    transform = timm.data.create_transform(**config)
    with torch.inference_mode():
        batches = (paths[i : i + 32] for i in range(0, len(paths), 32))
        rows = [model(torch.stack([transform(load_image(p)) for p in b])) for b in batches]
    return torch.cat(rows).numpy()


def test_extraction_against_a_plain_timm_loop(benchmark, objects):
    """Target: a speed_ratio of at least 1, although ours also fills the cache."""
    paths = objects["path"].tolist()
    plain_timm_loop(paths[:8])
    start = time.perf_counter()
    expected = plain_timm_loop(paths)
    plain = time.perf_counter() - start
    features = benchmark.pedantic(image_features, (objects, MODEL), rounds=1)
    benchmark.extra_info |= {"plain_s": plain, "speed_ratio": plain / benchmark.stats["mean"]}
    np.testing.assert_allclose(features.values, expected, atol=1e-3)


@pytest.mark.parametrize("front_end", [MODEL, "pixels"])
def test_a_cached_rerun_of_the_command(benchmark, objects, tmp_path, front_end):
    """Target: at most 3 s for the 500 images."""
    folder = objects["path"].iloc[0].parent
    write_distances(image_distances(folder, front_end), tmp_path / "first.csv")
    options = ("--front-end", front_end, "--out", tmp_path / "again.csv")
    benchmark.pedantic(command, ("stimuli.distances", folder, *options), rounds=3)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()


def test_resident_memory_at_5000_images(benchmark, tmp_path):
    """Target: from 500 images to 5,000, the peak grows by no more than features and table."""
    pytest.importorskip("resource")

    def peak(folder):
        arguments = ["stimuli.distances", folder, "--front-end", MODEL, "--out", folder / "d.csv"]
        return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *arguments]))

    few = peak(noise_images(tmp_path / "few", 500))
    many = benchmark.pedantic(peak, (noise_images(tmp_path / "many", 5000),), rounds=1)
    needed = (5000 - 500) * 512 * 4 + (5000**2 - 500**2) * 8
    benchmark.extra_info |= {
        "peak_mb_500": few / 2**20,
        "peak_mb_5000": many / 2**20,
        "growth_of_features_and_table_mb": needed / 2**20,
    }
    assert 0 < many - few < 1.25 * needed
