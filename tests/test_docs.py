"""The manual's examples run, its commands parse, and its links lead somewhere."""

import importlib
import re
import runpy
import shlex
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image

from experiment.study import Study
from experiment.trials import read_trials
from fit.drift_models import DRIFT_MODELS
from lookalike.cli import COMMANDS
from simulate.synthetic import simulate_observers
from stimuli.extraction import image_distances
from stimuli.front_ends import WITHOUT_TORCH

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OWN_DATA = ROOT / "docs" / "own_data.md"
# Starting workers would take longer than a walk-through's small fits do.
ONE_CORE = ("LOKY_MAX_CPU_COUNT", "1")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lookalike ")]


def pages_where(wanted):
    return pytest.mark.parametrize("page", list(filter(wanted, PAGES)), ids=lambda page: page.name)


def make_own_files():
    """What own_data.md starts from. Pixel distances drive the answers."""
    rng = np.random.default_rng(0)
    for name in ["Blue Willow", "Café Noir", *"abcdef"]:
        (folder := Path("My Stimuli", "Vases", name)).mkdir(parents=True)
        image = Image.fromarray(rng.integers(256, size=(3, 2, 3), dtype=np.uint8)).resize((60, 80))
        image.save(folder / "Front.JPG")
        image.rotate(8, fillcolor="grey").save(folder / "Side View.JPG")
    trials = simulate_observers(
        4,
        stimuli="My Stimuli",
        distances={"pixels": image_distances("My Stimuli", "pixels")},
        study=Study(images={"pattern": "{category}/{object}/{view}"}, timing={"deadline_ms": 2500}),
        trials=80,
    ).trials
    Path("exports").mkdir()
    for participant, part in trials.groupby("participant"):
        lines = ["task,stimulus,response,rt,correct_response,rotated"]
        for trial in part.itertuples():
            key = {"same": "f", "different": "j"}.get(trial.response)
            answer = f"{key},{1000 * trial.rt:.0f}" if key else "null,null"
            lines += [
                f"study,img/{trial.study_image},null,null,,\nmask,img/mask.png,null,null,,",
                f"test,img/{trial.test_image},{answer},"
                f"{'jf'[trial.same_identity]},{str(trial.viewpoint != 'same').lower()}",
            ]
        Path("exports", f"p{participant[-1]}.csv").write_text("\n".join(lines), encoding="utf-8")
    return trials


@pytest.fixture
def follow(tmp_path, monkeypatch, lookalike):
    """Save a page's named TOML files, and run its Python and then its commands."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        for text in blocks(page, "toml"):
            if name := re.match(r"# (\w+\.toml)\n", text):
                Path(name[1]).write_text(text, encoding="utf-8")
        Path("page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
        with mock.patch.dict(DRIFT_MODELS), mock.patch.dict(WITHOUT_TORCH):
            runpy.run_path("page.py", run_name="__main__")
        for arguments in commands(page, "bash"):
            done = lookalike(*arguments)
            assert done.status == 0, (arguments, done.output, done.errors)

    return run


@pages_where(lambda page: page != OWN_DATA and (blocks(page, "python") or commands(page, "bash")))
def test_examples_run(page, follow, monkeypatch):
    if page.name == "python.md":
        monkeypatch.setenv(*ONE_CORE)
    follow(page)


def test_own_images_and_exports_give_the_model_that_made_them(follow, monkeypatch):
    monkeypatch.setenv(*ONE_CORE)
    truth = make_own_files()
    follow(OWN_DATA)
    trials = read_trials("trials.csv")
    assert trials["study_image"].tolist() == ("img/" + truth["study_image"]).tolist()
    for name in ("same_identity", "viewpoint", "response"):
        assert trials[name].tolist() == truth[name].tolist()
    assert pd.read_csv("results/comparison.csv").set_index("model")["log10_bf"]["pixels"].min() > 2
    assert read_trials("trial-run")["test_image"].tolist() == truth["test_image"][:80].tolist()


@pages_where(lambda page: commands(page, "sh"))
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
