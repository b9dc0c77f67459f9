"""The time of `orthosolver simulate`: `python -m benchmarks.simulators [NAME ...]`.

It includes the start and, from an empty cache, compilation. The peer is the same scheme as one
would first write it: a trajectory at a time, and not fused.
"""

import sys
import tempfile
import time
from collections import deque
from itertools import islice
from pathlib import Path

import torch

from benchmarks.measure import run_python
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS

FRAMES = 20
TRAJECTORIES = {"advection": 1000, "burgers": 1000, "reaction1d": 1000, "ns1d": 500}
OTHERWISE = 100
PEER_SECONDS = 10


@torch.inference_mode()
def plain_seconds_a_trajectory(name: str) -> float:
    equation, began, count = EQUATIONS[name], time.perf_counter(), 0
    with torch.compiler.set_stance("force_eager"):
        while (seconds := time.perf_counter() - began) < PEER_SECONDS:
            start = torch.from_numpy(equation.random_start(0, count)[None]).to(equation.dtype)
            deque(islice(equation.evolve(start), FRAMES - 1), maxlen=0)
            count += 1
    return seconds / count


def main(*names: str) -> None:
    for name in names or PUBLISHED:
        count = TRAJECTORIES.get(name, OTHERWISE)
        flags = ("--trajectories", count, "--frames", FRAMES, "--device", "cpu", "--out", "out.h5")
        with tempfile.TemporaryDirectory() as folder:
            command = ("-m", "orthosolver", "simulate", name, *flags)
            cost = run_python(*command, folder=Path(folder), TORCHINDUCTOR_CACHE_DIR=folder)
        ratio = cost.seconds / (count * plain_seconds_a_trajectory(name))
        print(
            f"{name}: {count} trajectories in {cost.seconds:.0f} s and {cost.peak_gb:.2f} GB; "
            f"{ratio:.2f} of the plain form's time",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
