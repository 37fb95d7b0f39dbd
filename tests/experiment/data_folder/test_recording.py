"""No finished trial is lost or repeated, whatever ends a run."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiment.data_folder.plan import make_plan
from experiment.data_folder.recording import Recorder
from experiment.data_folder.runs import read_run
from experiment.hardware.profile import Profile
from experiment.session import run_participant
from experiment.study import Study
from experiment.trials import read_trials
from lookalike.errors import InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
ALL_TRIALS = [str(n) for n in range(1, 17)]


def endings(run):
    return [visit["ending"] for visit in run.sidecar["visits"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def profile_with(folder, triggers):
    (folder / "triggers.py").write_text(triggers)
    (folder / "station.toml").write_text('triggers = "triggers.py"')
    return folder / "station.toml"


def test_a_later_visit_goes_on_at_the_next_trial(run_lab, stops_at, operated, tmp_path):
    first = run_lab(screen=stops_at(6), shuffle_trials=True)
    before = (tmp_path / "data" / "sub-007.csv").read_bytes()
    screen = operated()
    run = run_lab(screen=screen, resume=True, shuffle_trials=True)
    assert (first.n_done, first.finished, run.finished) == (5, False, True)
    assert (tmp_path / "data" / "sub-007.csv").read_bytes().startswith(before)
    assert [scene.trial["trial"] for scene in screen.scenes("test")] == ALL_TRIALS[5:]
    assert len(screen.scenes("key_check")) == 2
    assert endings(run) == ["stopped with Escape", "completed"]
    trials = read_trials(tmp_path / "data")
    assert trials["trial"].tolist() == ALL_TRIALS
    assert sorted(trials["list_trial"], key=int) == ALL_TRIALS
    assert (set(trials["participant"]), set(trials["run_mode"])) == ({"007"}, {"real"})


def test_each_trial_is_synced_before_the_next_is_shown(run_lab, operated, tmp_path, monkeypatch):
    path, synced, seen = tmp_path / "data" / "sub-007.csv", [0], []

    def fsync(descriptor):
        if path.exists() and os.path.samestat(os.fstat(descriptor), path.stat()):
            synced[0] = path.read_text().count("\n") - 1

    monkeypatch.setattr(os, "fsync", fsync)
    run_lab(screen=operated(lambda _, s: seen.append(synced[0]) if s.phase == "study" else None))
    assert seen == list(range(18))


@posix_only
def test_sigkill_at_twenty_random_moments_loses_and_repeats_nothing(stimuli, tmp_path):
    out, log = tmp_path / "data", tmp_path / "begun.txt"
    log.touch()
    # An account of its own of each trial begun. It holds the run once a few have, so that however
    # late the signal comes, there are trials left for the next round.
    triggers = (
        "import time\nbegun = []\ndef on_flip(phase, trial):\n"
        "    if phase == 'fixation':\n"
        f"        with open({str(log)!r}, 'a') as log: log.write(trial['trial'] + '\\n')\n"
        "        begun.append(trial)\n"
        "        time.sleep(60 if len(begun) == 15 else 0)\n"
    )
    profile = Profile.read(profile_with(tmp_path, triggers))
    settings = {"study": Study(practice_trials=0), "run_mode": "simulated"}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["experiment.session"])
    rng, saved = np.random.default_rng(0), b""
    for kills in range(20):
        n_saved, n_logged = max(0, saved.count(b"\n") - 1), len(log.read_text().split())
        arguments = settings | {"resume": kills > 0, "profile": profile}
        process = context.Process(
            target=run_participant, args=("1", stimuli, out), kwargs=arguments
        )
        process.start()
        while len(log.read_text().split()) == n_logged and process.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.012))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL

        begun = [int(number) for number in log.read_text().split()[n_logged:]]
        before, saved = saved, (out / "sub-1.csv").read_bytes()
        assert saved.startswith(before)
        assert begun[0] == n_saved + 1
        assert begun[-1] - 1 <= saved.count(b"\n") - 1 <= begun[-1]

    run = run_participant("1", stimuli, out, resume=True, **settings)
    assert read_trials(out)["trial"].tolist() == [str(n) for n in range(1, 361)]
    assert endings(run) == ["running or crashed"] * 20 + ["completed"]


@pytest.mark.parametrize("kept", [1, 9, 60, -30, -3, -2, -1])
@pytest.mark.parametrize("padding", [b"", b"\0" * 40], ids=["cut", "zeros"])
def test_a_half_written_last_line_costs_no_finished_trial(
    run_lab, operated, tmp_path, kept, padding
):
    path, copy = tmp_path / "data" / "sub-007.csv", tmp_path / "copy"

    def power_cut(screen, scene):
        if scene.phase == "study" and scene.trial["trial"] == "6":
            shutil.copytree(path.parent, copy)

    run_lab(screen=operated(power_cut))
    shutil.rmtree(path.parent)
    copy.rename(path.parent)
    *whole, last = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(whole) + last[:kept] + padding)
    n_whole = 5 if kept in (-2, -1) else 4
    assert len(read_trials(path.parent)) == read_run(path).n_done == n_whole

    screen = operated()
    run = run_lab(screen=screen, resume=True)
    assert screen.scenes("test")[0].trial["trial"] == str(n_whole + 1)
    assert read_trials(path.parent)["trial"].tolist() == ALL_TRIALS
    assert path.read_bytes().startswith(b"".join(whole))
    assert b"\0" not in path.read_bytes()
    if n_whole == 4:
        assert run.sidecar["visits"][1]["cut_line_removed"].startswith(last[:kept].decode())


@pytest.mark.parametrize("left", [b"", b"participant,run_m"])
def test_a_crash_before_the_first_trial_can_be_resumed(run_lab, tmp_path, left):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "sub-007.csv").write_bytes(left)
    assert run_lab(resume=True).finished


def test_on_a_full_disk_the_reserve_makes_room_for_the_trial(
    run_lab, operated, tmp_path, monkeypatch
):
    out, sync = tmp_path / "data", os.fsync

    def fill_disk(screen, scene):
        if scene.phase == "test" and scene.trial["trial"] == "5":
            capacity = sum(map(len, contents(out).values())) + 20

            def fsync(descriptor):
                if sum(map(len, contents(out).values())) > capacity:
                    os.ftruncate(descriptor, os.fstat(descriptor).st_size - 50)
                    raise OSError(errno.ENOSPC, "No space left on device")

            monkeypatch.setattr(os, "fsync", fsync)

    with pytest.raises(
        InputError, match=r"No space left on device\. Every finished trial is saved"
    ):
        run_lab(screen=operated(fill_disk))
    monkeypatch.setattr(os, "fsync", sync)
    assert read_trials(out)["trial"].tolist() == ALL_TRIALS[:5]
    assert endings(run_lab(resume=True)) == ["could not save", "completed"]
    assert read_trials(out)["trial"].tolist() == ALL_TRIALS


def run_command(stimuli, tmp_path, at_trial_40):
    triggers = (
        "import os, resource, signal\ndef on_flip(phase, trial):\n"
        f"    if (phase, trial['trial']) == ('test', '40'): {at_trial_40}\n"
    )
    options = ["--stimuli", stimuli, "--out", tmp_path / "data", "--participant", "1", "--simulate"]
    options += ["--station", profile_with(tmp_path, triggers)]
    command = [sys.executable, "-m", "experiment.run", *options]
    return subprocess.run(command, capture_output=True, text=True)


@posix_only
def test_a_trial_that_the_system_will_not_write_is_kept_in_the_sidecar(stimuli, tmp_path):
    path = tmp_path / "data" / "sub-1.csv"
    limit = f"[os.path.getsize({str(path)!r}) + 30] * 2"
    result = run_command(stimuli, tmp_path, f"resource.setrlimit(resource.RLIMIT_FSIZE, {limit})")
    assert result.returncode == 2
    assert "kept in the sidecar" in result.stderr
    assert len(read_trials(path.parent)) == 39
    assert path.read_bytes().endswith(b"\n")
    run_participant("1", stimuli, path.parent, run_mode="simulated", resume=True)
    assert read_trials(path.parent)["visit"].tolist() == ["1"] * 40 + ["2"] * 320


@posix_only
def test_sigterm_is_recorded_and_is_no_success(stimuli, tmp_path):
    result = run_command(stimuli, tmp_path, "signal.raise_signal(signal.SIGTERM)")
    assert result.returncode == 1
    assert "39 of 360" in result.stdout
    assert "--participant 1 --resume" in result.stdout
    assert endings(read_run(tmp_path / "data" / "sub-1.csv")) == ["interrupted"]


@pytest.mark.parametrize("participant", ["", " ", "..", "../1", "a/b", "a\\b", "C:", "=1", "1\n"])
def test_empty_and_path_like_ids_are_refused(run_lab, tmp_path, participant):
    with pytest.raises(InputError, match="cannot be a participant ID"):
        run_lab(participant)
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("participant", "options", "cause"),
    [
        ("P1", {}, "is in use.*--resume"),
        ("p1", {}, "is in use.*as 'P1'"),
        ("P1", {"run_mode": "pilot"}, "is in use"),
        ("P1", {"resume": True, "run_mode": "simulated"}, "was a real run"),
        ("P2", {"resume": True}, "has finished"),
        ("P3", {"resume": True}, "no run of 'P3'"),
    ],
)
def test_nothing_is_overwritten(run_lab, stops_at, tmp_path, participant, options, cause):
    run_lab("P1", screen=stops_at(3))
    run_lab("P2")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        run_lab(participant, **options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: pd.read_csv(path).to_csv(path, index=False),
        lambda path: path.write_text(path.read_text().replace(",", ";")),
        lambda path: path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1])),
        lambda path: path.unlink(),
        lambda path: path.with_suffix(".json").unlink(),
    ],
    ids=["007 becomes 7", "semicolons", "a row removed", "no table", "no sidecar"],
)
def test_an_edited_run_is_not_resumed(run_lab, stops_at, tmp_path, edit):
    run_lab(screen=stops_at(3))
    edit(tmp_path / "data" / "sub-007.csv")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"sub-007\."):
        run_lab(resume=True)
    assert contents(tmp_path) == before


def test_two_runs_cannot_write_one_file(run_lab, operated):
    def second_window(screen, scene):
        if scene.phase == "start":
            with pytest.raises(InputError, match="another run right now"):
                run_lab(resume=True)

    assert endings(run_lab(screen=operated(second_window))) == ["completed"]


def test_a_folder_in_format_1_is_read_and_resumed(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "lab_folder_1", tmp_path / "copy")
    plan = make_plan(stored / "images", stored, None, None)
    assert Recorder(stored, "007", plan, "simulated", resume=True).n_done == 3
    run_participant("007", stored / "images", stored, run_mode="simulated", resume=True)
    assert read_trials(stored)["trial"].tolist() == list("1234")

    sidecar = stored / "sub-007.json"
    sidecar.write_text(sidecar.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="not in a format that this version"):
        read_run(stored / "sub-007.csv")


def test_the_prompt_resumes_only_the_same_person(run_lab, stops_at, stimuli, tmp_path):
    run_lab("1", run_mode="simulated")
    run_lab("2", run_mode="simulated", screen=stops_at(3))
    options = ["--stimuli", stimuli, "--out", tmp_path / "data", "--simulate"]
    command = [sys.executable, "-m", "experiment.run", *options]
    result = subprocess.run(command, input="1\n2\nn\n\n2\ny\n", capture_output=True, text=True)
    assert "1 has finished already" in result.stdout
    assert result.stdout.count("2 has done 2 of 16 trials") == 2
    assert "Participant 2: 16 of 16 trials saved" in result.stdout
