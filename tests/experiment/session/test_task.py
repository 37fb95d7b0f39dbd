"""The trial loop, on a scripted screen whose every refresh and key press is known exactly."""

import numpy as np
import pytest

from experiment.hardware.timing import frames_for, measure_rate, nominal_rate
from experiment.session import run_participant
from experiment.study import Study


def first_trial(run_lab, operated, **presses):
    """The first trial's row. Each phase gets its presses, as (key, delay[, duration])."""

    def script(screen, scene):
        if scene.trial.get("trial") == "1":
            for press in presses.get(scene.phase, []):
                screen.press(*press)
            return True

    return run_lab(screen=operated(script), practice_trials=0).trials.iloc[0]


@pytest.mark.parametrize(
    ("hz", "study", "half_second"),
    [(59.94, 9, 30), (60, 9, 30), (75, 11, 38), (120, 18, 60), (144, 22, 72), (165, 25, 83)],
)
def test_each_phase_gets_its_frames(run_lab, operated, hz, study, half_second):
    screen = operated(hz=hz)
    run = run_lab(screen=screen)
    phases = [(scene.phase, len(flips)) for scene, flips in screen.shown]
    starts = [i for i, (phase, _) in enumerate(phases) if phase == "study"]
    assert len(starts) == 18
    for start in starts:
        assert phases[start - 2 : start + 2] == [
            ("blank", half_second),
            ("fixation", half_second),
            ("study", study),
            ("mask", half_second),
        ]
    assert run.trials["study_duration"].astype(float).to_numpy() == pytest.approx(study / hz, 1e-5)
    assert set(run.trials["mask_duration"]) == {f"{half_second / hz:.6f}"}
    assert set(run.trials["dropped_frames"]) == {"0"}
    assert run.sidecar["visits"][0]["station"]["frames"]["study"] == study


def test_only_zero_milliseconds_give_no_frame():
    assert [frames_for(ms, 60) for ms in (0, 1, 24, 25)] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("hz", "synced", "expected"),
    [
        (59.94, True, 60),
        (143.9, True, 144),
        (165, True, 165),
        (30, True, None),
        (377, True, None),
        # Flips that take an even 60th of a second, but do not wait for the screen.
        (60, False, None),
    ],
)
def test_only_a_synchronised_screen_has_a_rate(hz, synced, expected):
    rng, now = np.random.default_rng(0), [0.0]

    def sleep(seconds):
        now[0] += seconds

    def flip():
        now[0] = (np.floor(now[0] * hz + 1e-6) + 1) / hz if synced else now[0] + 1 / hz
        return now[0] + rng.normal(scale=1e-4)

    assert nominal_rate(measure_rate(flip, sleep)) == expected


@pytest.mark.parametrize(("at_flip", "frames_shown"), [(3, 9), (9, 10)])
def test_a_dropped_frame_is_recorded_with_the_duration_it_gave(
    run_lab, operated, at_flip, frames_shown
):
    class Dropping(operated):
        def flip(self, scene):
            if self.shown and self.scene.phase == "study" and len(self.shown[-1][1]) == at_flip:
                self.now += self.period
            return super().flip(scene)

    trials = run_lab(screen=Dropping()).trials
    assert set(trials["dropped_frames"]) == {"1"}
    assert set(trials["study_duration"]) == {f"{frames_shown / 60:.6f}"}


def test_a_late_timestamp_does_not_shorten_the_study_image(run_lab, operated):
    class Late(operated):
        def flip(self, scene):
            now = super().flip(scene)
            return now + 0.7 * self.period * (len(self.shown[-1][1]) == 8)

    assert set(run_lab(screen=Late()).trials["study_duration"]) == {"0.150000"}


