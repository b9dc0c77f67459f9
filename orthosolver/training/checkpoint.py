"""The state of an unfinished run, as one safetensors file. docs/formats.md describes it."""

import hashlib
import json
import shutil
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from orthosolver.forecast.tensor_files import read_tensors, write_tensors
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.layout import CHECKPOINTS, locate

FORMAT_VERSION = 2


class Checkpoint:
    """Its folder is named for all that decides a run, so no other run can resume from it."""

    def __init__(self, name: str, *deciding: object) -> None:
        digest = hashlib.sha256(json.dumps(_explicit(deciding), sort_keys=True).encode())
        folder = locate(CHECKPOINTS / f"{name}-{digest.hexdigest()[:16]}")
        self.path: Path = folder / "checkpoint.safetensors"

    def write(self, state: dict[str, Any]) -> None:
        tensors: dict[str, Tensor] = {}
        write_tensors(self.path, FORMAT_VERSION, {"state": _pack(state, tensors)}, tensors)

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            stored = read_tensors(self.path, FORMAT_VERSION)
            stored.require_whole()
            return dict(_unpack(stored.record["state"], stored.tensors))
        except OrthoSolverError as error:
            raise OrthoSolverError(f"{error}. Delete it to train from the start") from None

    def remove(self) -> None:
        """With whatever a kill during a save left beside it."""
        shutil.rmtree(self.path.parent, ignore_errors=True)


def _explicit(value: Any) -> Any:
    """Settings at their default are left out, so that a new key does not orphan a checkpoint."""
    if is_dataclass(value):
        given = (field for field in fields(value) if getattr(value, field.name) != field.default)
        return {field.name: _explicit(getattr(value, field.name)) for field in given}
    return [_explicit(item) for item in value] if isinstance(value, tuple) else value


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """JSON, with the tensors moved to `tensors`. A mapping becomes pairs, to keep number keys."""
    if isinstance(value, Tensor):
        tensors[str(len(tensors))] = value.detach().cpu().contiguous()
        return {"tensor": str(len(tensors) - 1)}
    if isinstance(value, dict):
        return {"pairs": [[key, _pack(item, tensors)] for key, item in value.items()]}
    return value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    return {key: _unpack(item, tensors) for key, item in value["pairs"]}
