"""One teacher-forced step. Nothing in it reads a value back from the device."""

import math

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from orthosolver.config import schema
from orthosolver.nn.convolution import BatchNorm
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import without_masked
from orthosolver.training.objective import Losses, Objective
from orthosolver.training.optimizers import Optimizers
from orthosolver.utils import processes
from orthosolver.utils.devices import Fused
from orthosolver.utils.shapes import Field, Frames, PerSample, Scalar

LEAST_AMPLITUDE = 0.03  # so that frames at rest do not outweigh the others
# Of a run, after which batch norms keep their statistics. Those of a few trajectories change so
# much from batch to batch that a network could not get below their noise.
SHARE_WITH_BATCH_STATISTICS = 0.1


class Trainer:
    def __init__(
        self, model: FieldSurrogate, objective: Objective, settings: schema.Train, steps: int
    ) -> None:
        if settings.precision == "bfloat16":
            objective.run = torch.autocast(model.device.type, torch.bfloat16)(objective.run)
        self._fused = None
        if settings.compile:
            graphs = model.device.type == "cuda" and processes.count() == 1
            objective.run = self._fused = Fused(objective.run, graphs=graphs)
        self._loss: nn.Module = _Loss(model, objective, settings)
        if processes.count() > 1:
            # A dropped loss term can leave weights unused, though the same ones at every step.
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)
        self.optimizers = Optimizers(model.network, settings, steps)
        self.parts = {"model": model, **self.optimizers.parts, **objective.parts}
        self._batch_norms = [each for each in model.modules() if isinstance(each, BatchNorm)]
        self._last_with_statistics = math.ceil(SHARE_WITH_BATCH_STATISTICS * steps)

    def step(
        self, step: int, window: Frames, generator: torch.Generator, conditions: Field | None = None
    ) -> tuple[Losses, Scalar]:
        """Descend on one batch, and return its losses and the norm of its gradient."""
        # For networks that draw random numbers themselves, so that they too resume exactly.
        torch.manual_seed(generator.initial_seed() + processes.rank())
        for norm in self._batch_norms:
            norm.train(step <= self._last_with_statistics)
        losses = self._loss(window, conditions, step, generator)
        try:
            return losses, self.optimizers.descend(losses.total, step)
        except RuntimeError as error:
            if not (self._fused and self._fused.gives_up_on(error)):
                raise
        return self.step(step, window, generator, conditions)


class _Loss(nn.Module):
    """The whole forward pass as one module, which is what DistributedDataParallel wraps."""

    def __init__(self, model: FieldSurrogate, objective: Objective, settings: schema.Train) -> None:
        super().__init__()
        self.model, self._objective, self._settings = model, objective, settings

    def forward(
        self, window: Frames, conditions: Field | None, step: int, generator: torch.Generator
    ) -> Losses:
        model, given, truth = self.model, window[:, :-1], window[:, -1]
        data = model.config.data
        encoded = model.encode(given, conditions)

        def prediction_loss(output: Field) -> Scalar:
            predicted = model.decode(output.to(truth.dtype), encoded)
            # Given its means for nothing, a network that has to find the whole frame may never
            # start.
            if model.config.encoding.predicts == "increment":
                predicted = model.conservation.restored(predicted, encoded.last, encoded.grid)
            # Beside a large offset, every relative error is too small to descend on.
            if self._settings.error == "relative" and not data.doubles:
                predicted, target = model.to_physical(predicted), model.to_physical(truth)
                if data.mask:
                    predicted, target = without_masked(predicted, target)
                size = _norms(target)  # of 0 only in a whole run that starts at rest
                return (_norms(predicted - target) / size.where(size > 0, torch.inf)).mean()
            miss = (predicted - truth) * (model.scaling.std / model.unit)
            if model.config.amplitude:
                miss = miss / (encoded.amplitude + LEAST_AMPLITUDE)
            if not data.mask:
                return _norms(miss).mean() / math.sqrt(miss[0].numel())
            live = ~truth.isnan()
            return (_norms(miss.where(live, 0)) / live.flatten(1).sum(dim=1).sqrt()).mean()

        (features,), live = encoded.features, model.live_patches(given)
        return self._objective(features, prediction_loss, step, generator, live)


def _norms(field: Field) -> PerSample:
    norms: PerSample = torch.linalg.vector_norm(field.flatten(1), dim=1)
    return norms
