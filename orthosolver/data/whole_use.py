"""The settings that use every frame and point of a file."""

from dataclasses import replace

import numpy as np

from orthosolver.config.schema import Data, LocalFile, Size
from orthosolver.data.describing import cycles_of
from orthosolver.data.lengths import seems_padded, without_padding
from orthosolver.data.pieces import FEWEST_RUNS, rule_for, split_pieces
from orthosolver.data.readers import Piece, Trajectories
from orthosolver.data.readers.forecasts import require_truth
from orthosolver.data.time_matching import common_clock
from orthosolver.data.window import Window
from orthosolver.support.errors import OrthoSolverError


def whole_use(
    file: Trajectories, entry: LocalFile, name: str, data: Data, size: Size, kept: str | None = None
) -> tuple[LocalFile, Data, dict[str, list[Piece]]]:
    """The entry, the `data`, and the splits that they give.

    Windows are shortened until the held-out part of a run, or most runs, hold one. `kept` is
    frames_in or frames_out, if that one is to stay as it is.
    """
    require_truth(file)
    file = without_padding(file) if seems_padded(file) else file
    entry, window = replace(entry, windows="all"), Window.of(data, name, len(file.grid))
    length = int(np.median(np.repeat([batch.frames for batch in file.batches], file.counts)))
    length = len(range(window.first, length, window.stride))
    if entry.split == "time" or (entry.split is None and file.count < FEWEST_RUNS):
        entry = replace(entry, split="time", gap=entry.gap or 0)
        length = round(data.split.validation * length)
    fixed = getattr(data, kept) if kept else 1
    for frames in range(min(window.length, max(fixed + 1, length)), fixed, -1):
        read = {"frames_in": fixed, "frames_out": frames - fixed}[kept] if kept else frames // 2
        data = replace(data, frames_in=read, frames_out=frames - read)
        try:
            rule = rule_for(file, entry, name, data, size)
            parts = split_pieces(file, rule, entry.path, with_test=True)
            break
        except OrthoSolverError:
            if frames == fixed + 1:
                raise
    cycles_of(entry, common_clock(piece for own in parts.values() for piece in own), name)
    return entry, data, parts
