"""Open a model file of any format, or a pretrained model by its name."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from orthosolver.config.architectures import SHIPPED
from orthosolver.config.earlier import SHARED_SETTINGS
from orthosolver.config.parse import parse
from orthosolver.config.schema import FRAMING
from orthosolver.description.climatology import term_count
from orthosolver.description.dataset import Description
from orthosolver.description.maps import Maps
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.calibration import STORED_AS, Calibration
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.networks import NetworkClass, checked_settings, settings_of, shipped_class
from orthosolver.forecast.storage import FORMAT_VERSION, MAPS
from orthosolver.forecast.tensor_files import read_tensors
from orthosolver.support.errors import OrthoSolverError, SettingError, one_line, suggest
from orthosolver.support.layout import PRETRAINED, shipped

_DAMAGED = "damaged, its settings and weights do not fit"


def load(path: str | os.PathLike[str], network: NetworkClass | None = None) -> Forecaster:
    """Open a trained model on the CPU: a file, or a pretrained model by name, such as "burgers".

    No code from the file is run, and none that it names. So for a model of your own, give its class
    as `network`.

    There is a pretrained model for each of the paper's seven benchmarks, and for most of
    APEBench's problems, such as "apebench_ks". Each knows only its own kind of initial state.
    """
    path = model_file(path)
    stored = read_tensors(path, FORMAT_VERSION)
    try:
        blueprint = _blueprint(stored.record, network, path)
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    try:
        # On the meta device, the file's tensors and not its claims decide the memory used. A
        # user's class may hold tensors that are in no file.
        with torch.device("cpu" if network else "meta"):
            model = Forecaster(blueprint, network)
        weights = {
            name: each
            for name, each in stored.tensors.items()
            if not name.startswith((MAPS, STORED_AS))
        }
        model.load_state_dict(weights, assign=not network)
        model.maps = _maps(stored.tensors, blueprint.data)
        model.calibration = Calibration.among(stored.tensors, model)
    except (OrthoSolverError, KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = "its weights do not fit the class given" if network else _DAMAGED
        raise OrthoSolverError(f"{path}: {cause} ({one_line(error)})") from None
    stored.require_whole()
    return model.eval()


def model_file(name: str | os.PathLike[str]) -> Path:
    """A file that exists wins over a pretrained model of that name."""
    path = Path(name).expanduser()
    if path.is_file() or path.suffix or len(path.parts) != 1:
        return path
    pretrained = {each.stem: each for each in sorted(shipped(PRETRAINED).glob("*.safetensors"))}
    if path.name not in pretrained:
        raise OrthoSolverError(
            f"{path}: is neither a file nor a pretrained model; {suggest(path.name, pretrained)}"
        )
    return pretrained[path.name]


def _blueprint(record: dict[str, Any], network: NetworkClass | None, path: Path) -> Blueprint:
    is_earlier = isinstance(record.get("network"), dict)
    blueprint = parse(Blueprint, _split_settings(record) if is_earlier else record)
    _check_class(blueprint, network, path)
    kind, settings = network or shipped_class(blueprint.architecture), blueprint.settings
    if is_earlier:
        settings = {
            key: value
            for key, value in settings.items()
            if key in settings_of(kind) and (value is not None or key.startswith("solver_"))
        }
    if not network:
        settings = checked_settings(kind, settings, is_own=False)
    return replace(blueprint, settings=settings)


def _split_settings(record: dict[str, Any]) -> dict[str, Any]:
    """Up to version 6, `network` held the framing and the settings of every architecture."""
    network = record["network"] | {"K": record.get("K")}
    others = {key: value for key, value in record.items() if key not in ("network", "K")}
    framing = {key: network.pop(key) for key in FRAMING if key in network}
    return others | {"framing": framing, "settings": SHARED_SETTINGS | network}


def _maps(tensors: dict[str, torch.Tensor], data: Description) -> Maps:
    own = {n.removeprefix(MAPS): each.numpy() for n, each in tensors.items() if n.startswith(MAPS)}
    maps = Maps.of(own)
    if len(maps.labels) != sum(not each.texts for each in data.meaning.labels):
        raise ValueError("a label has no values")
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
    if not own and name not in SHIPPED:
        raise OrthoSolverError(f"{path}: this release has no architecture named {name!r}")
    if network and not own:
        raise OrthoSolverError(f"{path}: is a model of our own {name}; leave `network` out")
