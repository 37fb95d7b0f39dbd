"""Run independent tasks on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from lookalike.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Where tasks run. Results never depend on it.

    Attributes:
        count: A number of local cores. By default, all of them.
        scheduler: Instead, the address of a running Dask scheduler.
        cluster: Instead, a TOML file that describes jobs for SLURM, PBS or SGE.
    """

    count: int | None = None
    scheduler: str | None = None
    cluster: Path | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"--workers must be at least 1, not {self.count}.")
        if sum(choice is not None for choice in (self.count, self.scheduler, self.cluster)) > 1:
            raise InputError("Give only one of --workers, --scheduler and --cluster.")

    @classmethod
    def given(cls, workers: "Workers | int | None") -> "Workers":
        """A number is a count of local cores, and None means all of them."""
        return workers if isinstance(workers, Workers) else cls(workers)

    def run(
        self, function: Callable[[Task, int], Result], tasks: Sequence[Task]
    ) -> Generator[tuple[int, Result], None, None]:
        """Yield each task's position and `function(task, threads)`, as soon as it is ready."""
        if not tasks:
            return
        if self.scheduler or self.cluster:
            from fit.parallel.cluster import run_on_cluster

            yield from run_on_cluster(function, tasks, self.scheduler, self.cluster)
            return

        import joblib

        cores = self.count or joblib.cpu_count()
        processes = min(cores, len(tasks))
        threads = -(-cores // processes)
        # Unlike multiprocessing, this needs neither fork nor a main guard in the user's script.
        parallel = joblib.Parallel(
            processes,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        yield from parallel(
            joblib.delayed(_numbered)(function, position, task, threads)
            for position, task in enumerate(tasks)
        )


def _end_with(parent: int) -> None:
    """End this worker when its parent ends. One that is killed cannot tell its workers to."""

    def watch() -> None:
        if sys.platform == "win32":
            # There an orphan keeps its parent's number, but can wait on a handle to it.
            multiprocessing.parent_process().join()
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _numbered(function: Callable[..., Any], position: int, *arguments: Any) -> tuple[int, Any]:
    return position, function(*arguments)
