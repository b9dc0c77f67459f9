"""A trained model as one safetensors file. docs/formats.md describes it."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch

from orthosolver.config.parse import parse
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.networks import ARCHITECTURES
from orthosolver.support.errors import OrthoSolverError, SettingError, one_line
from orthosolver.support.files import atomic, parse_record

FORMAT_VERSION = 4  # what earlier versions lack has a default in the blueprint
# One key, since safetensors writes several in an order that changes from run to run.
METADATA_KEY = "orthosolver"


def save(model: Forecaster, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    record = json.dumps({"format_version": FORMAT_VERSION, **asdict(model.blueprint)})
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: record}))


def read_tensors(path: Path) -> tuple[str, dict[str, torch.Tensor]]:
    """The JSON record of one of our safetensors files, and its tensors."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = (file.metadata() or {}).get(METADATA_KEY)
            # Copies, so that the model outlives a change to the mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise OrthoSolverError(f"{path}: cannot be read as a safetensors file ({error})") from None
    if record is None:
        raise OrthoSolverError(f"{path}: a safetensors file, but not an OrthoSolver model")
    return record, tensors


def load(path: str | os.PathLike[str]) -> Forecaster:
    """Open a trained model on the CPU. No code from the file is run."""
    path = Path(path)
    record, tensors = read_tensors(path)
    try:
        blueprint = parse(Blueprint, parse_record(record, FORMAT_VERSION, path))
        if blueprint.architecture not in ARCHITECTURES:
            raise OrthoSolverError(
                f"{path}: this release has no architecture named {blueprint.architecture!r}"
            )
        with torch.device("meta"):  # the file's tensors, not its claims, decide the memory used
            model = Forecaster(blueprint)
        model.load_state_dict(tensors, assign=True)
    except (SettingError, RuntimeError, TypeError) as error:
        raise OrthoSolverError(
            f"{path}: damaged, its settings and weights do not fit ({one_line(error)})"
        ) from None
    return model.eval()
