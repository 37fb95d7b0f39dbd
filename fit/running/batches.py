"""Run many fits: compile once, share them among the workers, and keep each as it ends."""

from collections.abc import Callable, Sequence
from contextlib import closing

import pandas as pd

from fit.design.category import CategoryData
from fit.design.options import FitOptions
from fit.design.problem import Problem
from fit.drift_models import DRIFT_MODELS, FREE
from fit.likelihood import DRIFT_ARGUMENTS, new_scratch, trial_densities
from fit.numerics.compiled import cache_folder, callback
from fit.parallel.executor import Result, Task, Workers
from fit.running.fitting import fit_problem
from lookalike.progress import progress_bars, terminal
from lookalike.provenance import value_hash, versions


def run_batch(
    work: Callable[[Task, int], Result],
    tasks: Sequence[Task],
    keep: Callable[[int, Result], None],
    *,
    workers: Workers,
    label: str,
    done_before: int = 0,
    progress: bool,
) -> None:
    """Call `keep` in this process, with each task's position and `work(task, threads)`."""
    if tasks:
        compile_once(announce=progress)
    with progress_bars(show=progress) as bars, closing(workers.run(work, tasks)) as results:
        bar = bars.add_task(label, total=done_before + len(tasks), completed=done_before)
        for position, result in results:
            keep(position, result)
            bars.advance(bar)
            if progress and bars.disable:
                # Where no bar can be drawn, as in a log file, a line stands in for it.
                count = f"{bars.tasks[0].completed:.0f} of {done_before + len(tasks)}"
                bars.console.print(f"{label}: {count} done.")


def compile_once(*, announce: bool) -> None:
    """Fill the cache of machine code before workers start, or each would compile it again."""
    # Numba keeps the code of each install, and of each version of itself, apart.
    done = cache_folder(__name__) / value_hash([__file__, versions("numba")])[:16]
    if done.exists():
        return
    if announce:
        terminal(stderr=True).print("Compiling. This happens once, and takes under a minute.")
    _use_compiled_code()
    try:
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()
    except OSError:
        pass  # Numba has then found another folder, and the only cost is a small fit.


def _use_compiled_code() -> None:
    """Do to one trial all that a worker may do with one of the paper's models."""
    names = dict.fromkeys(["participant", "category", "study_image", "test_image"], "x")
    trials = pd.DataFrame(names | {"same_identity": [1], "response": "same", "rt": 0.5})
    for sampler in ("default", "paper"):
        options = FitOptions(sampler=sampler, max_sweeps=1100, target_error=10)
        problem = Problem.build(FREE, CategoryData.prepare(trials, options), {}, options)
        fit_problem(problem)
    target = problem.target()
    trial_densities(target.likelihood, 0, target.start.T.copy(), new_scratch(target.likelihood))
    for kind in DRIFT_MODELS.values():
        callback(kind.function, *DRIFT_ARGUMENTS)
