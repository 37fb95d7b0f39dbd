"""Dask workers as SLURM, PBS or SGE jobs, through dask-jobqueue."""

import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import dask
from dask.utils import parse_bytes
from dask_jobqueue.core import JobQueueCluster
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob
from distributed import Security
from distributed.core import Status
from distributed.utils import get_ip_interface
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from lookalike.errors import InputError
from lookalike.progress import terminal
from lookalike.settings import Settings

JOB_CLASSES: dict[str, Any] = {"slurm": SLURMJob, "pbs": PBSJob, "sge": SGEJob}
LOOPBACK = "127.0.0.1"

Word = Annotated[str, Field(pattern=r"^\S+$")]


class JobSettings(Settings):
    """A cluster file. docs/cluster.md describes each setting."""

    system: Literal["slurm", "pbs", "sge"]
    interface: Word | None = None
    node_interface: Word | None = None
    jobs: PositiveInt = 1
    cores: PositiveInt = 1
    memory_per_core: str = "2GiB"
    walltime: str = "04:00:00"
    queue: Word | None = None
    account: Word | None = None
    directives: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    python: str = sys.executable
    folder: Path = Path("~/lookalike-jobs")
    wait_minutes: PositiveFloat = 60

    @field_validator("memory_per_core")
    @classmethod
    def _is_a_size(cls, size: str) -> str:
        if not re.fullmatch(r"(?i)\d+(\.\d+)? ?[MGT](i?B)?", size) or not parse_bytes(size):
            raise ValueError(f'write a size such as "2GiB", not {size!r}')
        return size

    @field_validator("walltime", mode="before")
    @classmethod
    def _is_a_duration(cls, duration: object) -> str:
        # The queues disagree about shorter forms: "2" is minutes to SLURM and seconds to PBS.
        if not re.fullmatch(r"\d+:[0-5]\d:[0-5]\d", str(duration)):
            raise ValueError(f'write "HOURS:MINUTES:SECONDS", not {duration!r}')
        return str(duration)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.node_interface and not self.interface:
            raise ValueError("node_interface needs interface, for this machine")
        reserved = any(line.startswith("-pe ") for line in self.directives)
        if self.system == "sge" and self.cores > 1 and not reserved:
            raise ValueError(
                "SGE reserves several cores only through your site's parallel environment. "
                f'Add it, as in directives = ["-pe smp {self.cores}"]'
            )
        return self


@dataclass(frozen=True)
class Jobs:
    """Submitted jobs, and the scheduler in this process that they report to."""

    address: str
    security: Security
    settings: JobSettings
    count: int
    private: Path
    refusals: list[str]

    def check(self, seconds_without_workers: float) -> None:
        """Raise if there is no point in waiting."""
        if self.refusals:
            raise InputError(f"The queue refused a job: {self.refusals[0]}")
        if not seconds_without_workers:
            return
        logs = f"The jobs' logs are in {self.private.parent}."
        if len(list(self.private.glob("ended.*"))) >= self.count:
            raise InputError(
                "Every job ended before the work was done. Check walltime, interface, setup and "
                f"python in the cluster file. {logs}"
            )
        if seconds_without_workers > 60 * self.settings.wait_minutes:
            raise InputError(
                f"There were no workers for {self.settings.wait_minutes:g} minutes. If the queue "
                f"is slow, raise wait_minutes; otherwise check interface and folder. {logs}"
            )


@contextmanager
def submitted_jobs(settings: JobSettings, tasks: int) -> Iterator[Jobs]:
    """Start a TLS scheduler and submit jobs. Leaving cancels them and deletes their keys."""
    job_class = JOB_CLASSES[settings.system]
    for command in (job_class.submit_command, job_class.cancel_command):
        if not shutil.which(command):
            raise InputError(
                f"There is no `{command}` command here. Run this on a machine that can submit "
                f"{settings.system.upper()} jobs, such as the cluster's login node."
            )
    try:
        host = get_ip_interface(settings.interface) if settings.interface else LOOPBACK
    except ValueError as error:
        raise InputError(f"interface: {error}") from error
    folder = settings.folder.expanduser().absolute()
    # dask-jobqueue writes this path into the script and its directives without quotes.
    if not re.fullmatch(r"[\w@+=,./-]+", str(folder)):
        raise InputError(f"Set folder to a path without spaces or symbols, unlike {folder}.")
    folder.mkdir(parents=True, exist_ok=True)
    count = min(settings.jobs, -(-tasks // settings.cores))
    refusals: list[str] = []
    with tempfile.TemporaryDirectory(prefix="keys-", dir=folder) as private:
        # HTTP has no authentication, and a login node's loopback is open to all of its users.
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            cluster = JobQueueCluster(
                job_cls=_recording(job_class, refusals),
                security=Security.temporary(),
                shared_temp_directory=private,
                interface="",  # Overrides any in the user's Dask configuration.
                scheduler_options={
                    "host": host,
                    "dashboard": False,
                    "dashboard_address": f"{LOOPBACK}:0",
                },
                **_job_options(settings, Path(private)),
            )
        try:
            cluster.scale(jobs=count)
            note = f"Submitting {count} job(s), with logs in {folder}."
            if not settings.interface:
                note += " Only jobs on this machine can join: for other nodes, set interface."
            terminal(stderr=True).print(note, soft_wrap=True)
            address = cluster.scheduler_address
            yield Jobs(address, cluster.security, settings, count, Path(private), refusals)
        finally:
            cluster.close()
            for name in ("ca_file", "cert", "key"):  # dask-jobqueue leaves these files open.
                getattr(cluster, f"_job_{name}").close()


def _job_options(settings: JobSettings, private: Path) -> dict[str, Any]:
    sge = settings.system == "sge"
    interface = settings.node_interface or settings.interface
    return {
        "job_name": "lookalike",
        "cores": settings.cores,
        "processes": settings.cores,  # Tasks hold the GIL part of the time.
        "memory": str(parse_bytes(settings.memory_per_core) * settings.cores),
        "walltime": settings.walltime,
        "queue": settings.queue,
        "project" if sge else "account": settings.account,
        "log_directory": str(private.parent),
        "job_extra_directives": ["-S /bin/bash"] * sge + list(settings.directives),
        # Each job leaves a mark as it ends, which tells a failed job from one still queued.
        "job_script_prologue": [f"trap 'mktemp {private}/ended.XXXXXX' EXIT", *settings.setup],
        # -P keeps a user's analysis.py or fit.py in the working folder from shadowing ours.
        "python": f"{shlex.quote(settings.python)} -P",
        "worker_extra_args": [
            # Given neither option, a worker listens on every interface.
            *(("--interface", shlex.quote(interface)) if interface else ("--host", LOOPBACK)),
            # The queue enforces memory. Under Dask's own limit, a worker can pause for ever.
            *("--memory-limit", "0"),
            *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
        ],
    }


def _recording(job_class: Any, refusals: list[str]) -> Any:
    """Dask submits in the background, where a refusal would only be logged."""

    class RecordingJob(job_class):
        async def start(self) -> None:
            try:
                await super().start()
            except (RuntimeError, ValueError, OSError) as error:
                refusals.append(str(error).rpartition("stderr:")[2].strip() or str(error))
                self.status = Status.running  # Dask asserts this after start().

    return RecordingJob
