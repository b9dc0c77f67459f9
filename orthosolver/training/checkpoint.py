"""The state of an unfinished run, as one safetensors file.

Its JSON has `format_version`, `sha256`, the digest of the `code`, and the `state`: the step, the
latest and the best weights, the curves, and the state of the optimizers and the losses. It needs no
random state, since each step's random numbers come from the seed and the step.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from orthosolver.config.schema import active_terms
from orthosolver.data.prepared import read_split
from orthosolver.training.config import RunConfig
from orthosolver.utils import migrations
from orthosolver.utils.digests import code_digest, digest, explicit
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.files import md5
from orthosolver.utils.tensor_files import read_tensors, write_tensors

FORMAT_VERSION = 4
# What a training runs. dvc.yaml lists the same folders.
TRAINING_CODE = ("utils", "config", "data", "nn", "transforms", "models", "surrogate", "training")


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
            state = _unpack(stored.record["state"], stored.tensors)
            return migrations.checkpoint_state(state, stored.version)
        except OrthoSolverError as error:
            raise OrthoSolverError(f"{error}. Delete it to train from the start") from None

    def remove(self) -> None:
        """With whatever a kill during a save left beside it."""
        shutil.rmtree(self.path.parent, ignore_errors=True)


class Checkpoints:
    """Those of all the trainings behind one model. `folder_of` names the folder of a run on
    its prepared data."""

    def __init__(self, folder_of: Callable[[Path, RunConfig], Path]) -> None:
        self._folder_of, self._made = folder_of, list[Checkpoint]()

    def of(self, prepared: Path, run: RunConfig) -> Checkpoint:
        self._made.append(Checkpoint(self._folder_of(prepared, run), code_digest(*TRAINING_CODE)))
        return self._made[-1]

    def remove(self) -> None:
        for each in self._made:
            each.remove()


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


def checkpoint_key(run: RunConfig, prepared: Path, *others: str) -> str:
    """It names a checkpoint's folder. So that checkpoints outlive an upgrade, the code is no part
    of it."""
    config, training, data = run.model, run.training, run.model.data
    train, validation = read_split(prepared, "train"), read_split(prepared, "validation")
    arrays = [train, validation, train.inputs, validation.inputs, train.forcing]
    arrays += [train.dates] if data.cycles else []
    # Of what the data means, only vectors that a symmetry turns can change the result.
    turned = data.vectors if {"mirror", "swap"} & set(training.symmetries) else None
    data = data.bare(vectors=None if turned in ((), (training.velocity,)) else turned)
    *named, objective = migrations.checkpoint_name(
        explicit(replace(config, data=data)), explicit(training), explicit(run.objective)
    )
    losses = objective and (active_terms(config.settings.get("K", 2), run.dropped), objective)
    checksums = [md5(array.path) for array in arrays if array is not None]
    return digest([*named, losses, *checksums, *others])
