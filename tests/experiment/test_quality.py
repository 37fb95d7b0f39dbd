"""The summary before the participant leaves, the roster, and the export to BIDS."""

import json
import re

import pandas as pd
import pytest

from experiment.bids import export_bids
from experiment.quality import find_problems, summarise
from experiment.roster import command as roster_command
from experiment.roster import make_roster
from experiment.trials import read_trials
from lookalike.errors import InputError

# Each gets the right key, the wrong key and the trial's number, and gives its presses.
PEOPLE = {
    None: lambda right, wrong, n: [(wrong if n % 5 == 0 else right, 0.6)],
    "at chance": lambda right, wrong, n: [(wrong if n % 2 else right, 0.6)],
    "swapped keys": lambda right, wrong, n: [(right if n % 5 == 0 else wrong, 0.6)],
    "one key": lambda right, wrong, n: [("j" if n % 20 else "k", 0.6)],
    "fast guesses": lambda right, wrong, n: [(right, 0.6 if n % 5 else 0.15)],
    "time-outs": lambda right, wrong, n: [(right, 0.6)] if n % 5 else [],
    "early or held keys": lambda right, wrong, n: [(right, 0.6)] + [(wrong, 1.5)] * (n % 5 == 0),
}


def person(operated, behaviour):
    def script(screen, scene):
        if scene.phase == "test":
            keys = scene.keys if scene.trial["same_identity"] == "1" else scene.keys[::-1]
            for press in behaviour(*keys, int(scene.trial["trial"])):
                screen.press(*press)
            return True

    return operated(script)


@pytest.mark.parametrize("problem", PEOPLE)
def test_each_problem_is_named_and_no_other(run_lab, operated, problem):
    run = run_lab(screen=person(operated, PEOPLE[problem]), trials_per_category=40)
    assert list(find_problems(run)) == ([problem] if problem else [])
    assert ("No problems found." in summarise(run)) == (problem is None)


def test_a_run_shows_each_category_in_a_notebook(run_lab, operated):
    def behaviour(right, wrong, n):
        return [] if n in (1, 2, 3) else [(wrong if n == 4 else right, 0.6 if n <= 8 else 0.9)]

    run = run_lab(screen=person(operated, behaviour))
    assert repr(run) == "Participant 007: 16 of 16 trials saved."
    cells = re.findall("<td>(.*)</td>", run._repr_html_())
    assert cells == ["cups", "8", "0.800", "0.600", "hats", "8", "1.000", "0.900"]


def test_a_run_without_trials_shows_no_table(run_lab, stops_at):
    html = run_lab(screen=stops_at(1))._repr_html_()
    assert html == "<p>Participant 007: 0 of 16 trials saved.</p>"


def test_keys_swapped_after_a_break_are_found(run_lab, operated):
    screen = person(operated, lambda right, wrong, n: [(right if n <= 40 else wrong, 0.6)])
    summary = summarise(run_lab(screen=screen, trials_per_category=40))
    assert "swapped: accuracy was 0% in block 2" in summary


def test_bad_frames_are_named(run_lab, operated):
    def stall(screen, scene):
        screen.now += screen.period * (scene.phase == "test" and scene.trial["trial"][-1] == "0")

    summary = summarise(run_lab(screen=operated(stall), trials_per_category=40))
    assert "10% of trials had bad frames" in summary


def test_a_run_with_no_trials_gets_no_verdict(run_lab, stops_at):
    summary = summarise(run_lab(screen=stops_at(1)))
    assert "0 of 16" in summary
    assert "Too few to judge" in summary


@pytest.fixture
def folder(run_lab, operated, stops_at, tmp_path):
    run_lab("007", screen=stops_at(4))
    run_lab("007", resume=True, screen=person(operated, PEOPLE["time-outs"]))
    run_lab("P_2", screen=stops_at(11))
    run_lab("try", run_mode="pilot")
    return tmp_path / "data"


def test_the_roster_shows_who_has_finished_what(folder, capsys):
    columns = ["participant", "run_mode", "status", "trials", "categories_left", "visits"]
    assert make_roster(folder)[columns].to_numpy().tolist() == [
        ["007", "real", "finished", 16, "", 2],
        ["P_2", "real", "stopped with Escape", 10, "hats", 1],
        ["try", "pilot", "finished", 16, "", 1],
    ]
    (folder / "sub-try.json").write_text("{")
    roster_command(folder, folder / "roster.csv")
    printed = capsys.readouterr().out
    assert "1 of 2 real runs are finished." in printed
    assert "sub-try.json is damaged" in printed
    assert len(read_trials(folder)) == 26
    with pytest.raises(InputError, match="exists"):
        roster_command(folder, folder / "sub-007.csv")


def test_bids_holds_the_same_trials(folder, tmp_path):
    out = tmp_path / "bids"
    assert "Left out try" in export_bids(folder, out).attrs["notes"][0]
    files = sorted(out.glob("sub-*/beh/*.tsv"))
    assert [file.name.removesuffix("_events.tsv") for file in files] == [
        "sub-007_task-matching_run-1",
        "sub-007_task-matching_run-2",
        "sub-P2_task-matching_run-1",
    ]
    tables = [pd.read_csv(f, sep="\t", na_values="n/a", keep_default_na=False) for f in files]
    for file, table in zip(files, tables, strict=True):
        assert list(table)[:2] == ["onset", "duration"]
        assert table["onset"].is_monotonic_increasing
        assert not (table == "").any(axis=None)
        described = json.loads(file.with_suffix(".json").read_text())
        assert set(table) - set(described) == {"onset", "duration", "response_time"}
    events, trials = pd.concat(tables).query("practice == 0"), read_trials(folder)
    assert events["response_time"].isna().sum() == 3
    assert events["response_time"].tolist() == pytest.approx(trials["rt"].tolist(), nan_ok=True)
    assert (out / "participants.tsv").read_text().splitlines()[1:] == [
        "sub-007\t007\t1",
        "sub-P2\tP_2\t0",
    ]
    with pytest.raises(InputError, match="not empty"):
        export_bids(folder, out)


def test_ids_that_bids_would_merge_are_refused(run_lab, tmp_path):
    run_lab("P-2")
    run_lab("P2")
    with pytest.raises(InputError, match="would both be sub-P2"):
        export_bids(tmp_path / "data", tmp_path / "bids")
    assert not (tmp_path / "bids").exists()
