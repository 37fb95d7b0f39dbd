"""Writers on a disk with no room, which /dev/full stands for."""

import errno
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from lookalike.command import run
from lookalike.figures import save_figure
from stimuli.distance_writing import write_distances
from stimuli.extraction.feature_cache import FeatureCache
from stimuli.geometry.distance_tables import DistanceMatrix

TABLE = DistanceMatrix(("a", "b"), 1 - np.eye(2))


def errors_of(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["write"])
    with pytest.raises(SystemExit) as ending:
        run(command)
    assert ending.value.code == 2
    return capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("d.h5", lambda folder: write_distances(TABLE, folder / "d.h5")),
        ("d.csv.gz", lambda folder: write_distances(TABLE, folder / "d.csv.gz")),
        ("f.pdf", lambda folder: save_figure(Figure(), folder / "f")),
        ("ab.npy", lambda _: FeatureCache().write({}, "ab", np.ones(9999))),
    ],
)
def test_each_writer_gives_one_line_and_leaves_nothing(tmp_path, monkeypatch, capsys, name, write):
    with_name = Path.with_name

    def on_full_disk(path, new):
        if ".partial" in new:
            with_name(path, new).symlink_to("/dev/full")
        return with_name(path, new)

    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    monkeypatch.setattr(Path, "with_name", on_full_disk)
    errors = errors_of(lambda: write(tmp_path), monkeypatch, capsys)
    assert errors.startswith(f"Error: The disk is full, so {tmp_path}")
    assert errors.endswith(f"{name} could not be written. Free some space, and run again.\n")
    assert all(path.is_dir() for path in tmp_path.rglob("*"))


def test_a_library_that_fails_again_as_it_tidies_up(monkeypatch, capsys):
    def write():
        try:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        finally:
            raise AttributeError("the stream is closed")

    assert errors_of(write, monkeypatch, capsys).startswith("Error: Your disk quota is full, so")
