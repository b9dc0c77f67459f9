"""Prepared data on disk: its metadata, its maps, and normalized arrays for each split.

Beside SPLIT.npy, a folder has these where the data calls for them:

- SPLIT_inputs.npy, SPLIT_forcing.npy, SPLIT_dates.npy and SPLIT_recorded.npy, as `StoredSplit`
  describes them.
- train_lengths.npy, with the frames of each training run, if runs are stored end to end.
- test_date_texts.npy, with the date of each frame of each test window, for the report.
- mask.npy, weights.npy, climatology.npy, trained.npy, label_N.npy, mesh_NAME.npy and
  restorer_NAME.npy, as `Maps` describes them.
- description.json, with a `Metadata`, and checksums.json, with the CRC-32 of each other file.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from itertools import count, takewhile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from orthosolver.config.parsing import parse
from orthosolver.data.metadata.dataset import LABEL, MESH, RESTORER, Maps, Metadata
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.restorer import Restorer
from orthosolver.utils import migrations
from orthosolver.utils.errors import OrthoSolverError, SettingError
from orthosolver.utils.files import crc32, parse_record, read_record, write_record

FORMAT_VERSION = 8
METADATA_FILE = "description.json"
CHECKSUMS = "checksums.json"
TEST_DATES = "test_date_texts.npy"
BESIDE = (
    "inputs",
    "forcing",
    "dates",
    "recorded",
)  # the arrays that a split may have beside its frames


@dataclass(frozen=True, eq=False)
class StoredSplit:
    """Normalized (window, time, *space, channel) on disk. Index it as an array, for a copy."""

    path: Path
    dtype: np.dtype[np.float32]
    offset: int
    stored_shape: tuple[int, ...]
    inputs: "StoredSplit | None" = None  # (window, *space, input), in physical units
    forcing: "StoredSplit | None" = None  # (window, time, *space, forcing), in physical units
    dates: "StoredSplit | None" = None  # (window, time, 2): the shares of the year and of the day
    recorded: "StoredSplit | None" = (
        None  # with the gaps and the noise, if these frames are without
    )
    is_recorded: bool = False
    # Where whole runs are stored end to end: their lengths, and the rows that each window takes.
    lengths: Int[np.ndarray, " run"] | None = None
    rows: Int[np.ndarray, "window *time"] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (
            self.stored_shape if self.rows is None else (*self.rows.shape, *self.stored_shape[1:])
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: Any) -> Float[np.ndarray, "..."]:
        # Mapped anew each time, since every page that a lasting map touched would stay resident.
        mapped = np.memmap(self.path, self.dtype, "r", self.offset, self.stored_shape)
        return np.array(mapped[where if self.rows is None else self.rows[where]])

    def as_recorded(self) -> "StoredSplit":
        """What a model is scored on."""
        if (own := self.recorded) is None:
            return self
        return replace(self, path=own.path, offset=own.offset, recorded=None, is_recorded=True)

    def end_to_end(self) -> "StoredSplit":
        """Every frame along one axis, with `lengths` to tell the runs apart, and inputs by run."""
        runs, frames, *rest = self.stored_shape
        is_flat = self.rows is not None
        return replace(
            self,
            stored_shape=self.stored_shape if is_flat else (runs * frames, *rest),
            inputs=self.inputs and replace(self.inputs, rows=None),
            forcing=self.forcing and self.forcing.end_to_end(),
            dates=self.dates and self.dates.end_to_end(),
            recorded=self.recorded and self.recorded.end_to_end(),
            lengths=self.lengths if is_flat else np.full(runs, frames),
            rows=None,
        )


def window_starts(length: int, frames_in: int, frames_out: int) -> Sequence[int]:
    """Windows that together predict every frame of a run. The last is flush with its end."""
    last = length - frames_in - frames_out
    return [*range(0, last, frames_out), last] if last >= 0 else []


def read_metadata(folder: Path) -> Metadata:
    path = folder / METADATA_FILE
    try:
        stored = parse_record(path.read_bytes(), FORMAT_VERSION, path)
        metadata = parse(Metadata, migrations.prepared_metadata(*stored))
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    if missing := {"train", "validation"} - set(metadata.trajectories):
        raise OrthoSolverError(f"{path}: damaged (trajectories.{min(missing)}: missing)")
    _require_whole(path)
    return metadata


def read_maps(folder: Path) -> Maps:
    return _read_maps(folder.absolute(), checksums_of(folder))


@functools.lru_cache(maxsize=1)
def _read_maps(folder: Path, contents: object) -> Maps:
    """Once for the same `contents`, since a mesh keeps what it has worked out."""
    labels = takewhile(_has, (folder / f"{LABEL}{number}.npy" for number in count()))
    names = [each.name for each in fields(Maps)] + [MESH + each.name for each in fields(Mesh)]
    names += [RESTORER + each.name for each in fields(Restorer)]
    paths = (*(folder / f"{name}.npy" for name in names), *labels)
    return Maps.of({path.stem: np.array(_mapped(path)) for path in paths if _has(path)})


def read_test_dates(folder: Path, window: int) -> list[str]:
    """Of each frame of a test window. It is empty if they were not stored."""
    path = folder / TEST_DATES
    return [each.decode() for each in _mapped(path)[window]] if _has(path) else []


def read_split(folder: Path, split: str) -> StoredSplit:
    def stored(name: str) -> StoredSplit:
        mapped = _mapped(path := folder / f"{name}.npy")
        return StoredSplit(path, mapped.dtype, mapped.offset, mapped.shape)

    frames = stored(split)
    beside: dict[str, Any] = {
        name: stored(f"{split}_{name}") for name in BESIDE if _has(folder / f"{split}_{name}.npy")
    }
    if not _has(path := folder / f"{split}_lengths.npy"):
        windows = replace(frames, **beside)
        return windows.as_recorded() if split == "test" else windows
    data, lengths = read_metadata(folder), np.array(_mapped(path))
    starts = [window_starts(n, data.frames_in, data.frames_out) for n in lengths.tolist()]
    runs = np.repeat(np.arange(len(lengths)), list(map(len, starts)))
    first = (lengths.cumsum() - lengths)[runs] + [start for own in starts for start in own]
    rows = first[:, None] + np.arange(data.frames_in + data.frames_out)
    beside = {
        name: replace(each, rows=runs if name == "inputs" else rows)
        for name, each in beside.items()
    }
    return replace(frames, lengths=lengths, rows=rows, **beside)


def checksums_of(folder: Path) -> tuple[str, ...]:
    """Of the arrays that training reads."""
    paths = (path for path in sorted(folder.glob("*.npy")) if not path.name.startswith("test"))
    return tuple(f"{path.name} {_checksum_of(path)}" for path in paths)


def _mapped(path: Path) -> np.memmap[Any, Any]:
    try:
        mapped: np.memmap[Any, Any] = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    _require_whole(path)
    return mapped


def _has(path: Path) -> bool:
    """A file that was written and is gone counts, so that reading it fails."""
    return path.exists() or path.name in _checksums(path.parent)


def _checksums(folder: Path) -> dict[str, str]:
    """The earliest formats have none."""
    return read_record(folder / CHECKSUMS, FORMAT_VERSION) if (folder / CHECKSUMS).exists() else {}


def _require_whole(path: Path) -> None:
    expected = _checksums(path.parent).get(path.name)
    if expected and expected != _checksum_of(path):
        raise OrthoSolverError(
            f"{path}: damaged, its contents do not match its checksum; make it again with "
            "`dvc repro --force --single-item preprocess`"
        )


def _checksum_of(path: Path) -> str:
    status = path.stat()
    return _checksum(path.resolve(), status.st_ino, status.st_ctime_ns)


@functools.lru_cache(maxsize=64)
def _checksum(path: Path, *state: int) -> str:
    """Once for each `state` of the file, since a stage opens a split for every model."""
    return crc32(path)


def array_shapes(data: Metadata, split: str, lengths: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """By the suffix of each file's name. Whole training runs are stored end to end."""
    is_flat = split == "train" and data.whole_frames
    frames = (sum(lengths),) if is_flat else (len(lengths), lengths[0])
    shapes = {
        "": (*frames, *data.grid, len(data.channels)),
        "_inputs": (len(lengths), *data.grid, len(data.constant_inputs)),
        "_forcing": (*frames, *data.grid, len(data.forcings)),
        "_dates": (*frames, 2 * data.is_dated),
    }
    return {suffix: shape for suffix, shape in shapes.items() if math.prod(shape)}


