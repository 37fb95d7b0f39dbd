import io
import os
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from lookalike.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real data and known answers, which are not ours to distribute."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared/data are not distributed with the project")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_feature_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, LOOKALIKE_CACHE=str(tmp_path_factory.mktemp("features"))):
        yield


@dataclass
class Done:
    status: int
    output: str
    errors: str

    def refused(self, message):
        assert self.status == 2, self.output + self.errors
        assert re.fullmatch(f"Error: .*{message}.*\n", self.errors), self.errors


@pytest.fixture(scope="session")
def lookalike():
    """Run the `lookalike` script in this process."""

    def run(*arguments):
        output, errors = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["lookalike", *map(str, arguments)]),
            redirect_stdout(output),
            redirect_stderr(errors),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        return Done(ended.value.code, output.getvalue(), errors.getvalue())

    return run
