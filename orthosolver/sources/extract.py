"""Copy the trajectories and frames that a run uses out of a remote HDF5 file."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from orthosolver.config.schema import Reading
from orthosolver.data.readers import Trajectories, read_stream
from orthosolver.data.split import split_trajectories
from orthosolver.data.writers import new_hdf5, write_coordinates, writer
from orthosolver.description.clock import usual_clock
from orthosolver.sources.range_file import RangeFile
from orthosolver.sources.remote import Remote
from orthosolver.sources.request import Part
from orthosolver.support.files import require_space
from orthosolver.support.progress import progress


def extract(remote: Remote, path: Path, part: Part) -> None:
    """The copy has the remote file's layout and shape, with NaN for all that was left out. So it
    splits as that file does, and a message names a trajectory by its published number."""
    # A kill can ruin an open HDF5 file, so trajectories gather in a plain one first.
    partial = path.with_name(f"{path.name}.part")
    with RangeFile(remote) as stream, read_stream(stream, remote.url, Reading()) as source:
        parts = split_trajectories(source.count, vars(part.split), part.trajectories, remote.url)
        indices = [index for split in parts.values() for index in split]
        used = part.window.frames(source.frames, remote.url)
        frames = range(used[0], used[-1] + 1)  # one request, where a stride would take many
        shape = (len(frames), *source.grid, len(source.channels))
        size = 4 * math.prod(shape)
        done = partial.stat().st_size // size if partial.exists() else 0
        require_space(partial, (2 * len(indices) - done) * size)
        with partial.open("ab") as file, progress(path.name, len(indices), done=done) as bar:
            file.truncate(done * size)
            for index in indices[done:]:
                trajectory = source.read(index, (slice(frames.start, frames.stop),))
                file.write(trajectory.astype(np.float32).tobytes())
                bar.update()
    with partial.open("rb") as file:
        _assemble(file, path, source, indices, frames)
    partial.unlink()


def _assemble(
    gathered: BinaryIO, path: Path, source: Trajectories, indices: list[int], frames: range
) -> None:
    block = (1, len(frames), *source.grid, len(source.channels))
    shape = (source.count, source.frames, *source.grid)
    with new_hdf5(path) as file:
        write = writer(file, source.layout, source.channels, shape, sparse=True)
        for index in indices:
            values = np.frombuffer(gathered.read(4 * math.prod(block)), np.float32)
            write(index, frames.start, values.reshape(block))
        axes = [each.values for each in source.coordinates if each.values is not None]
        if len(axes) == len(source.grid) and (clock := usual_clock(source.times_of(0))):
            write_coordinates(file, source.layout, axes, source.frames, clock.step)
