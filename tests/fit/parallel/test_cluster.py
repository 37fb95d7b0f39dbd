"""Task functions are nested, so that they reach workers that cannot import this file."""

import contextlib
import importlib
import os
import signal
import socket
import sys
import time

import numpy as np
import pytest

pytest.importorskip("dask_jobqueue")

import dask
import psutil
from distributed import Client, LocalCluster, Security

from fit.parallel import cluster
from fit.parallel.cluster_jobs import JobSettings
from fit.parallel.executor import Workers
from lookalike.errors import InputError
from tests.dask_fixture import dask_cluster

posix = pytest.mark.skipif(os.name != "posix", reason="batch queues run shell scripts")


def run(function=pow, tasks=(1, 2, 3), **where):
    return dict(Workers(**where).run(function, tasks))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listening(process):
    if not psutil.net_connections():
        pytest.skip("this system lists no sockets, as under Wine")
    return {end.laddr.ip for end in process.net_connections() if end.status == "LISTEN"}


@pytest.fixture(scope="module")
def running():
    with dask_cluster(workers=1) as shared:
        yield shared


def test_a_killed_workers_task_is_redone_with_the_local_result(tmp_path):
    def draw(seed, threads):
        return np.random.default_rng(seed).normal(size=1000)

    def draw_or_die(seed, threads):
        if seed == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            psutil.Process().kill()
        return draw(seed, threads)

    with dask_cluster() as real:
        for pid in (os.getpid(), real.workers[0].pid):
            assert listening(psutil.Process(pid)) == {"127.0.0.1"}
        results = list(Workers(scheduler=real.address).run(draw_or_die, range(12)))
        assert sorted(worker.poll() is None for worker in real.workers) == [False, True]
    assert sorted(position for position, _ in results) == list(range(12))
    np.testing.assert_equal(dict(results), run(draw, range(12), count=1))


def test_a_slow_reader_leaves_few_results_on_the_cluster(running):
    for _ in Workers(scheduler=running.address).run(pow, range(20)):
        time.sleep(0.02)
        eventually(lambda: len(running.scheduler.tasks) <= 2)
    eventually(lambda: not running.scheduler.tasks)


@pytest.mark.parametrize("failure", [InputError("bad cell"), FileNotFoundError("bad cell")])
def test_a_tasks_error_arrives_unchanged_and_withdraws_the_rest(running, failure):
    def fail(task, threads):
        raise failure

    with pytest.raises(type(failure), match=r"^bad cell$"):
        run(fail, range(50), scheduler=running.address)
    eventually(lambda: not running.scheduler.tasks)


@pytest.mark.parametrize(
    ("source", "message"),
    [("__version__ = '0.0.1'", "has lookalike 0.0.1"), ("raise ImportError", "has no lookalike")],
)
def test_a_worker_with_another_lookalike_is_refused(tmp_path, source, message):
    (tmp_path / "lookalike.py").write_text(source)
    with dask_cluster(workers=0) as real:
        real.add_worker(PYTHONPATH=str(tmp_path))
        with pytest.raises(InputError, match=message):
            run(scheduler=real.address)


def test_another_python_is_refused(running, monkeypatch):
    report = {"scheduler": {"host": {"python": "3.9.1.final.0"}}, "workers": {}}
    monkeypatch.setattr(Client, "get_versions", lambda self: report)
    with pytest.raises(InputError, match=r"scheduler runs Python 3\.9,"):
        run(scheduler=running.address)


def test_plain_workers_on_other_hosts_get_no_tasks(running, monkeypatch):
    monkeypatch.setattr(Client, "nthreads", lambda self: {"tcp://192.0.2.1:4000": 1})
    with pytest.raises(InputError, match="plain TCP"):
        run(scheduler=running.address)


def test_no_workers(monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKERS_SECONDS", 0.2)
    with dask_cluster(workers=0) as real, pytest.raises(InputError, match="no workers"):
        run(scheduler=real.address)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler"):
            run(scheduler=f"127.0.0.1:{reserved.getsockname()[1]}")


def test_tls_needs_the_clusters_own_keys(tmp_path, monkeypatch):
    def use(keys):
        (tmp_path / "cert").write_text(keys.tls_client_cert)
        (tmp_path / "key").write_text(keys.tls_client_key)
        files = {"ca-file": "cert", "client.cert": "cert", "client.key": "key"}
        return dask.config.set(
            {f"distributed.comm.tls.{key}": str(tmp_path / name) for key, name in files.items()}
        )

    keys = Security.temporary()
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tls",
        security=keys,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as real:
        assert real.scheduler_address.startswith("tls://127.0.0.1:")
        assert listening(psutil.Process()) == {"127.0.0.1"}
        with use(keys):
            assert run(scheduler=real.scheduler_address) == {0: 1, 1: 2, 2: 3}
        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
        with use(Security.temporary()), pytest.raises(InputError, match="your keys"):
            run(scheduler=real.scheduler_address)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("tcp://192.0.2.1:8786", "plain TCP"),
        ("node.invalid:8786", "plain TCP"),
        ("0.0.0.0:8786", "plain TCP"),
        ("tcp://[2001:db8::1]:8786", "plain TCP"),
        ("tcp://127.0.0.1.invalid:8786", "plain TCP"),
        ("tcp://localhost:1@node.invalid:8786", "plain TCP"),
        ("ws://127.0.0.1:8786", "A Dask address is"),
        ("localhost", "A Dask address is"),
        ("localhost:port", "A Dask address is"),
        ("tls://node.invalid:8786", "needs your TLS files"),
    ],
)
def test_addresses_are_refused_before_any_connection(monkeypatch, address, message):
    monkeypatch.setattr(cluster, "Client", lambda *_, **__: pytest.fail("tried to connect"))
    with pytest.raises(InputError, match=message):
        run(scheduler=address)


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "fit.parallel.cluster")
    with pytest.raises(InputError, match=r"pip install .*\[cluster\]"):
        importlib.import_module("fit.parallel.cluster")


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Write a cluster file, and stand-ins for the queue's commands that record their calls."""

    def make(system="slurm", settings="", on_submit=""):
        submit = f'cp "$1" {tmp_path}/job.sh\n{on_submit}\necho 42'
        cancel = f'echo "$1" >> {tmp_path}/cancelled'
        commands = {"sbatch": submit, "qsub": submit, "scancel": cancel, "qdel": cancel}
        for name, body in commands.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        path = tmp_path / "cluster.toml"
        path.write_text(f'system = "{system}"\nfolder = "{tmp_path}/jobs"\n{settings}')
        return path

    yield make
    if (tmp_path / "pid").exists():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def start_job(folder):
    """The line with which a stand-in runs the job, in a process group of its own."""
    start = (
        "import subprocess as s, sys; print(s.Popen(sys.argv[1:], stdout=2, process_group=0).pid)"
    )
    return f"cd {folder}; {sys.executable} -c '{start}' bash job.sh > pid 2> log"


