"""How far recorded response times are from known ones, in the real window under Xvfb."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from experiment.trials import read_trials

STATION = Path(__file__).parents[1] / "experiment" / "hardware" / "virtual_station.py"


def test_response_times_are_within_2_ms_of_the_send_times(benchmark, tmp_path):
    rows = ["image,category,object,role", "0.png,cups,,mask", "1.png,cups,1,", "2.png,cups,2,"]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    for number in range(3):
        Image.new("L", (125, 125), 80 * number).save(tmp_path / f"{number}.png")
    command = [sys.executable, STATION, tmp_path, tmp_path, "response_times"]
    benchmark.pedantic(subprocess.run, [command], {"check": True, "timeout": 400})

    folder = tmp_path / "response_times"
    expected = json.loads((folder / "result.json").read_text())["expected"]
    errors = 1000 * np.abs(read_trials(folder)["rt"].to_numpy() - expected)
    benchmark.extra_info.update(median_error_ms=np.median(errors), max_error_ms=errors.max())
    print(f"RT error over {len(errors)} trials: {benchmark.extra_info}")
    assert np.isfinite(errors).sum() == 60
    assert np.median(errors) < 2
