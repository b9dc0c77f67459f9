"""The state of an unfinished run, as one safetensors file.

Its JSON has `format_version`, `sha256`, the digest of the `code`, and the `state`: the step, the
latest and the best weights, the curves, and the state of the optimizers and the losses. It needs no
random state, since each step's random numbers come from the seed and the step.
"""

import shutil
from pathlib import Path
from typing import Any

from torch import Tensor

from orthosolver.forecast.tensor_files import read_tensors, write_tensors
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn

FORMAT_VERSION = 2


class Checkpoint:
    """`folder` is named for all that decides the run, so no other run can resume from it. `code`
    is the digest of the code that trains it."""

    def __init__(self, folder: Path, code: str) -> None:
        self.path, self._code = folder / "checkpoint.safetensors", code

    def of_part(self, name: str) -> "Checkpoint":
        """For a run that trains its parts one after another. `remove` takes these too."""
        return Checkpoint(self.path.parent / name, self._code)

    def write(self, state: dict[str, Any]) -> None:
        tensors: dict[str, Tensor] = {}
        write_tensors(
            self.path, FORMAT_VERSION, {"state": _pack(state, tensors), "code": self._code}, tensors
        )

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            stored = read_tensors(self.path, FORMAT_VERSION)
            stored.require_whole()
            if stored.record.get("code", self._code) != self._code:
                warn(
                    f"{self.path}: was written by other code, so this run may differ from a new "
                    "one; to train from the start, stop it and delete that file"
                )
            return dict(_unpack(stored.record["state"], stored.tensors))
        except OrthoSolverError as error:
            raise OrthoSolverError(f"{error}. Delete it to train from the start") from None

    def remove(self) -> None:
        """With whatever a kill during a save left beside it."""
        shutil.rmtree(self.path.parent, ignore_errors=True)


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
