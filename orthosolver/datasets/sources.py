"""Where a dataset's file comes from: a simulator, PDEBench or the user's disk.

A request has all that decides the file, and no more, since DVC obtains it again when that changes.
"""

from dataclasses import dataclass, replace

from orthosolver.config.params import profiles_of, size_in
from orthosolver.config.schema import Device, LocalFile, Params, Split, for_dataset
from orthosolver.data.windows import Window
from orthosolver.datasets.benchmarks import BENCHMARKS


@dataclass(frozen=True)
class Simulated:
    trajectories: int
    frames: int
    seed: int
    device: Device


@dataclass(frozen=True)
class Part:
    """The trajectories and frames of a file that a run uses."""

    trajectories: int
    split: Split
    window: Window


@dataclass(frozen=True)
class Published:
    mirror: str | None
    folder: str | None
    part: Part | None  # None for the whole file


def request_for(params: Params, name: str) -> LocalFile | Simulated | Published:
    data = params.data
    if name in data.local:
        return data.local[name]
    benchmark = BENCHMARKS[name]
    count = for_dataset(size_in(profiles_of(params), name).trajectories, name, benchmark.dimensions)
    window = Window.of(data, name, benchmark.dimensions)
    if data.source == "simulate":
        frames = benchmark.frames if window.frames_out == "rest" else window.frames_needed
        return Simulated(count, frames, data.seed, params.device)
    # With a test file, the test split's trajectories are trained on too.
    split = replace(data.split, test=0) if name in data.test_files else data.split
    part = Part(count, split, window) if data.download.mode == "ranges" else None
    return Published(data.download.mirror, data.download.folder, part)
