"""Features on disk: a folder for each state of a front end, and in it a file for each image."""

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from lookalike.files import write_bytes
from lookalike.provenance import value_hash
from lookalike.records import write_json

# Raise it when the files or their names change.
FORMAT_VERSION = 1

Record = dict[str, Any]


class FeatureCache:
    """Any number of processes may share one. A damaged entry counts as absent."""

    def __init__(self) -> None:
        root = os.environ.get("LOOKALIKE_CACHE") or platformdirs.user_cache_dir("lookalike")
        self.folder = Path(root) / f"features-{FORMAT_VERSION}"

    def recall(self, request: Record) -> Record | None:
        """The record of the front end that last answered this request.

        With it, a rerun finds its features without importing torch or loading weights.
        """
        try:
            return json.loads(self._answer(request).read_bytes())
        except (OSError, ValueError):
            return None

    def remember(self, request: Record, record: Record) -> None:
        """Keep the `record` of the front end that these options opened, for `recall`."""
        write_json(self._answer(request), record)

    def read(self, record: Record, image_hash: str) -> NDArray[Any] | None:
        """An image's features from the front end with this `record`, if they are kept."""
        try:
            return np.load(self._entry(record, image_hash))
        except (OSError, ValueError, EOFError):
            return None

    def write(self, record: Record, image_hash: str, features: NDArray[Any]) -> None:
        """Keep an image's features from the front end with this `record`."""
        # NumPy's own error on a full disk does not say what went wrong.
        content = io.BytesIO()
        np.save(content, features)
        write_bytes(self._entry(record, image_hash), content.getvalue())

    def _answer(self, request: Record) -> Path:
        return self.folder / f"{value_hash(request)[:32]}.json"

    def _entry(self, record: Record, image_hash: str) -> Path:
        return self.folder / value_hash(record)[:32] / f"{image_hash[:32]}.npy"
