"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

PLSA = [sys.executable, "-m", "plsa_cli"]
RESULTS = Path("results/benchmarks")


def seconds(work, times=1):
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return taken


def whole_process(*command):
    """Run a command to its end. Returns its seconds and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