@pytest.mark.parametrize(
    ("presses", "expected"),
    [
        ({"test": [("k", 0.4321)]}, ("different", "0.432100", "0", "0", "0")),
        ({"test": [("k", 0.404), ("j", 0.402)]}, ("same", "0.402000", "0", "0", "0")),
        ({"test": [("x", 0.2), ("j", 0.5)]}, ("same", "0.500000", "0", "0", "0")),
        ({"test": [("j", 2.999)]}, ("same", "2.999000", "0", "0", "0")),
        ({"test": [("j", 3.001)]}, ("", "", "1", "0", "0")),
        ({"study": [("j", 0.05)], "test": [("k", 0.5)]}, ("different", "0.500000", "0", "1", "0")),
        # Down a millisecond before the test image, and so first polled after it.
        ({"mask": [("j", 0.499)]}, ("", "", "1", "1", "1")),
        ({"fixation": [("j", 0, 1.3)], "test": [("j", 1)]}, ("same", "1.000000", "0", "1", "1")),
    ],
)
def test_presses_are_judged_by_their_own_time(run_lab, operated, presses, expected):
    row = first_trial(run_lab, operated, **presses)
    assert tuple(row[["response", "rt", "timed_out", "early_presses", "held_key"]]) == expected


def test_phases_can_be_left_out(run_lab, operated):
    screen = operated()
    trials = run_lab(screen=screen, timing={"fixation_ms": 0, "mask_ms": 0, "blank_ms": 0}).trials
    assert not screen.scenes("mask") + screen.scenes("fixation")
    measured = trials[["study_duration", "mask_duration", "dropped_frames", "early_presses"]]
    assert measured.drop_duplicates().to_numpy().tolist() == [["0.150000", "0.000000", "0", "0"]]


def test_the_screens_come_in_order_with_breaks_and_feedback(run_lab, operated):
    screen = operated()
    text = {"instructions": ["Use {same} {0} {x}", "Again", "Again"], "rest": "{done}/{total}"}
    run = run_lab(screen=screen, break_every=6, feedback="practice", text=text, keys={"same": "F"})
    letters = {"test": "t", "feedback": "f", "break": "B", "instructions": "I", "key_check": "K"}
    letters |= {"practice": "P", "start": "S", "closing": "C"}
    order = "".join(letters.get(scene.phase, "") for scene, _ in screen.shown)
    assert order == "IIIKKPtftfSttttttBttBttttBttttC"
    assert screen.scenes("instructions")[0].text == "Use F {0} {x}"
    assert [scene.text for scene in screen.scenes("break")] == ["6/16", "8/16", "12/16"]
    said = [scene.text for scene in screen.scenes("feedback")]
    assert said == ["Correct" if right == "1" else "Wrong" for right in run.trials["correct"][:2]]
    truth = run.trials["same_identity"].map({"1": "same", "0": "different"})
    assert ((run.trials["response"] == truth) == (run.trials["correct"] == "1")).all()


PHASES = (
    "instructions key_check practice blank fixation study mask test feedback start break closing"
)


@pytest.mark.parametrize("phase", PHASES.split())
@pytest.mark.parametrize("answer", ["space", "return"])
def test_escape_asks_first_in_every_phase(run_lab, operated, phase, answer):
    def script(screen, scene):
        if scene.phase == "confirm":
            screen.press(answer, 0.5)
            return True
        if scene.phase == phase and len(screen.scenes(phase)) == 1:
            screen.press("escape", 0.001)
            return True

    screen = operated(script)
    run = run_lab(screen=screen, feedback="practice", trials_per_category=2)
    assert len(screen.scenes("confirm")) == 1
    if answer == "return":
        assert screen.scene.phase == "confirm"
    stopped = answer == "return" and phase != "closing"
    assert run.sidecar["visits"][0]["ending"] == ("stopped with Escape" if stopped else "completed")
    if not stopped:
        assert run.trials["trial"].tolist() == list("121234")
        in_trial = phase in ("fixation", "study", "mask", "test")
        assert run.trials["interruptions"].tolist() == [str(int(in_trial)), *"00000"]