def write_split(
    folder: Path,
    split: str,
    shapes: Mapping[str, tuple[int, ...]],
    blocks: Iterable[Mapping[str, np.ndarray]],
) -> None:
    """Each of `blocks` has the next rows of some of the arrays, by their suffixes."""
    with ExitStack() as stack:
        files = {s: stack.enter_context((folder / f"{split}{s}.npy").open("wb")) for s in shapes}
        for suffix, shape in shapes.items():
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(files[suffix], header)
        for block in blocks:
            for suffix in block.keys() & files.keys():
                files[suffix].write(block[suffix].astype("<f4", order="C").data)


def finish(
    folder: Path,
    data: Metadata,
    maps: Maps,
    train_lengths: Sequence[int],
    test_dates: Sequence[Sequence[str]],
) -> None:
    write_record(folder / METADATA_FILE, FORMAT_VERSION, asdict(data))
    lengths = {"train_lengths": np.array(train_lengths, "<i8")} if data.whole_frames else {}
    for name, values in (maps.present() | lengths).items():
        np.save(folder / f"{name}.npy", values)
    if test_dates and all(test_dates):
        np.save(folder / TEST_DATES, np.array(test_dates, np.bytes_))
    write_checksums(folder)


def write_checksums(folder: Path) -> None:
    checksums = {
        each.name: crc32(each) for each in sorted(folder.iterdir()) if each.name != CHECKSUMS
    }
    write_record(folder / CHECKSUMS, FORMAT_VERSION, checksums)
