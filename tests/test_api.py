"""Each package's exports are lazy, listed in the manual, and documented with examples that run."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = ["lookalike", "stimuli", "experiment", "analysis", "fit", "simulate"]
EXPORTS = [
    f"{package}.{name}"
    for package in PACKAGES
    for name in getattr(importlib.import_module(package), "__all__", ())
]


def exported(path):
    package, name = path.split(".")
    return getattr(importlib.import_module(package), name)


def test_importing_the_packages_imports_nothing_heavy():
    script = f"import sys, {', '.join(PACKAGES)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "numba", "matplotlib", "pydantic"} & set(loaded)


@pytest.mark.parametrize("package", PACKAGES)
def test_the_manual_lists_exactly_the_exports(package):
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    rows = re.search(rf"^## `{package}`\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE)[1]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (.*?) \|", rows, re.MULTILINE)))
    assert sorted(listed) == sorted(importlib.import_module(package).__all__)


@pytest.mark.parametrize("path", EXPORTS)
def test_an_export_is_documented_and_its_example_runs(path, tmp_path, monkeypatch):
    thing = exported(path)
    # A submodule of the same name would replace the export once it was imported.
    assert not importlib.util.find_spec(path)
    if not callable(thing):
        return
    text = inspect.getdoc(thing)
    assert thing.__doc__
    if inspect.isfunction(thing):
        signature = inspect.signature(thing, eval_str=False)
        for name, parameter in signature.parameters.items():
            assert parameter.kind != parameter.VAR_KEYWORD
            assert re.search(rf"^    {name}: ", text, re.MULTILINE), name
        assert "Returns:" in text or signature.return_annotation is None
        assert ">>> " in text
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    example = doctest.DocTestParser().get_doctest(text, {}, path, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed
