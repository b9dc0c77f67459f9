"""Write prepared data. prepared.py describes and reads it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np

from orthosolver.data.prepared import CHECKSUMS, DESCRIPTION, FORMAT_VERSION, TEST_DATES
from orthosolver.description.dataset import Description
from orthosolver.description.maps import Maps
from orthosolver.support.files import crc32, write_record


def array_shapes(
    data: Description, split: str, lengths: Sequence[int]
) -> dict[str, tuple[int, ...]]:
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
    data: Description,
    maps: Maps,
    train_lengths: Sequence[int],
    test_dates: Sequence[Sequence[str]],
) -> None:
    write_record(folder / DESCRIPTION, FORMAT_VERSION, asdict(data))
    lengths = {"train_lengths": np.array(train_lengths, "<i8")} if data.whole_frames else {}
    for name, values in (maps.present() | lengths).items():
        np.save(folder / f"{name}.npy", values)
    if test_dates and all(test_dates):
        np.save(folder / TEST_DATES, np.array(test_dates, np.bytes_))
    checksums = {path.name: crc32(path) for path in sorted(folder.iterdir())}
    write_record(folder / CHECKSUMS, FORMAT_VERSION, checksums)
