"""The settings in params.yaml that a file needs, worked out and written as YAML."""

import json
import re
from dataclasses import fields, replace
from typing import Any

import numpy as np

from orthosolver.config.schema import Data, LocalFile, Params
from orthosolver.data.describing import cycles_of
from orthosolver.data.ends import repeats_end
from orthosolver.data.lengths import seems_padded, without_padding
from orthosolver.data.pieces import FEWEST_RUNS, rule_for, split_pieces
from orthosolver.data.readers import Piece, Trajectories
from orthosolver.data.time_matching import common_clock
from orthosolver.data.window import Window
from orthosolver.description.axes import Axis
from orthosolver.support.errors import OrthoSolverError


def with_periodic(entry: LocalFile, file: Trajectories, wrapping: list[str] | None) -> LocalFile:
    """Spelt out for each axis, so that the user sees what to correct."""
    if unknown := [axis for axis in wrapping or () if axis not in file.axes]:
        raise OrthoSolverError(
            f"--periodic: {unknown[0]} is not one of the space axes, {', '.join(file.axes)}"
        )
    if wrapping is None and file.periodic is not None:
        return entry
    wrapping = (
        [a for n, a in enumerate(file.axes) if _wraps(file, n)] if wrapping is None else wrapping
    )
    flags: dict[Any, bool] = {axis: axis in wrapping for axis in file.axes}
    return replace(entry, periodic=flags)


def _wraps(file: Trajectories, axis: int) -> bool:
    """Only where the file shows it: by a circle of longitudes, or by a repeated end point."""
    circles = Axis.of(file.axes[axis], file.coordinates[axis]).circles_the_globe(file.grid[axis])
    return circles or repeats_end(file, axis, 0, range(file.frames_of(0)), must_move=True)


def whole_use(
    file: Trajectories, entry: LocalFile, name: str, params: Params
) -> tuple[LocalFile, Data, dict[str, list[Piece]]]:
    """The entry and the `data` that use every frame and point of the file, and its splits.

    Windows are shortened until the held-out part of a run, or most runs, hold one.
    """
    file = without_padding(file) if seems_padded(file) else file
    entry = replace(entry, windows="all")
    length = int(np.median(np.repeat([batch.frames for batch in file.batches], file.counts)))
    if file.count < FEWEST_RUNS:
        entry = replace(entry, split="time", gap=0)
        length = round(params.data.split.validation * length)
    most = Window.of(params.data, name, len(file.grid)).length
    for window in range(min(most, max(2, length)), 1, -1):
        data = replace(
            params.data, frames_in=window // 2, frames_out=window - window // 2, space_stride=1
        )
        try:
            rule = rule_for(file, entry, name, data, params.active.size)
            parts = split_pieces(file, rule, entry.path, with_test=True)
            break
        except OrthoSolverError:
            if window == 2:
                raise
    cycles_of(entry, common_clock(piece for own in parts.values() for piece in own), name)
    return entry, data, parts


def data_lines(data: Data) -> dict[str, str]:
    """By key, the lines of params.yaml's `data` section that a file decides."""
    return {
        "frames_in": f"  frames_in: {data.frames_in}\n",
        "frames_out": f"  frames_out: {data.frames_out}\n",
        "space_stride": f"  space_stride: {data.space_stride} # raise it to thin the grid\n",
    }


def entry_text(entry: LocalFile, name: str) -> str:
    """The `local` key of params.yaml's `data` section."""
    given = {f.name: getattr(entry, f.name) for f in fields(entry)}
    given = {key: value for key, value in given.items() if value != getattr(LocalFile, key, None)}
    ordered = {"path": entry.path} | given
    lines = [f"      {key}: {_flow(value)}\n" for key, value in ordered.items()]
    return f"  local:\n    {_flow(name)}:\n{''.join(lines)}"


def datasets_text(name: str) -> str:
    return f"datasets: {_flow((name,))}\n"


def _flow(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_flow(key)}: {_flow(item)}' for key, item in value.items())}}}"
    plain = r"(?!(?i:null|true|false)$)[A-Za-z/][\w./-]*"
    if isinstance(value, str) and re.fullmatch(plain, value):
        return value
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML too
