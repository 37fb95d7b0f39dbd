"""The manual's examples run, its commands parse, and its links lead somewhere."""

import importlib
import re
import runpy
import shlex
from pathlib import Path
from unittest import mock

import pytest
import typer

from fit.drift_models import FAMILIES
from lookalike.cli import COMMANDS
from stimuli.front_ends import WITHOUT_TORCH

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lookalike ")]


def pages_with(find, language):
    found = [page for page in PAGES if find(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_with(blocks, "python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    with mock.patch.dict(FAMILIES), mock.patch.dict(WITHOUT_TORCH):
        runpy.run_path("page.py", run_name="__main__")


@pages_with(commands, "bash")
def test_shell_examples_run(page, tmp_path, monkeypatch, lookalike):
    monkeypatch.chdir(tmp_path)
    for arguments in commands(page, "bash"):
        done = lookalike(*arguments)
        assert done.status == 0, (arguments, done.output, done.errors)


@pages_with(commands, "sh")
def test_other_commands_have_real_options(page):
    for name, *arguments in commands(page, "sh"):
        if name != "--help":
            app = typer.Typer()
            app.command()(importlib.import_module(COMMANDS[name][0]).command)
            assert typer.main.get_command(app).make_context(name, arguments).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
