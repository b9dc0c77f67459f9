"""Join a folder's files into one set of trajectories, with one file open at a time."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from orthosolver.config.schema import Reading
from orthosolver.data.readers.recognize import SUFFIXES, open_file
from orthosolver.data.readers.trajectories import MOST_TRAJECTORIES, Selection, Trajectories
from orthosolver.support.errors import OrthoSolverError


def files_at(path: Path, glob: str | None) -> list[Path]:
    """The file itself, or a folder's in natural order: run2 comes before run10."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise OrthoSolverError(f"{path}: no such file or folder")
    found = [
        file
        for file in path.glob(glob or "*")
        if file.is_file() and (glob or file.suffix.lower() in SUFFIXES)
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not found:
        wanted = f"matches {glob}" if glob else f"ends in {', '.join(SUFFIXES)}"
        raise OrthoSolverError(f"{path}: no file in this folder {wanted}")
    return sorted(found, key=_natural)


def split_glob(path: Path) -> tuple[Path, str | None]:
    """runs/*.npy as the folder and the pattern. A path that exists is never a pattern."""
    wild = [i for i, part in enumerate(path.parts) if re.search(r"[*?[]", part)]
    wild = [i for i in wild if not Path(*path.parts[: i + 1]).exists()]
    if not wild:
        return path, None
    return Path(*path.parts[: wild[0]]), "/".join(path.parts[wild[0] :])


@contextmanager
def open_trajectories(path: Path, reading: Reading | None = None) -> Iterator[Trajectories]:
    reading = reading or Reading()
    files = files_at(path, reading.glob)
    with ExitStack() as stack:
        if len(files) == 1:
            yield stack.enter_context(open_file(files[0], reading))
        else:
            yield _Folder(files, reading, stack).joined(path)


def require_alike(one: Trajectories, place: object, other: Trajectories, its_place: object) -> None:
    for key in ("axes", "grid", "channels", "parameters", "static", "periodic"):
        own, expected = getattr(one, key), getattr(other, key)
        if own != expected and None not in (own, expected):
            raise OrthoSolverError(f"{place}: has the {key} {own}, but {its_place} has {expected}")


class _Folder:
    def __init__(self, files: list[Path], reading: Reading, stack: ExitStack) -> None:
        self._files, self._reading, self._stack = files, reading, stack
        self._current: tuple[int, Trajectories] | None = None

    def joined(self, path: Path) -> Trajectories:
        """Files of different lengths are cut to the shortest."""
        first, counts, frames = self._open(0), [], []
        for number, file in enumerate(self._files):
            each = self._open(number)
            require_alike(each, file, first, self._files[0])
            counts.append(each.count)
            frames.append(each.frames)
        starts = [0, *accumulate(counts)]
        if starts[-1] > MOST_TRAJECTORIES:
            raise OrthoSolverError(
                f"{path}: {starts[-1]:,} trajectories are past the limit of "
                f"{MOST_TRAJECTORIES:,}; take fewer files with `glob`"
            )
        common = range(min(frames))

        def find(index: int) -> tuple[Trajectories, int]:
            number = bisect_right(starts, index) - 1
            return self._open(number), index - starts[number]

        def read(index: int, selection: Selection) -> np.ndarray:
            (file, own), used = find(index), common[selection[0]]
            return file.read(own, (slice(used.start, used.stop, used.step), *selection[1:]))

        def read_inputs(index: int, selection: Selection) -> np.ndarray:
            file, own = find(index)
            return file.read_inputs(own, selection)

        def name_of(index: int) -> str:
            file, own = find(index)
            return file.name_of(own)

        return replace(
            first,
            counts=tuple(counts),
            frames=len(common),
            read=read,
            read_inputs=read_inputs,
            name_of=name_of,
        )

    def _open(self, number: int) -> Trajectories:
        if self._current is None or self._current[0] != number:
            self._current = None
            self._stack.close()
            opened = self._stack.enter_context(open_file(self._files[number], self._reading))
            self._current = (number, opened)
        return self._current[1]


def _natural(file: Path) -> tuple[list[str | int], Path]:
    parts = re.split(r"(\d+)", file.as_posix())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], file