@posix
@pytest.mark.parametrize(
    ("system", "prefix", "directives"),
    [
        ("slurm", "#SBATCH", ["-p long", "-A lab", "--cpus-per-task=2", "--mem=4G", "-t 04:00:00"]),
        ("pbs", "#PBS", ["-q long", "-A lab", "-l select=1:ncpus=2:mem=4096MB"]),
        ("sge", "#$", ["-q long", "-P lab", "-l h_rt=04:00:00", "-S /bin/bash"]),
    ],
)
def test_job_scripts_and_jobs_that_never_start(queue, tmp_path, system, prefix, directives):
    extra = {"slurm": "--qos=low", "pbs": "-m n", "sge": "-pe smp 2"}[system]
    settings = f"""jobs = 9\ncores = 2\nqueue = "long"\naccount = "lab"\nwait_minutes = 0.001
        directives = ["{extra}"]\nsetup = ["module load python"]"""
    with pytest.raises(InputError, match="no workers for"):
        run(cluster=queue(system, settings))
    lines = (tmp_path / "job.sh").read_text().splitlines()
    assert {f"{prefix} {line}" for line in [*directives, extra]} <= set(lines)
    assert lines[-2] == "module load python"
    for part in (" tls://127.0.0.1:", "--nthreads 1 ", "--nworkers 2 ", "--tls-key "):
        assert part in lines[-1]
    assert (tmp_path / "cancelled").read_text().split() == ["42"] * 2  # Three tasks fill two jobs.


@posix
def test_a_job_runs_in_private_until_interrupted(queue, tmp_path):
    def where(task, threads):
        importlib.import_module("fit.parallel.executor")
        return os.getpid()

    (tmp_path / "fit.py").write_text("raise SystemExit('a file of the user')")
    results = Workers(cluster=queue(on_submit=start_job(tmp_path))).run(where, range(50))
    with contextlib.closing(results):
        worker = psutil.Process(next(results)[1])
        for process in (worker, worker.parent(), psutil.Process()):
            assert listening(process) == {"127.0.0.1"}
        keys = list((tmp_path / "jobs").rglob("*"))
        assert len(keys) == 4
        assert not any(path.stat().st_mode & 0o077 for path in keys)
        with pytest.raises(KeyboardInterrupt):
            results.throw(KeyboardInterrupt)
    assert (tmp_path / "cancelled").read_text() == "42\n"
    assert not any(path.exists() for path in keys)


@posix
def test_jobs_that_fail_are_not_waited_for(queue, tmp_path):
    with pytest.raises(InputError, match="Every job ended"):
        run(cluster=queue(settings='python = "/no/python"', on_submit=start_job(tmp_path)))


@posix
def test_the_queues_refusal_is_shown(queue):
    with pytest.raises(InputError, match=r"refused a job: invalid partition$"):
        run(cluster=queue(on_submit="echo invalid partition >&2; exit 1"))


@posix
def test_nodes_listen_where_the_user_asks(queue, tmp_path):
    loopback = socket.if_indextoname(1)
    settings = f'interface = "{loopback}"\nnode_interface = "ib0"\nwait_minutes = 0.001'
    with pytest.raises(InputError, match="no workers for"):
        run(cluster=queue(settings=settings))
    script = (tmp_path / "job.sh").read_text()
    assert "--interface ib0 " in script
    assert "--host" not in script


@posix
def test_what_this_machine_lacks(queue, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not a valid network interface"):
        run(cluster=queue(settings='interface = "nonesuch"'))
    path = queue()
    path.write_text(f'system = "slurm"\nfolder = "{tmp_path}/my jobs"')
    with pytest.raises(InputError, match="without spaces"):
        run(cluster=path)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    with pytest.raises(InputError, match="no `sbatch` command"):
        run(cluster=path)
    assert not (tmp_path / "job.sh").exists()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"system": "lsf"}, "system"),
        ({"job": 4}, "no setting 'job'"),
        ({"jobs": 0}, "jobs"),
        ({"node_interface": "ib0"}, "needs interface"),
        ({"memory_per_core": "4"}, "such as"),
        ({"walltime": "2:00"}, "HOURS"),
        ({"queue": "a\nb"}, "queue"),
        ({"system": "sge", "cores": 4}, "-pe smp 4"),
    ],
)
def test_bad_settings(values, message):
    with pytest.raises(InputError, match=message):
        JobSettings.checked({"system": "slurm"} | values)
