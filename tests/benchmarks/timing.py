"""Running parflat as users do, and timing it."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import parflat

BIN = Path(sys.executable).parent
# A child starts with its parent's peak memory, so its parent has to be small.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(task, *arguments):
    """The result, and the CPU seconds of this process and its children."""

    def now():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = now()
    return task(*arguments), now() - start


def run_afresh(job, overrides=None):
    """With an output file, since users have one."""
    path = Path(f"run-{os.getpid()}.h5")
    path.unlink(missing_ok=True)
    return parflat.run(job, {"output": str(path), **(overrides or {})})


def command(*words, ranks=0, env=None):
    """The wall time of a whole command, and the peak memory of its largest process, in MB."""
    launcher = [BIN / "mpirun", "-n", str(ranks)] * (ranks > 0)
    line = [str(word) for word in (*launcher, BIN / "parflat", *words)]
    watched = [sys.executable, "-c", WATCHER, *line]
    done = subprocess.run(watched, env=os.environ | (env or {}), capture_output=True, check=True)
    seconds, memory = map(float, done.stdout.split())
    return seconds, memory / 1024


def launch(job, settings, ranks=0, env=None):
    """The result of a job file, the wall time of the whole command, and its memory."""
    Path("launched.h5").unlink(missing_ok=True)
    keys = [f"--set={key}={value}" for key, value in settings.items()]
    used = command("run", job, "--set=output=launched.h5", *keys, ranks=ranks, env=env)
    return parflat.load("launched.h5"), *used
