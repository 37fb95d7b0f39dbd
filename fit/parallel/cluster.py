"""Run tasks on a Dask cluster: a running one, or one made of jobs in a batch queue."""

import ipaddress
import itertools
import logging
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from lookalike import __version__
from lookalike.errors import InputError

try:
    import cloudpickle
    import cryptography  # noqa: F401  (Dask makes the jobs' keys with it)
    from distributed import Client, Future, KilledWorker, Security
    from distributed.utils import silence_logging_cmgr
    from distributed.versions import VersionMismatchWarning

    from fit.parallel.cluster_jobs import JobSettings, submitted_jobs
except ModuleNotFoundError as error:
    raise InputError(
        f"--scheduler and --cluster need the cluster extra ({error}). "
        'In a clone of lookalike, run: pip install ".[cluster]"'
    ) from error

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 15.0
NO_WORKERS_SECONDS = 60.0
# Fetching a result whose worker has just died waits for the task to be redone.
FETCH_SECONDS = 3600.0


def run_on_cluster(
    function: Callable[[Task, int], Result],
    tasks: Sequence[Task],
    scheduler: str | None,
    cluster: Path | None,
) -> Iterator[tuple[int, Result]]:
    """Yield each task's position and `function(task, 1)`, as soon as it is ready.

    Give the address of a running `scheduler`, or a `cluster` file of `JobSettings`. A task's error
    is raised here. An error, or closing the iterator, withdraws the tasks and cancels the jobs.
    """
    with ExitStack() as stack:
        if cluster is None:
            address, security = _address_and_keys(scheduler or "")
            check = _check_scheduler
        else:
            jobs = stack.enter_context(submitted_jobs(JobSettings.read(cluster), len(tasks)))
            address, security, check = jobs.address, jobs.security, jobs.check
        # Dask logs tracebacks for failures that get a message of their own here.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        client = stack.enter_context(_connect(address, security))
        yield from _results(client, function, tasks, check)


def _address_and_keys(text: str) -> tuple[str, Security]:
    address = _safe_address(text)
    if address.startswith("tcp://"):
        return address, Security(require_encryption=False)
    security = Security(require_encryption=True)
    for name in ("ca_file", "client_cert"):
        path = getattr(security, f"tls_{name}")
        if not path or not Path(path).is_file():
            raise InputError(
                f"{address} needs your TLS files. Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
                "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
                "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY to their paths"
                + (f": there is no file {path}." if path else ".")
            )
    return address, security


def _safe_address(text: str) -> str:
    """The address in full, if it is TLS or loopback. No name is looked up."""
    text = text.strip()
    try:
        url = urlsplit(text if "://" in text else f"tcp://{text}")
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if not host or not port or url.scheme not in ("tcp", "tls"):
        raise InputError(
            f"A Dask address is tls://HOST:PORT or tcp://127.0.0.1:PORT, not {text!r}."
        )
    if url.scheme == "tcp" and not _is_loopback(host):
        raise InputError(
            f"{text} is plain TCP beyond loopback, so others on the network could read the data "
            "and run code as you. Start the scheduler and workers with TLS, and use tls://."
        )
    # Rebuilt from its parts, so that Dask cannot read another host in it than the one checked.
    return f"{url.scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _connect(address: str, security: Security) -> Client:
    try:
        with warnings.catch_warnings():
            # Versions that matter are checked below, with a shorter message.
            warnings.simplefilter("ignore", VersionMismatchWarning)
            return Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ImportError) as error:
        raise InputError(
            f"No Dask scheduler accepted a connection at {address} ({error.__cause__ or error}). "
            "Check that it is running, its address, and for tls:// your keys."
        ) from error


def _check_scheduler(seconds_without_workers: float) -> None:
    if seconds_without_workers > NO_WORKERS_SECONDS:
        raise InputError(
            f"The Dask scheduler has had no workers for {NO_WORKERS_SECONDS:g} s. "
            "Start some with `dask worker`, and run this command again."
        )


def _results(
    client: Client,
    function: Callable[[Task, int], Result],
    tasks: Sequence[Task],
    check: Callable[[float], None],
) -> Iterator[tuple[int, Result]]:
    """Keep two tasks in hand per worker thread, so that results never pile up."""
    waiting, remaining = enumerate(tasks), len(tasks)
    running: dict[Future, int] = {}
    known: set[str] = set()
    call, workers_seen = _checked_call(), time.monotonic()
    while remaining:
        with _connected():
            threads = client.nthreads()
            if threads.keys() - known:
                known = {_safe_address(worker) for worker in threads}
                _check_python(client)
            room = max(2 * sum(threads.values()) - len(running), 0)
            for position, task in itertools.islice(waiting, room):
                # As bytes, a task is neither searched for Dask keys nor opened by the scheduler.
                work = cloudpickle.dumps((function, task))
                key = f"lookalike-{uuid.uuid4().hex}"
                future = client.submit(call, __version__, work, key=key, priority=-position)
                running[future] = position
        ready = next((future for future in running if future.done()), None)
        if ready is None:
            check(0.0 if threads else time.monotonic() - workers_seen)
            time.sleep(0.1)
        else:
            yield running.pop(ready), _fetch(ready)
            remaining -= 1
        if threads:
            workers_seen = time.monotonic()


def _fetch(future: Future) -> Any:
    failure = future.exception() if future.status == "error" else None
    if isinstance(failure, KilledWorker):
        raise InputError(
            f"{failure.allowed_failures + 1} workers died while they held the same task. "
            "They may need more memory or time: see their logs."
        ) from failure
    if isinstance(failure, ImportError):
        raise InputError(f"The cluster cannot run the tasks. {failure}") from failure
    if failure is not None:
        raise failure.with_traceback(future.traceback())
    with _connected():
        result = future.result(timeout=FETCH_SECONDS)
    future.release()
    return result


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError) as error:
        raise InputError(f"Lost the connection to the Dask cluster ({error}).") from error


def _check_python(client: Client) -> None:
    """Functions travel as bytecode, which crashes another release of Python."""
    report: Any = client.get_versions()
    ours = "{}.{}".format(*sys.version_info)
    for name, versions in {"The scheduler": report["scheduler"], **report["workers"]}.items():
        theirs = ".".join(versions["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise InputError(f"{name} runs Python {theirs}, and this machine {ours}. Use the same.")


def _checked_call() -> Callable[[str, bytes], Any]:
    """What a worker runs. It checks with every task, since workers may join at any time.

    A nested function is sent whole, so it runs even where lookalike is missing.
    """

    def call(version: str, work: bytes) -> Any:
        import pickle
        import socket

        try:
            from lookalike import __version__ as found
        except ImportError:
            found = ""
        if found != version:
            has = f"lookalike {found}" if found else "no lookalike"
            raise ImportError(
                f"A worker on {socket.gethostname()} has {has}, and this machine has {version}. "
                "Install the same version for all workers, and restart them."
            )
        function, task = pickle.loads(work)
        return function(task, 1)

    return call
