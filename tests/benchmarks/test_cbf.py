"""HMAX and the CBF simulations. Each figure is in the benchmark's time or its extra_info."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd

from stimuli.hmax import hmax


def test_hmax_at_160_px(benchmark):
    """Target: 200 images per CPU second. Noise is the slowest case, as it has no empty rows."""
    images = np.random.default_rng(0).integers(0, 256, (500, 160, 160), dtype=np.uint8)
    hmax(images[0])
    start = time.process_time()
    features = benchmark.pedantic(lambda: [hmax(image) for image in images], rounds=1)
    benchmark.extra_info["images_per_cpu_s"] = len(images) / (time.process_time() - start)
    assert np.shape(features) == (500, 256)


def test_the_default_simulations(benchmark, tmp_path):
    """Target: at most 60 s on two cores."""
    command = [sys.executable, "-m", "simulate.cbf", "--out", tmp_path]
    benchmark.pedantic(subprocess.run, (command,), {"check": True}, rounds=1)
    assert pd.read_csv(tmp_path / "accuracy.csv")["seeds"].eq(3).all()
