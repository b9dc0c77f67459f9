"""Find one of PDEBench's published files on disk, or fetch as much of it as a run needs."""

import hashlib
import json
import math
import sys
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from orthosolver.config.schema import Reading
from orthosolver.data.io import Trajectories, read_stream
from orthosolver.data.io.writers import new_hdf5, write_coordinates, writer
from orthosolver.data.metadata.clock import usual_clock
from orthosolver.data.windows import split_trajectories
from orthosolver.datasets.benchmarks import PublishedFile
from orthosolver.datasets.remote import RangeFile, Remote
from orthosolver.datasets.sources import Part, Published
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import md5, require_space
from orthosolver.utils.paths import DOWNLOADS, locate
from orthosolver.utils.progress import progress


def fetch(file: PublishedFile, request: Published) -> tuple[Path, str]:
    """The file to read, and where it came from in words. A whole file on disk is always used."""
    origin = f"PDEBench's published {file.name}"
    locate(DOWNLOADS).mkdir(parents=True, exist_ok=True)
    with _lock(file), Remote(file.url(request.mirror)) as remote:
        path = _find(file, request.folder)
        if path is None and request.part:
            path = DOWNLOADS / _name_of_part(file, request, request.part)
            if not locate(path).exists():
                extract(remote, locate(path), request.part)
                _report(file, remote)
            return path, f"part of {origin}, read by range requests with no MD5 check"
        if path is None:
            path = DOWNLOADS / file.name
            download(remote, locate(path), file.md5)
            _report(file, remote)
    return path, f"{origin}, MD5 {file.md5}"


def _lock(file: PublishedFile) -> FileLock:
    """Two runs must not append to one partial file. A kill frees the lock."""
    lock = FileLock(locate(DOWNLOADS) / f".{file.name}.lock")
    try:
        with lock.acquire(blocking=False):
            pass
    except Timeout:
        print(f"{file.name}: waiting for another run that is fetching it", file=sys.stderr)
    return lock


def _find(file: PublishedFile, folder: str | None) -> Path | None:
    # PDEBench's own script saves into subfolders, such as 1D/Burgers/Train.
    theirs = Path(folder).expanduser().rglob(file.name) if folder else []
    places = chain(theirs, [DOWNLOADS / file.name])
    path = next((place for place in places if locate(place).is_file()), None)
    if path and (found := md5(locate(path))) != file.md5:
        raise OrthoSolverError(
            f"{path}: has MD5 {found}, not the published {file.md5}, so it is cut short, "
            "corrupt or another version; delete or move it, or name it in data.local to use it"
        )
    return path


def _name_of_part(file: PublishedFile, request: Published, part: Part) -> str:
    # With the mirror, since nothing has checked that it holds the same file.
    settings = json.dumps([request.mirror, asdict(part)])
    key = hashlib.sha256(settings.encode()).hexdigest()[:12]
    return f"{Path(file.name).stem}.ranges-{key}.h5"


def _report(file: PublishedFile, remote: Remote) -> None:
    print(
        f"{file.name}: moved {remote.bytes_moved:,} bytes, "
        f"{remote.bytes_moved / remote.size:.2%} of the file's {remote.size:,}, "
        f"in {remote.requests_made:,} requests",
        file=sys.stderr,
    )


def download(remote: Remote, path: Path, expected_md5: str) -> None:
    """Goes on from the `.part` file that a failed or killed run left."""
    partial = path.with_name(f"{path.name}.part")
    done = partial.stat().st_size if partial.exists() else 0
    if done > remote.size:  # more likely a sign-in page than a fault of the partial file
        raise OrthoSolverError(
            f"{remote.url}: offers {remote.size:,} bytes, but {partial} already has {done:,}; "
            "check the address, or delete that file"
        )
    require_space(partial, remote.size - done)
    with partial.open("ab") as file, progress(path.name, remote.size, "B", done) as bar:
        for chunk in remote.read(done, remote.size):
            bar.update(file.write(chunk))
    if (found := md5(partial)) != expected_md5:
        partial.unlink()
        raise OrthoSolverError(
            f"{remote.url}: {path.name} arrived with MD5 {found}, not the published "
            f"{expected_md5}, and was thrown away; run again to download it anew"
        )
    partial.replace(path)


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
