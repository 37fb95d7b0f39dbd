"""A real Dask scheduler and worker processes, on loopback."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from distributed import LocalCluster


@contextmanager
def dask_cluster(workers=2):
    """Yield `address`, `scheduler`, `workers` (processes that stay dead once killed) and
    `add_worker(**environment)`, which returns when the new worker has joined.
    """
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs="CRITICAL",
            )
        )
        processes = []

        def start(environment):
            command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker"]
            command += [cluster.scheduler_address, "--local-directory", scratch]
            command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
            command += ["--no-dashboard", "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | environment))
            stack.callback(process.kill)
            processes.append(process)

        def wait():
            if alive := sum(process.poll() is None for process in processes):
                cluster.wait_for_workers(alive, timeout=120)

        def add_worker(**environment):
            start(environment)
            wait()

        for _ in range(workers):
            start({})
        wait()
        yield SimpleNamespace(
            address=cluster.scheduler_address,
            scheduler=cluster.scheduler,
            workers=processes,
            add_worker=add_worker,
        )
