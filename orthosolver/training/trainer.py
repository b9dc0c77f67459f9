"""One teacher-forced step of the field form."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from orthosolver.config import schema
from orthosolver.nn.convolution import BatchNorm
from orthosolver.nn.geometry import Tile
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import without_masked
from orthosolver.training.batches import Batch
from orthosolver.training.descent import Descent
from orthosolver.training.objective import Losses, Objective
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
        self._device, self._objective, self._fused = model.device, objective, None
        if settings.precision == "bfloat16":
            mixed = torch.autocast(model.device.type, torch.bfloat16, cache_enabled=False)
            objective.run = mixed(objective.run)
        if settings.compile:
            objective.run = self._fused = Fused(objective.run)
        self._loss: nn.Module = _Loss(model, objective, settings)
        if processes.count() > 1:
            # A dropped loss term can leave weights unused, though the same ones at every step.
            self._loss = DistributedDataParallel(self._loss, find_unused_parameters=True)
        # A user's class may decide things in Python, which a graph would decide once and for all.
        replays = settings.compile or not model.config.own_class
        kept = {"model": model, **objective.parts}
        trained = model.network if model.mesh is None else model  # a mesh has weights too
        self.descent = Descent(trained, settings, steps, kept, replays=replays)
        self._batch_norms = [each for each in model.modules() if isinstance(each, BatchNorm)]
        self._last_with_statistics = math.ceil(SHARE_WITH_BATCH_STATISTICS * steps)

    def step(self, step: int, batch: Batch) -> tuple[Losses, Scalar]:
        """Descend on one batch, and return its losses and the norm of its gradient."""
        # For networks that draw random numbers themselves, so that they too resume exactly.
        torch.default_generator.manual_seed(batch.seed + processes.rank())
        if self._device.type == "cuda":
            torch.cuda.manual_seed(batch.seed + processes.rank())
        for norm in self._batch_norms:
            norm.train(step <= self._last_with_statistics)
        with_modes = self._objective.takes_modes(step)
        kind = (with_modes, any(norm.training for norm in self._batch_norms))
        chance = torch.full((), batch.seed / 2**32, device=self._device)
        given = (batch.window, batch.conditions, chance, batch.inside, *batch.places)
        try:
            result = self.descent.take(step, kind, partial(self._loss, with_modes), *given)
        except RuntimeError as error:
            if not (self._fused and self._fused.gives_up_on(error)):
                raise
            return self.step(step, batch)
        self._objective.finish(step)
        return result


class _Loss(nn.Module):
    """The whole forward pass as one module, which is what DistributedDataParallel wraps."""

    def __init__(self, model: FieldSurrogate, objective: Objective, settings: schema.Train) -> None:
        super().__init__()
        self.model, self._objective, self._settings = model, objective, settings

    def forward(
        self,
        with_modes: bool,
        window: Frames,
        conditions: Field | None,
        chance: Scalar,
        inside: Field | None,
        *places: Tensor,
    ) -> Losses:
        model, given, truth = self.model, window[:, :-1], window[:, -1]
        data, tile = model.config.data, Tile.of(model.grid, places) if places else None
        encoded = model.encode(given, conditions, tile)
        if inside is not None:  # a tile's halo or a gap is as good as masked
            truth = truth.where(inside, torch.nan)
        is_partial = bool(data.mask) or inside is not None
        roots = None if model.roots is None else encoded.grid.cut(model.roots[None])[:, 0]

        def norms(field: Field) -> PerSample:
            rows = (field if roots is None else field * roots).flatten(1)
            found: PerSample = torch.linalg.vector_norm(rows, dim=1)
            return found

        def prediction_loss(output: Field) -> Scalar:
            predicted = model.decode(output.to(truth.dtype), encoded)
            # Given its means for nothing, a network that has to find the whole frame may never
            # start.
            if model.config.encoding.predicts == "increment" and not tile:
                predicted = model.conservation.restored(predicted, encoded.last, encoded.grid)
            # Beside a large offset, every relative error is too small to descend on.
            if self._settings.error == "relative" and not data.doubles:
                predicted, target = model.to_physical(predicted), model.to_physical(truth)
                if is_partial:
                    predicted, target = without_masked(predicted, target)
                size = norms(target)  # of 0 only in a whole run that starts at rest
                return (norms(predicted - target) / size.where(size > 0, torch.inf)).mean()
            miss = (predicted - truth) * (model.scaling.std / model.unit)
            if model.config.amplitude:
                miss = miss / (encoded.amplitude + LEAST_AMPLITUDE)
            if not is_partial:
                return norms(miss).mean() / math.sqrt(miss[0].numel())
            live = ~truth.isnan()
            counts = live.flatten(1).sum(dim=1).clamp_min(1)
            return (norms(miss.where(live, 0)) / counts.sqrt()).mean()

        (features,), weights = encoded.features, model.patch_weights(given, encoded.grid)
        return self._objective(features, prediction_loss, with_modes, chance, weights)
