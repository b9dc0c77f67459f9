"""The bytes that `data.download.mode: ranges` moves: `python -m benchmarks.ranges`.

A local server holds synthetic files with the shape, chunks and compression of three published
ones, the largest 13 GB. The peer is a whole download, which moves the file's size.
"""

import tempfile
from pathlib import Path

import h5py
import numpy as np

from orthosolver.config.schema import Split
from orthosolver.data.windows import Window
from orthosolver.datasets.published import extract
from orthosolver.datasets.remote import Remote
from orthosolver.datasets.sources import Part
from tests.server import serve

# The published shape, and the trajectories that the quick profile takes.
FILES = {
    "burgers": ((10_000, 201, 1024), 1000),
    "diffusion_sorption": ((10_000, 101, 1024, 1), 100),
    "reaction2d": ((1000, 101, 128, 128, 2), 100),
}


def write_file(path: Path, name: str, shape: tuple[int, ...]) -> None:
    trajectory = np.random.default_rng(0).random(shape[1:], np.float32)
    with h5py.File(path, "w") as file:
        if name == "burgers":
            file.create_dataset("tensor", shape, np.float32)[-1] = trajectory  # the rest is a hole
            return
        file.create_dataset("0000/data", data=trajectory, compression="lzf")
        for index in range(1, shape[0]):
            file.copy("0000", f"{index:04}")


def main() -> None:
    for name, (shape, trajectories) in FILES.items():
        part = Part(trajectories, Split(0.1, 0.2), Window(0, 1, 10, 10))
        with tempfile.TemporaryDirectory() as folder:
            write_file(Path(folder, "whole.h5"), name, shape)
            with serve(Path(folder, "whole.h5")) as server, Remote(server.url) as remote:
                extract(remote, Path(folder, "part.h5"), part)
        needed = 4 * trajectories * 20 * np.prod(shape[2:])
        print(
            f"{name}: moved {remote.bytes_moved / 1e6:.0f} MB of {remote.size / 1e6:.0f} MB "
            f"({remote.bytes_moved / remote.size:.2%}) in {remote.requests_made:,} requests, "
            f"for {needed / 1e6:.0f} MB of values",
            flush=True,
        )


if __name__ == "__main__":
    main()
