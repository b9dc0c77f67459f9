"""The settings in params.yaml that a file needs, worked out and written as YAML."""

import json
import re
from dataclasses import fields, replace
from typing import Any

from orthosolver.config.schema import Data, LocalFile, Params
from orthosolver.data.pieces import Piece, rule_for, split_pieces
from orthosolver.data.readers import Trajectories
from orthosolver.support.errors import OrthoSolverError


def with_periodic(entry: LocalFile, file: Trajectories, wrapping: list[str] | None) -> LocalFile:
    """Spelt out for each axis, so that the user sees what to correct."""
    if unknown := [axis for axis in wrapping or () if axis not in file.axes]:
        raise OrthoSolverError(
            f"--periodic: {unknown[0]} is not one of the space axes, {', '.join(file.axes)}"
        )
    if wrapping is None and file.periodic is not None:
        return entry
    flags: dict[Any, bool] = {axis: axis in (wrapping or ()) for axis in file.axes}
    return replace(entry, periodic=flags)


def fitting_frames(
    file: Trajectories, entry: LocalFile, name: str, params: Params
) -> tuple[Data, dict[str, list[Piece]]]:
    """`params.data`, with fewer frames in and out if the file is too short, and its splits."""
    data = params.data
    while True:
        try:
            rule = rule_for(file, entry, name, data, params.active.size)
            return data, split_pieces(file, rule, entry.path, with_test=True)
        except OrthoSolverError:
            if (data.frames_in, data.frames_out) == (1, 1):
                raise
            fewer = max(1, data.frames_in - 1)
            data = replace(data, frames_in=fewer, frames_out=fewer)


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
        return f"{{{', '.join(f'{key}: {_flow(item)}' for key, item in value.items())}}}"
    plain = r"(?!(?i:null|true|false)$)[A-Za-z/][\w./-]*"
    if isinstance(value, str) and re.fullmatch(plain, value):
        return value
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML too
