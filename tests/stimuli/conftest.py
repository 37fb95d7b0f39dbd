import numpy as np
import pytest
from PIL import Image

from stimuli.objects import render_objects


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Tests neither read nor fill the user's cache of features."""
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def make_images(tmp_path):
    """Write a different smooth random picture under each name, and return their folder."""

    def make(*names, size=(64, 64)):
        rng = np.random.default_rng(0)
        for name in names:
            path = tmp_path / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (6, 6, 3), dtype=np.uint8)).resize(size).save(path)
        return tmp_path / "images"

    return make


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """The manifest of each family's first four objects, as the defaults draw them."""
    return render_objects(tmp_path_factory.mktemp("objects"), exemplars=4)
