import subprocess
import sys
from contextlib import suppress

import psutil

SCRIPT = """
import os, time
from fit.parallel.executor import Workers

def work(seconds, threads):
    print(os.getpid(), flush=True)
    time.sleep(seconds)

list(Workers(2).run(work, [0, 60]))
"""


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_busy_and_idle_workers_end_when_their_parent_is_killed():
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        started = {int(parent.stdout.readline()) for _ in range(2)}
        children = psutil.Process(parent.pid).children(recursive=True)
        assert started <= {child.pid for child in children}
        parent.kill()
    for _ in range(100):
        if not (left := list(filter(is_running, children))):
            break
        psutil.wait_procs(left, timeout=0.1)
    for child in left:
        child.kill()
    assert not left
