"""A trained model as one safetensors file. docs/formats.md describes it."""

import os
from dataclasses import asdict
from pathlib import Path

import torch

from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.parse import parse
from orthosolver.description.climatology import term_count
from orthosolver.description.dataset import Description
from orthosolver.description.maps import Maps
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.networks import NetworkClass
from orthosolver.forecast.tensor_files import read_tensors, write_tensors
from orthosolver.support.errors import OrthoSolverError, SettingError, one_line

FORMAT_VERSION = 6  # what earlier versions lack has a default in the blueprint
MAPS = "maps."  # starts the names of the tensors that describe the data, and are no weights
_DAMAGED = "damaged, its settings and weights do not fit"


def save(model: Forecaster, path: Path) -> None:
    # Copies, since safetensors refuses the shared weights that a user's network may have.
    tensors = {name: each.cpu().contiguous().clone() for name, each in model.state_dict().items()}
    tensors |= {MAPS + name: torch.tensor(each) for name, each in model.maps.present().items()}
    write_tensors(path, FORMAT_VERSION, asdict(model.blueprint), tensors)


def load(path: str | os.PathLike[str], network: NetworkClass | None = None) -> Forecaster:
    """Open a trained model on the CPU. No code from the file is run, and none that it names.

    So for a model of your own, give its class as `network`.
    """
    path = Path(path)
    stored = read_tensors(path, FORMAT_VERSION)
    try:
        blueprint = parse(Blueprint, stored.record)
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    _check_class(blueprint, network, path)
    try:
        # On the meta device, the file's tensors and not its claims decide the memory used. A
        # user's class may hold tensors that are in no file.
        with torch.device("cpu" if network else "meta"):
            model = Forecaster(blueprint, network)
        weights = {name: each for name, each in stored.tensors.items() if not name.startswith(MAPS)}
        model.load_state_dict(weights, assign=not network)
        model.maps = _maps(stored.tensors, blueprint.data)
    except (OrthoSolverError, RuntimeError, TypeError, ValueError) as error:
        cause = "its weights do not fit the class given" if network else _DAMAGED
        raise OrthoSolverError(f"{path}: {cause} ({one_line(error)})") from None
    stored.require_whole()
    return model.eval()


def _maps(tensors: dict[str, torch.Tensor], data: Description) -> Maps:
    own = {n.removeprefix(MAPS): each.numpy() for n, each in tensors.items() if n.startswith(MAPS)}
    maps = Maps(**own)
    if not maps.fit(data.grid, len(data.channels), term_count(data.meaning.seasons)):
        raise ValueError("a map is not on its grid")
    return maps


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
