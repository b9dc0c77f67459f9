"""The networks that a forecaster can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from torch import nn

from orthosolver.config import schema

_SIZE = ("width", "depth", "fourier_modes")
_LAYERS = (*_SIZE, "local_taps", "dilations", "stencil")


@dataclass(frozen=True)
class Architecture:
    """A class, imported only on use so that a stage depends on just the network it trains."""

    module: str
    name: str
    settings: tuple[str, ...]


ARCHITECTURES = {
    "orthosolver": Architecture(
        "orthosolver.model.network",
        "OrthoSolver",
        (*_LAYERS, "bounded", "solver_width", "solver_depth"),
    ),
    "fno": Architecture("orthosolver.baselines.fno", "FNO", _SIZE),
    "ffno": Architecture("orthosolver.baselines.ffno", "FFNO", _LAYERS),
}


def build_network(
    name: str,
    settings: schema.Network,
    K: int | None,
    in_channels: int,
    out_channels: int,
    periodic: Sequence[bool],
) -> nn.Module:
    architecture = ARCHITECTURES[name]
    options = {key: getattr(settings, key) for key in architecture.settings}
    if K is not None:
        options["K"] = K
    kind: type[nn.Module] = getattr(import_module(architecture.module), architecture.name)
    return kind(in_channels, out_channels, periodic, **options)
