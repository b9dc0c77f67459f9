"""Time and memory on a file as large as PDEBench's Burgers: `python -m benchmarks.full_size`.

The values are synthetic. It needs 17 GB in the temporary folder, and 9 GB of memory for the peer,
which loads the file whole and normalizes it in place.
"""

import json
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np

from benchmarks.measure import ROOT, Cost, run_python
from orthosolver.config.params import read_yaml

TRAJECTORIES = (1000, 10_000)
FRAMES, POINTS = 201, 1024
LOAD_WHOLE = """
import h5py, numpy
values = h5py.File("large.h5")["tensor"][:]
values -= values.mean()
values /= numpy.mean([trajectory.std() for trajectory in values])
numpy.save("data/prepared/whole.npy", values)
"""


def write_file(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * (np.arange(POINTS) - np.arange(FRAMES)[:, None]) / POINTS)
    with h5py.File(path, "w") as file:
        tensor = file.create_dataset("tensor", (count, FRAMES, POINTS), np.float32)
        for index in range(count):
            tensor[index] = (rng.random() + rng.random() * wave).astype(np.float32)


def write_params(folder: Path, frames_out: int | str) -> None:
    """The quick profile, on every trajectory and point of the file."""
    params = read_yaml((ROOT / "params.yaml").read_bytes(), "params.yaml")
    params |= {"profile": "quick", "datasets": ["large"], "device": "cpu"}
    params["data"] |= {"local": {"large": {"path": "large.h5"}}, "frames_out": frames_out}
    params["data"] |= {"split": {"validation": 0.002, "test": 0.2}, "space_stride": 1}
    params |= {
        "size": {"trajectories": max(TRAJECTORIES)},
        "train": {"steps": 300, "validations": 1},
    }
    (folder / "params.yaml").write_text(json.dumps(params), encoding="utf-8")


def measure(folder: Path, count: int) -> dict[str, Cost]:
    def stage(name: str, *flags: object) -> Cost:
        return run_python("-m", f"stages.{name}", "--dataset", "large", *flags, folder=folder)

    write_file(folder / "large.h5", count)
    costs = {}
    for frames_out in (10, "rest"):
        write_params(folder, frames_out)
        stage("download")
        costs[f"preprocess, frames_out {frames_out}"] = stage("preprocess")
    costs["train, 300 steps, frames_out rest"] = stage("train", "--seed", 0)
    shutil.rmtree(folder / "data/prepared/large")
    return costs | {"peer: load whole": run_python("-c", LOAD_WHOLE, folder=folder)}


def main() -> None:
    results = []
    for count in TRAJECTORIES:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), count))
    small, large = results
    peer = large["peer: load whole"]
    for name, cost in large.items():
        print(
            f"{name}: {small[name].seconds:.1f} s, then {cost.seconds:.1f} s "
            f"({cost.seconds / small[name].seconds:.1f} times); {small[name].peak_gb:.2f} GB, then "
            f"{cost.peak_gb:.2f} GB ({cost.peak_gb / peer.peak_gb:.3f} of the peer's)"
        )


if __name__ == "__main__":
    main()
