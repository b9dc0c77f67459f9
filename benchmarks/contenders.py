"""The models that the speed benchmark times, each with its trainer."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from benchmarks import study
from orthosolver.config.schema import TERMS, Train
from orthosolver.description.dataset import Description
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.total import OrthoObjective
from orthosolver.support.shapes import Field
from orthosolver.training.objective import Objective
from orthosolver.training.trainer import Trainer

PEER = "neuraloperator FNO"
DWA_PERIOD = 10


class PeerFNO(nn.Module):
    """The FNO of the `neuraloperator` package at the paper's size: 12 modes are `n_modes` of 22."""

    def __init__(self, in_channels: int, out_channels: int, dimensions: int) -> None:
        from neuralop.models import FNO

        super().__init__()
        self.fno = FNO((22,) * dimensions, in_channels, out_channels, 64, n_layers=8)
        # SOAP takes matrices, and these pointwise layers hold theirs as kernels of length 1.
        for module in list(self.fno.modules()):
            if isinstance(module, nn.Conv1d):
                register_parametrization(module, "weight", _AsKernel(), unsafe=True)

    def forward(self, features: Field) -> Field:
        output: Field = self.fno(features.movedim(-1, 1).contiguous()).movedim(1, -1)
        return output


class _AsKernel(nn.Module):
    def forward(self, matrix: Tensor) -> Tensor:
        return matrix[..., None]

    def right_inverse(self, kernel: Tensor) -> Tensor:
        return kernel[..., 0].clone()


@dataclass(frozen=True)
class Contender:
    model: Forecaster
    trainer: Trainer
    settings: Train


def build(
    name: str, dataset: str, data: Description, steps: int, K: int = 4, **changes: Any
) -> Contender:
    """`name` is PEER, or the profile of an OrthoSolver. All get the `full` profile's batch size."""
    params = study.full_profile()
    network, recipe = study.settings_of(params, dataset, "orthosolver")
    batch_size = recipe.batch_size
    torch.manual_seed(0)
    if name == PEER:
        model = Forecaster(Blueprint("orthosolver", 1, replace(network, patch=1), data))
        inputs = model.network.get_parameter("lift.weight").shape[1]
        model.network = PeerFNO(inputs, len(data.channels), len(data.grid))
        objective, recipe = Objective(model.network), replace(recipe, compile=False)
    else:
        params = replace(params, profile=name)
        network, recipe = study.settings_of(params, dataset, "orthosolver")
        model = Forecaster(Blueprint("orthosolver", K, network, data))
        assert isinstance(model.network, OrthoSolver)
        objective = OrthoObjective(model.network, TERMS, params.active.objective, DWA_PERIOD)
    recipe = replace(recipe, batch_size=batch_size, **changes)
    return Contender(model, Trainer(model, objective, recipe, steps), recipe)
