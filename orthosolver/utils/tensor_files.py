"""Tensors and a JSON record in one safetensors file, with a checksum of both."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import atomic, parse_record

# One key, since safetensors writes several in an order that changes from run to run.
METADATA_KEY = "orthosolver"
CHECKSUM = "sha256"


@dataclass(frozen=True)
class TensorFile:
    path: Path
    version: int
    record: dict[str, Any]
    tensors: dict[str, Tensor]
    checksum: str | None  # the earliest formats have none

    def require_whole(self) -> None:
        if self.checksum is not None and self.checksum != _digest(self.record, self.tensors):
            raise OrthoSolverError(f"{self.path}: damaged, its contents do not match its checksum")


def write_tensors(
    path: Path, version: int, record: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    checksum = _digest(json.loads(json.dumps(record)), tensors)  # of the record as it is read back
    text = json.dumps({"format_version": version, **record, CHECKSUM: checksum})
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: text}))


def read_tensors(path: Path, version: int) -> TensorFile:
    try:
        with safetensors.safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
            # Copies, so that the model outlives a change to the mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise OrthoSolverError(f"{path}: cannot be read as a safetensors file ({error})") from None
    if text is None:
        raise OrthoSolverError(f"{path}: a safetensors file, but not an OrthoSolver model")
    record, found = parse_record(text, version, path)
    return TensorFile(path, found, record, tensors, record.pop(CHECKSUM, None))


def _digest(record: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
