"""The installed package, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from lookalike.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PACKAGES = ["lookalike", "stimuli", "experiment", "analysis", "fit", "simulate"]


def test_the_demo_runs_from_a_wheel_without_extras_among_a_labs_own_files(tmp_path):
    source, site, lab = tmp_path / "source", tmp_path / "site", tmp_path / "lab"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*install, source], check=True)
    for extra in ("torch", "timm", "psychopy", "distributed"):
        (site / f"{extra}.py").write_text("raise ImportError('this extra is not installed')")
    (lab / "stimuli").mkdir(parents=True)
    for name in ("experiment", "analysis"):
        (lab / f"{name}.py").write_text("raise SystemExit('the lab had its own script')")

    script = shutil.which("lookalike", path=site / "bin")
    command = [script, "compare", "--demo", "--category", "vosk", "--out", "results"]
    subprocess.run(command, cwd=lab, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    table = pd.read_csv(lab / "results/comparison.csv").query("category == 'all'")
    assert table["model"][0] == "resnet50"
    assert set(table["model"]) == {"free", "vgg16", "resnet50", "inception_v3", "pixels"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_heavy(name):
    command = [sys.executable, "-X", "importtime", "-m", COMMANDS[name][0], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Usage:" in done.stdout
    assert not imported & {"numpy", "pandas", "numba", "matplotlib", "torch", "psychopy"}
