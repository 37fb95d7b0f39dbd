import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from analysis.behaviour import command
from analysis.behaviour_report import TABLES, _page_tables, check_folder
from analysis.behaviour_report.figures import draw_figures
from analysis.behaviour_report.text import findings
from analysis.describe import describe_behaviour
from lookalike.errors import InputError
from lookalike.provenance import file_hash

NASTY = "=<script>document.title='x'</script>$a^$"


@pytest.fixture(scope="module")
def out(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("behaviour")
    trials = pd.concat([study(0, viewpoint_cost=0.3), study(1, viewpoint_cost=0.3, category=NASTY)])
    trials.assign(run_mode="simulated").to_csv(folder / "trials.csv", index=False)
    arguments = ["-m", "analysis.behaviour", folder, "--out", folder, "--exclude", "003"]
    subprocess.run([sys.executable, *arguments], check=True)
    return folder


def test_the_command_writes_tables_figures_and_a_record(out):
    assert {path.stem for path in out.glob("*.csv")} == {*TABLES, "trials"}
    assert len(list(out.glob("figures/*.pdf"))) == len(list(out.glob("figures/*.png"))) == 5
    people = pd.read_csv(out / "participants.csv", dtype={"participant": str})
    assert set(people["category"]) == {"cups", f"'{NASTY}"}
    assert set(people.query("excluded == 48")["participant"]) == {"003"}
    record = json.loads((out / "behaviour.json").read_bytes())
    assert record["inputs"] == [{"name": "trials.csv", "sha256": file_hash(out / "trials.csv")}]
    assert (record["format_version"], record["settings"]["exclude"]) == (1, ["003"])
    # The results may lie beside the data, and are not taken for trials.
    check_folder(out)
    assert describe_behaviour(out).files == [str(out / "trials.csv")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(out, tmp_path):
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom"]
    flags += ["--disable-background-networking"]
    shown = subprocess.run(
        ["chromium", *flags, (out / "report.html").as_uri()], capture_output=True, timeout=90
    ).stdout.decode()
    assert "<title>Behaviour in the same/different task</title>" in shown
    assert "<script" not in shown
    assert "=&lt;script&gt;" in shown
    assert shown.count('<img src="data:image/png') == 5
    assert "These are simulated data." in shown
    assert "RT rose by" in shown.split("With a change of viewpoint")[1].split("</p>")[0]


ODD_STUDIES = {
    "one trial": lambda t: t[:1],
    "one participant": lambda t: t[:48],
    "always same": lambda t: t.assign(response="same"),
    "always wrong": lambda t: t.assign(
        response=t["same_identity"].map(["same", "diff"].__getitem__)
    ),
    "only same pairs": lambda t: t.query("same_identity == 1"),
    "no factors": lambda t: t.drop(columns=["viewpoint", "size"]),
    "viewpoint between people": lambda t: t.assign(viewpoint=["same"] * 288 + ["diff"] * 288),
    "someone never answers": lambda t: t.assign(response=t["response"].where(t.index >= 48, "")),
    "a category without size": lambda t: pd.concat([t, t.assign(category="_b", size="")]),
    "many categories": lambda t: t.assign(category=t["participant"]),
}


@pytest.mark.parametrize("odd", ODD_STUDIES)
def test_odd_studies_are_ordinary_data(study, odd):
    trials = ODD_STUDIES[odd](study(0))
    result = describe_behaviour(trials)
    assert result.participants[["analysed", "unanswered", "too_fast"]].sum().sum() == len(trials)
    assert "nan" not in " ".join(findings(result))
    assert not any(re.search(r"\bnan", table.to_csv()) for table in _page_tables(result).values())
    assert len(draw_figures(result)) >= 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "3"}, "'3', but there is no such participant"),
        ({"min_rt": 200}, "No trial is left to analyse: 576 too fast"),
        ({"max_rt": 0.1}, "below --max-rt"),
        ({"min_rt": float("nan")}, "--min-rt"),
    ],
)
def test_bad_options_write_nothing(study, tmp_path, options, message):
    study(0).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=message):
        command([tmp_path / "t.csv"], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("exclude", ["10", [10]])
def test_one_id_or_numbers_may_be_excluded(study, exclude):
    trials = study(0).assign(participant=lambda t: t["participant"].astype(int))
    people = describe_behaviour(trials, exclude=exclude).participants
    assert people.query("excluded > 0")["participant"].tolist() == ["10"]


def test_a_notebook_shows_the_overall_scores_with_names_escaped(study):
    result = describe_behaviour(study(0, category=NASTY), min_rt=0)
    summary = f"576 trials from 12 participants, {result.overall['accuracy'][0]:.1%} correct"
    assert repr(result) == f"<Behaviour: {summary}>"
    html = result._repr_html_()
    assert all(part in html for part in (summary, "d_prime", "=&lt;script&gt;"))
    assert "<script" not in html


def test_a_users_own_files_are_not_replaced(tmp_path):
    (tmp_path / "participants.csv").write_text("name,age\n")
    with pytest.raises(InputError, match=r"participants\.csv would be overwritten"):
        command([tmp_path], tmp_path)


def test_the_real_data(shared_data):
    path = shared_data / "novel_objects" / "trials.csv.gz"
    raw = pd.read_csv(path).query("category == 'greeble1'")
    result = describe_behaviour(raw)
    kept = raw[raw["rt"] >= 0.2]
    right = ((kept["response"] == "same") == kept["same_identity"]).groupby(kept["participant"])
    assert result.overall["accuracy"][0] == pytest.approx(right.mean().mean())
    viewpoint = result.effects.set_index(["term", "measure"]).loc["viewpoint"]
    assert viewpoint["high"]["accuracy"] < 0 < viewpoint["low"]["log_rt"]
