"""What `--out` may replace: an earlier output of the same command, and never an input."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py

from orthosolver.data.io.formats import files_linked_by
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import require_output


class Kind(NamedTuple):
    name: str
    matches: Callable[[Path], bool]


def _says(attribute: str, start: str) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with h5py.File(path, "r") as file:
            return str(file.attrs.get(attribute)).startswith(start)

    return matches


def _holds(start: bytes, mark: bytes, *, at: int = 0) -> Callable[[Path], bool]:
    """By its bytes, since loading a .pt2 file can run code."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            return whole[at : at + len(start)] == start and whole.find(mark) >= 0

    return matches


_EXPORTS = (_holds(b"PK", b"orthosolver."), _holds(b"\x08", b"orthosolver."))

MODEL = Kind("model", _holds(b'{"__metadata__":{"orthosolver"', b'\\"architecture\\"', at=8))
PREDICTION = Kind("prediction", _says("source", "predicted by OrthoSolver"))
SERIES = Kind("prediction", _holds(b"<?xml", b"<!--predicted by OrthoSolver-->"))
PAGE = Kind("report", _holds(b"<!doctype html>", b"orthosolver report"))
EXPORT = Kind("exported model", lambda path: any(matches(path) for matches in _EXPORTS))
SIMULATION = Kind("simulation", _says("origin", "simulated by a classical numerical solver"))


def require_free(out: Path, kind: Kind, inputs: Sequence[Path], *, force: bool) -> None:
    """`inputs` are files, Zarr stores and OpenFOAM cases."""
    require_output(out, inputs)
    for store in filter(Path.is_dir, inputs):
        if out.parent.resolve().is_relative_to(store.resolve()):
            raise OrthoSolverError(f"{out}: is inside the input {store}; name another output")
    if not out.exists():
        return
    for each in inputs:
        if _is_among(out, _linked_by(each)):
            raise OrthoSolverError(f"{out}: holds data of the input {each}; name another output")
    if not (force or _is_spare(out, kind)):
        raise OrthoSolverError(
            f"{out}: exists, and is no {kind.name} of OrthoSolver's; name another output, or "
            "replace it with --force"
        )


def require_free_series(folder: Path, inputs: Sequence[Path], *, force: bool) -> None:
    """The `folder` for a series' frames is replaced whole, so it may hold nothing else."""
    if not folder.exists():
        return
    for each in inputs:
        if any(_is_among(own, [folder]) for own in (each, *_linked_by(each))):
            raise OrthoSolverError(f"{folder}: holds data of the input {each}; name another output")
    is_ours = folder.is_dir() and all(each.match("run*_frame*.vtu") for each in folder.iterdir())
    if not (is_ours or (force and folder.is_dir())):
        raise OrthoSolverError(
            f"{folder}: exists, and has more than the frames of a prediction; name another output"
            + ", or replace it with --force" * folder.is_dir()
        )


def _linked_by(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from filter(Path.is_symlink, path.rglob("*"))
    elif path.is_file():
        yield from files_linked_by(path)


def _is_among(out: Path, targets: Iterable[Path]) -> bool:
    """A target may be a folder."""
    return any(
        out.resolve().is_relative_to(each.resolve()) or (each.exists() and out.samefile(each))
        for each in targets
    )


def _is_spare(out: Path, kind: Kind) -> bool:
    """An empty file, as mktemp makes, has nothing to lose."""
    with suppress(OSError):
        return out.is_file() and (not out.stat().st_size or kind.matches(out))
    return False