def test_escape_right_after_going_on_asks_again(run_lab, operated):
    def script(screen, scene):
        if scene.phase == "fixation":
            screen.press("escape", 0.001)
        elif scene.phase == "confirm":
            keys = ["space", "escape"] if len(screen.scenes("confirm")) == 1 else ["return"]
            for number, key in enumerate(keys):
                screen.press(key, 0.101 + number / 1000)
            return True

    screen = operated(script)
    assert run_lab(screen=screen).sidecar["visits"][0]["ending"] == "stopped with Escape"
    assert (len(screen.scenes("confirm")), len(screen.scenes("fixation"))) == (2, 1)


@pytest.fixture
def covered(operated):
    class Covered(operated):
        """Another window has the focus for 5 s, from `delay` into the first scene of a phase."""

        def __init__(self, phase, delay=0):
            super().__init__()
            self.phase, self.delay, self.start = phase, delay, np.inf

        def flip(self, scene):
            now = super().flip(scene)
            self.lost_focus = self.start <= now < self.start + 5
            return now

        def react(self, scene):
            if scene.phase == self.phase and self.start == np.inf:
                self.shown.append((scene, []))
                self.start = self.now + self.delay
                # Typed into the other window. Then the space bar, once the focus is back.
                for key, later in [("j", 0.001), ("space", 1), ("k", 2), ("space", 6)]:
                    self.press(key, self.delay + later)
            elif scene.phase == "paused":
                self.shown.append((scene, []))
            else:
                super().react(scene)

    return Covered


@pytest.mark.parametrize("phase", PHASES.split())
def test_lost_focus_pauses_every_phase(run_lab, covered, phase):
    screen = covered(phase)
    trials = run_lab(screen=screen, feedback="practice", trials_per_category=2).trials
    [flips] = [flips for scene, flips in screen.shown if scene.phase == "paused"]
    assert flips[-1] - screen.start == pytest.approx(6, abs=0.02)
    assert trials["trial"].tolist() == list("121234")
    assert set(trials["timed_out"]) == {"0"}
    assert trials["rt"].astype(float).min() > 0.25
    in_trial = phase in ("fixation", "study", "mask", "test")
    assert trials["interruptions"].tolist() == [str(int(in_trial)), *"00000"]


def test_focus_lost_in_the_last_frame_gives_no_time_out(run_lab, covered):
    row = run_lab(screen=covered("test", delay=2.9995)).trials.iloc[0]
    assert (row["timed_out"], row["interruptions"]) == ("0", "1")


def test_five_time_outs_in_a_row_pause_the_task(run_lab, operated):
    screen = operated(lambda _, scene: scene.phase == "test" and scene.trial["trial"] != "5")
    run_lab(screen=screen, practice_trials=0, categories=["cups"], trials_per_category=16)
    order = "".join({"test": "t", "paused": " "}.get(s.phase, "") for s, _ in screen.shown)
    assert list(map(len, order.split())) == [10, 5, 1]


def test_a_response_just_before_escape_is_saved(run_lab, operated):
    def script(screen, scene):
        if scene.phase in ("test", "confirm"):
            screen.press("j" if scene.phase == "test" else "return", 0.401)
            screen.press("escape", 0.402)
            return True

    assert run_lab(screen=operated(script)).trials["rt"].tolist() == ["0.401000"]


def test_the_callback_follows_each_phases_first_flip(stimuli, tmp_path, operated):
    screen, calls = operated(), []

    def on_flip(phase, trial):
        calls.append((phase, trial["test_image"], screen.now))

    study = Study(trials_per_category=1, practice_trials=0)
    run_participant("1", stimuli, tmp_path, study=study, screen=screen, on_flip=on_flip)
    assert [call[0] for call in calls] == ["fixation", "study", "mask", "test"] * 2
    assert calls == [(s.phase, s.trial["test_image"], at[0]) for s, at in screen.shown if s.trial]
