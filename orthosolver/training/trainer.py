"""One teacher-forced step. Nothing in it reads a value back from the device."""

import math

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from orthosolver.config import schema
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import relative_l2
from orthosolver.support import processes
from orthosolver.support.fusion import fused
from orthosolver.support.shapes import Field, Frames, Scalar
from orthosolver.training.objective import Losses, Objective
from orthosolver.training.optimizers import Optimizers


class Trainer:
    def __init__(
        self, model: Forecaster, objective: Objective, settings: schema.Train, steps: int
    ) -> None:
        if settings.precision == "bfloat16":
            objective.run = torch.autocast(model.mean.device.type, torch.bfloat16)(objective.run)
        if settings.compile:
            objective.run = fused(objective.run)
        self._loss: nn.Module = _Loss(model, objective, settings)
        if processes.count() > 1:
            # A dropped loss term can leave weights unused, though the same ones at every step.
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)
        self._optimizers = Optimizers(model.network, settings, steps)
        self.parts = {"model": model, **self._optimizers.parts, **objective.parts}

    def step(
        self, step: int, window: Frames, generator: torch.Generator, conditions: Field | None = None
    ) -> tuple[Losses, Scalar]:
        """Descend on one batch, and return its losses and the norm of its gradient."""
        # For networks that draw random numbers themselves, so that they too resume exactly.
        torch.manual_seed(generator.initial_seed() + processes.rank())
        losses = self._loss(window, conditions, step, generator)
        return losses, self._optimizers.descend(losses.total, step)


class _Loss(nn.Module):
    """The whole forward pass as one module, which is what DistributedDataParallel wraps."""

    def __init__(self, model: Forecaster, objective: Objective, settings: schema.Train) -> None:
        super().__init__()
        self.model, self._objective, self._settings = model, objective, settings

    def forward(
        self, window: Frames, conditions: Field | None, step: int, generator: torch.Generator
    ) -> Losses:
        model, given, truth = self.model, window[:, :-1], window[:, -1]

        def prediction_loss(output: Field) -> Scalar:
            predicted = model.next_frame(given, output.to(truth.dtype))
            if self._settings.error == "relative":
                return relative_l2(model.to_physical(predicted), model.to_physical(truth)).mean()
            miss = ((predicted - truth) * (model.std / model.step)).flatten(1)
            norms: Tensor = torch.linalg.vector_norm(miss, dim=1)
            return norms.mean() / math.sqrt(miss.shape[1])

        return self._objective(model.features(given, conditions), prediction_loss, step, generator)
