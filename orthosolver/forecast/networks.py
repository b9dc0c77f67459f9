"""Build the network that a forecaster holds: one of ours, or a class of the user's."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, util
from pathlib import Path
from typing import Any, TypeAlias

from torch import nn

from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.schema import Params
from orthosolver.support.errors import OrthoSolverError, suggest

NetworkClass: TypeAlias = Callable[..., nn.Module]

_NULL_IS_A_VALUE = ARCHITECTURES["orthosolver"].optional


def shipped_class(architecture: str) -> NetworkClass:
    module = "model.network" if architecture == "orthosolver" else f"baselines.{architecture}"
    name = ARCHITECTURES[architecture].name
    kind: NetworkClass = getattr(import_module(f"orthosolver.{module}"), name)
    return kind


def own_class(params: Params, name: str) -> NetworkClass | None:
    """Run the file that params.yaml gives for `name`, if any. A model file never leads here."""
    if (entry := params.own_models.get(name)) is None:
        return None
    path = Path(entry.source)
    spec = util.spec_from_file_location(f"own_model_{name}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
    if entry.network not in classes:
        raise OrthoSolverError(
            f"{path}: has no torch.nn.Module named {entry.network}, as own_models.{name}.network "
            f"asks; {suggest(entry.network, classes)}"
        )
    return classes[entry.network]


def build_network(
    kind: NetworkClass,
    in_channels: int,
    out_channels: int,
    periodic: Sequence[bool],
    offered: Mapping[str, Any],
) -> nn.Module:
    """Of the `offered` keywords that have a value, the class gets those that it names."""
    signature, arguments = inspect.signature(kind), (in_channels, out_channels, periodic)
    given = {k: v for k, v in offered.items() if v is not None or k in _NULL_IS_A_VALUE}
    options = {key: value for key, value in given.items() if key in signature.parameters}
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise OrthoSolverError(
            f"{kind.__name__} must take in_channels, out_channels and periodic, and any more from "
            f"its section of the profile's networks: {error}"
        ) from None
    return kind(*arguments, **options)
