"""The project's root, a checkout of another commit, and the time that jobs take."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from timeit import timeit

ROOT = Path(__file__).parent.parent
SECONDS_PER_TIMING = 3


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
