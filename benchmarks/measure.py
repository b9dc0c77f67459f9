"""The time and peak memory of a command, or of a job in this process."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from timeit import timeit

ROOT = Path(__file__).parent.parent
SECONDS_PER_TIMING = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


def run_python(*arguments: object, folder: Path, **environment: str) -> Cost:
    """Linux only, where ru_maxrss is in KiB. It starts from the size of this process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9)


def checkout(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "-q", commit], check=True)
    return folder


def seconds_in_turns(*jobs: Callable[[], object]) -> list[float]:
    """The median processor time of each, over at least two rounds after one to warm up."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or sum(map(sum, rounds[1:])) < SECONDS_PER_TIMING * len(jobs):
        rounds.append([timeit(job, timer=time.process_time, number=1) for job in jobs])
    return [*map(median, zip(*rounds[1:], strict=True))]


def peak_mb() -> float:
    """Of this process so far. Linux only."""
    (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(peak_kib) * 1024 / 1e6
