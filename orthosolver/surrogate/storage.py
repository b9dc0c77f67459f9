"""A trained model as one safetensors file.

The tensors are those under `scaling.` (each channel's `mean`, `std` and `change`, which is the RMS
change between frames), `network.`, `reference.`, `mesh.` (the neighbours and their weights),
`maps.` (the mask, cell weights, climatology, coordinates, and digests of the frames that it trained
on), `calibration.` and `prior.`. The JSON has `format_version`, a `sha256` of all the rest, and the
fields of a `ModelConfig`. A parametric model has the tensors of a `ParametricSurrogate`, and the
fields of a `ParametricConfig`.
"""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from orthosolver.config.architectures import PARAMETRIC, SHIPPED
from orthosolver.config.parsing import parse
from orthosolver.data.metadata.climatology import term_count
from orthosolver.data.metadata.dataset import Maps, Metadata
from orthosolver.models.registry import NetworkClass, checked_settings, settings_of, shipped_class
from orthosolver.surrogate import calibration, prior
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.parametric import ParametricConfig, ParametricSurrogate
from orthosolver.utils import migrations
from orthosolver.utils.errors import OrthoSolverError, SettingError, one_line, suggest
from orthosolver.utils.paths import PRETRAINED, shipped
from orthosolver.utils.tensor_files import TensorFile, read_tensors, write_tensors

FORMAT_VERSION = 15
MAPS = "maps."  # starts the names of the tensors that describe the data, and are no weights

_DAMAGED = "damaged, its settings and weights do not fit"


def build(config: ModelConfig, network_class: NetworkClass | None = None) -> Surrogate:
    """An untrained model of either form. `network_class` is a user's."""
    return CompactSurrogate(config) if config.is_compact else FieldSurrogate(config, network_class)


def save(model: Surrogate | ParametricSurrogate, path: Path) -> None:
    if path.is_dir():
        raise OrthoSolverError(f"{path}: is a folder; give the name of a file")
    # Copies, since safetensors refuses the shared weights that a user's network may have.
    tensors = {name: each.cpu().contiguous().clone() for name, each in model.state_dict().items()}
    if isinstance(model, Surrogate):
        tensors |= {MAPS + name: torch.tensor(each) for name, each in model.maps.present().items()}
        tensors |= model.calibration.tensors() if model.calibration else {}
        tensors |= model.prior.tensors() if model.prior else {}
    write_tensors(path, FORMAT_VERSION, asdict(model.config), tensors)


def require_as_built(model: Surrogate, path: object) -> None:
    """Refuse a model that a user's loop has changed so that its file would be of no use."""
    with torch.random.fork_rng(devices=[]):
        built = build(model.config, model.network_class).state_dict()
    present = model.state_dict()
    for name in (*built, *present):
        if name not in built or name not in present or built[name].shape != present[name].shape:
            raise OrthoSolverError(
                f"{path}: not written, since {name} is not as the model's settings build it, so "
                "the file would not open; change weights in place, and leave the layers as they are"
            )
        if not present[name].isfinite().all() and built[name].isfinite().all():
            raise OrthoSolverError(f"{path}: not written, since {name} has NaN or infinite values")


def read_model(path: str | os.PathLike[str], network: NetworkClass | None = None) -> Surrogate:
    """One that forecasts."""
    if not isinstance(model := read_any_model(path, network), Surrogate):
        raise OrthoSolverError(
            f"{path}: is a parametric model, which makes no forecast from frames; in Python, call "
            "orthosolver.load(path).predict"
        )
    return model


def read_any_model(
    path: str | os.PathLike[str], network: NetworkClass | None = None
) -> Surrogate | ParametricSurrogate:
    """From a file of any format, or a pretrained model by its name. `network` is a user's class."""
    stored = read_tensors(model_file(path), FORMAT_VERSION)
    is_parametric = stored.record.get("architecture") == PARAMETRIC and "kernel" in stored.record
    model = _parametric(stored) if is_parametric else _surrogate(stored, network)
    stored.require_whole()
    return model.eval()


def _parametric(stored: TensorFile) -> ParametricSurrogate:
    try:
        with torch.device("meta"):
            model = ParametricSurrogate(parse(ParametricConfig, stored.record))
        model.load_state_dict(stored.tensors, assign=True)
    except (SettingError, RuntimeError) as error:
        raise OrthoSolverError(f"{stored.path}: {_DAMAGED} ({one_line(error)})") from None
    return model.requires_grad_(False)


def _surrogate(stored: TensorFile, network: NetworkClass | None) -> Surrogate:
    path = stored.path
    try:
        config = _config(stored, network)
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    try:
        # On the meta device, the file's tensors and not its claims decide the memory used. A
        # user's class may hold tensors that are in no file.
        with torch.device("cpu" if network else "meta"):
            model = build(config, network)
        weights = {
            name: each
            for name, each in migrations.model_tensors(stored.tensors, stored.version).items()
            if not name.startswith((MAPS, calibration.STORED_AS, prior.STORED_AS))
        }
        model.load_state_dict(weights, assign=not network)
        model.maps = _maps(stored.tensors, config.data)
        model.calibration = calibration.Calibration.among(stored.tensors, model)
        model.prior = prior.Prior.among(stored.tensors, model)
    except (OrthoSolverError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = "its weights do not fit the class given" if network else _DAMAGED
        raise OrthoSolverError(f"{path}: {cause} ({one_line(error)})") from None
    return model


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


def _config(stored: TensorFile, network: NetworkClass | None) -> ModelConfig:
    def class_of(record: dict[str, Any]) -> NetworkClass:
        _check_class(str(record.get("architecture")), record.get("own_class"), network, stored.path)
        return network or shipped_class(record["architecture"])

    try:
        named = migrations.architecture(stored.record, stored.version)
        record = migrations.model_config(
            named, stored.version, lambda old: settings_of(class_of(old))
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise SettingError("", f"it is not as version {stored.version} has it: {error!r}") from None
    config, network_class = parse(ModelConfig, record), class_of(record)
    if network:
        return config
    return replace(config, settings=checked_settings(network_class, config.settings, is_own=False))


def _maps(tensors: dict[str, torch.Tensor], data: Metadata) -> Maps:
    own = {n.removeprefix(MAPS): each.numpy() for n, each in tensors.items() if n.startswith(MAPS)}
    maps = Maps.of(own)
    if len(maps.labels) != sum(not each.texts for each in data.labels):
        raise ValueError("a label has no values")
    if (maps.mesh is None) == bool(data.mesh_axes):
        raise ValueError("its mesh is missing")
    if not maps.fit(data.grid, len(data.channels), term_count(data.seasons)):
        raise ValueError("a map is not on its grid")
    return maps


def _check_class(name: str, own: object, network: NetworkClass | None, path: Path) -> None:
    if own and not network:
        raise OrthoSolverError(
            f"{path}: has the weights of a class of your own, {own!r}; open it in Python with "
            "orthosolver.load(path, network=THAT_CLASS)"
        )
    if not own and name not in SHIPPED:
        raise OrthoSolverError(f"{path}: this release has no architecture named {name!r}")
    if network and not own:
        raise OrthoSolverError(f"{path}: is a model of our own {name}; leave `network` out")
