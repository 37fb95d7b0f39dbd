"""One participant's visit, from the checks to the last saved trial."""

from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np

from experiment.data_folder.plan import SETTINGS_FILE, Stimuli, make_plan
from experiment.data_folder.recording import Recorder
from experiment.data_folder.runs import Run, data_file, read_run
from experiment.hardware.profile import OnFlip, Profile
from experiment.hardware.screen import Screen
from experiment.hardware.scripted import ScriptedScreen
from experiment.hardware.timing import CLOCK_RATE
from experiment.session import checks
from experiment.session.task import StoppedError, Task
from experiment.study import Given, Study
from experiment.trials import RUN_MODES
from lookalike.errors import InputError
from lookalike.provenance import versions


def run_participant(
    participant: str | int,
    stimuli: Stimuli,
    out: str | Path,
    *,
    study: Study | Given | None = None,
    profile: Profile | Given | None = None,
    run_mode: Literal["real", "pilot", "simulated"] = "real",
    resume: bool = False,
    seed: int | None = None,
    on_flip: OnFlip | None = None,
    screen: Screen | None = None,
) -> Run:
    """Run the task until it ends or someone stops it, and return what is saved in `out`.

    `stimuli` is a folder or a manifest. `study` and `profile` may be TOML files or dictionaries.
    The first run in a folder freezes `study` and the trial list drawn with `seed`, and later runs
    may leave both out. `on_flip(phase, trial)` is called right after the first flip of each phase
    of a trial. `screen` stands in for the PsychoPy window.
    """
    if run_mode not in RUN_MODES:
        raise InputError(f"run_mode must be {' or '.join(RUN_MODES)}, not {run_mode!r}.")
    participant, out, simulated = str(participant), Path(out), run_mode == "simulated"
    study, profile = _settings(study, profile)
    path = data_file(out, participant)
    checks.check_folder(out)
    # Scripted participants may each have a seed of their own, and still share the frozen list.
    list_seed = None if simulated and (out / SETTINGS_FILE).exists() else seed
    plan = make_plan(stimuli, out, study, list_seed)
    recorder = Recorder(out, participant, plan, run_mode, resume=resume)
    # A simulated screen has no size, so it needs no profile to turn degrees into pixels.
    sizes = {"same": 0, "different": 0} if simulated else profile.image_sizes(plan.study.images)
    on_flip = on_flip or profile.load_triggers()
    if screen is None and simulated:
        key = [
            plan.record["seed"] if seed is None else seed,
            recorder.n_done,
            *participant.encode(),
        ]
        screen = ScriptedScreen(profile.refresh_hz or CLOCK_RATE, rng=np.random.default_rng(key))

    with closing(screen or checks.open_window(plan, profile)) as screen:
        checks.check_keys(screen, plan)
        faults = [] if simulated else list(checks.screen_faults(screen, plan, profile))
        if run_mode == "real":
            checks.refuse_faults(faults)
        plan.freeze(out)
        facts = {
            "station": checks.describe_station(screen, plan, profile, sizes),
            "station_faults": faults,
            "versions": versions("numpy", "pandas") | dict(screen.hardware.versions),
        }
        with recorder.visit(facts):
            try:
                Task(plan, screen, sizes, on_flip).run(
                    recorder.trials, recorder.n_done, recorder.save
                )
            except StoppedError:
                recorder.ending = "stopped with Escape"
            except KeyboardInterrupt:
                recorder.ending = "interrupted"
    return read_run(path)


def check_station(
    stimuli: Stimuli,
    out: str | Path,
    *,
    study: Study | Given | None = None,
    profile: Profile | Given | None = None,
) -> dict[str, Any]:
    """Make the checks that precede each participant, and describe a station that passes them."""
    study, profile = _settings(study, profile)
    checks.check_folder(Path(out))
    plan = make_plan(stimuli, Path(out), study, seed=None)
    sizes = profile.image_sizes(plan.study.images)
    profile.load_triggers()
    with closing(checks.open_window(plan, profile)) as screen:
        checks.check_keys(screen, plan)
        checks.refuse_faults(list(checks.screen_faults(screen, plan, profile)))
        return checks.describe_station(screen, plan, profile, sizes)


def _settings(
    study: Study | Given | None, profile: Profile | Given | None
) -> tuple[Study | None, Profile]:
    """No study stands for the one that is frozen, and no profile for the default."""
    return None if study is None else Study.given(study), Profile.given(profile or {})
