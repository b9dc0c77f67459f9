"""A trained model as one safetensors file. docs/formats.md describes it."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch

from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.parse import parse
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.networks import NetworkClass
from orthosolver.support.errors import OrthoSolverError, SettingError, one_line
from orthosolver.support.files import atomic, parse_record

FORMAT_VERSION = 5  # what earlier versions lack has a default in the blueprint
# One key, since safetensors writes several in an order that changes from run to run.
METADATA_KEY = "orthosolver"
_DAMAGED = "damaged, its settings and weights do not fit"


def save(model: Forecaster, path: Path) -> None:
    # Copies, since safetensors refuses the shared weights that a user's network may have.
    tensors = {name: each.cpu().contiguous().clone() for name, each in model.state_dict().items()}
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


def load(path: str | os.PathLike[str], network: NetworkClass | None = None) -> Forecaster:
    """Open a trained model on the CPU. No code from the file is run, and none that it names.

    So for a model of your own, give its class as `network`.
    """
    path = Path(path)
    record, tensors = read_tensors(path)
    try:
        blueprint = parse(Blueprint, parse_record(record, FORMAT_VERSION, path))
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    _check_class(blueprint, network, path)
    try:
        # On the meta device, the file's tensors and not its claims decide the memory used. A
        # user's class may hold tensors that are in no file.
        with torch.device("cpu" if network else "meta"):
            model = Forecaster(blueprint, network)
        model.load_state_dict(tensors, assign=not network)
    except (OrthoSolverError, RuntimeError, TypeError, ValueError) as error:
        cause = "its weights do not fit the class given" if network else _DAMAGED
        raise OrthoSolverError(f"{path}: {cause} ({one_line(error)})") from None
    return model.eval()


def _check_class(blueprint: Blueprint, network: NetworkClass | None, path: Path) -> None:
    name, own = blueprint.architecture, blueprint.own_class
    if own and not network:
        raise OrthoSolverError(
            f"{path}: has the weights of a class of your own, {own!r}; open it in Python with "
            "orthosolver.load(path, network=THAT_CLASS)"
        )
    if not own and name not in ARCHITECTURES:
        raise OrthoSolverError(f"{path}: this release has no architecture named {name!r}")
    if network and not own:
        raise OrthoSolverError(f"{path}: is a model of our own {name}; leave `network` out")
