"""Fit the trivial forecasts to the training split, and rank them on the validation split."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config import schema
from orthosolver.data.metadata.statistics import SMALLEST_STEP
from orthosolver.data.prepared import checksums_of, read_split
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import Misses, cases_of
from orthosolver.training.samples import NoNetwork, few_of, noise_in, sample_of, scaled_only
from orthosolver.training.stability import LongRollouts
from orthosolver.training.stencils import NEUTRAL, StencilFit, amplification_in
from orthosolver.transforms.reference import ReferenceConfig, ReferenceForecast

KERNEL_SIZES = ((1, 7, 63), (1, 3, 5), (1, 3))  # in 1D, 2D and 3D
CLOSEST, CAUTIOUS = 1e-12, 1e-4  # ridges, of the frames' mean square
MOST_INPUTS = 640  # of a stencil wider than a point
MOST_ROWS = 2**14
VALUES_TO_RANK_ON, FEWEST_WINDOWS = 2**19, 8
ANOMALIES_HELP = 0.9  # times the error of persistence
SIMPLER_WINS_WITHIN = 0.01


@dataclass(frozen=True, eq=False)
class FittedReference:
    model: FieldSurrogate  # the reference forecast alone
    misses: Misses  # on some of the validation split
    long_rollouts: LongRollouts

    @property
    def reference(self) -> ReferenceForecast:
        return _reference(self.model)

    @property
    def shape(self) -> ReferenceConfig:
        return self.reference.shape

    @property
    def error(self) -> float:
        return self.misses.on_signal()

    @functools.cached_property
    def is_stable(self) -> bool:
        """A stencil may grow at a wall, or go on growing where the data stops. No other can."""
        return self.shape.kind != "linear" or self.long_rollouts.stay_in_range(self.model)


def fitted_references(
    prepared: Path, frames: int, logarithmic: tuple[str, ...]
) -> tuple[FittedReference, ...]:
    """Simplest first. They read `frames` frames, and the same channels as logarithms."""
    return _fit_all(prepared, frames, logarithmic, checksums_of(prepared))


def best_reference(references: Sequence[FittedReference]) -> FittedReference:
    return functools.reduce(_better, references)


def best_stable_reference(references: Sequence[FittedReference]) -> FittedReference | None:
    left = list(references)
    while left:
        if (best := best_reference(left)).is_stable:
            return best
        left.remove(best)
    return None


def _better(simpler: FittedReference, other: FittedReference) -> FittedReference:
    return other if other.error < (1 - SIMPLER_WINS_WITHIN) * simpler.error else simpler


@functools.lru_cache(maxsize=8)
@torch.no_grad()
def _fit_all(
    prepared: Path, frames: int, logarithmic: tuple[str, ...], contents: object
) -> tuple[FittedReference, ...]:
    """Once for the same `contents`, since a search and a sweep train several models on them."""
    fitter = _Fitter(prepared, frames, logarithmic)
    return tuple(fitter.fitted())


class _Fitter:
    def __init__(self, prepared: Path, frames: int, logarithmic: tuple[str, ...]) -> None:
        self._scaled = scaled_only(prepared, frames, logarithmic)
        self._config, self._maps = self._scaled.config, self._scaled.maps
        self._validation, self._noise = read_split(prepared, "validation"), noise_in(prepared)
        self._long_rollouts = LongRollouts(prepared)
        self._window, self._conditions, *_ = few_of(sample_of(self._scaled, prepared))

    def fitted(self) -> Iterator[FittedReference]:
        yield (persistence := self._ranked(self._bare(ReferenceConfig("persistence"))))
        has_a_use = False
        if self._maps.climatology is not None:  # the earliest prepared data has none
            yield self._ranked(self._on_anomalies("climatology"))
            yield (damped := self._ranked(self._on_anomalies("damped")))
            has_a_use = damped.error < ANOMALIES_HELP * persistence.error
        for on_anomalies in (False, True)[: 1 + has_a_use]:
            yield from map(self._ranked, self._linear(on_anomalies))

    def _bare(self, shape: ReferenceConfig) -> FieldSurrogate:
        model, data = FieldSurrogate(self._config.on_reference(shape), NoNetwork), self._config.data
        model.load_state_dict(self._scaled.state_dict(), strict=False)
        model.maps = self._maps
        if shape.on_anomalies:
            _reference(model).usual.copy_(torch.tensor(self._maps.climatology))
            for channel in model.scaling.logarithms.knees:
                self._to_logarithms(model, channel, data.low[channel])
        return model

    def _ranked(self, model: FieldSurrogate) -> FittedReference:
        reference, window, data = _reference(model), self._window, self._config.data
        left = window[:, -1] - reference(window[:, :-1], self._conditions, model.grid)
        miss = left.flatten(0, -2).square().nanmean(dim=0).sqrt()
        reference.miss.copy_(miss.nan_to_num().clamp_min(SMALLEST_STEP) * model.scaling.std)
        windows = max(FEWEST_WINDOWS, VALUES_TO_RANK_ON // math.prod(data.shape("validation")[1:]))
        misses = Misses.of(model, cases_of(model, self._validation, windows), self._noise)
        return FittedReference(model, misses, self._long_rollouts)

    def _to_logarithms(self, model: FieldSurrogate, channel: int, lowest: float) -> None:
        """Exact for the mean, and to first order for the seasons about it."""
        stored, usual = self._config.data.statistics, _reference(model).usual[..., channel]
        mean = (usual[0] * stored.std[channel] + stored.mean[channel]).clamp_min(lowest)
        usual[1:] *= stored.std[channel] / (mean * model.scaling.std[channel])
        usual[0] = (mean.log() - model.scaling.mean[channel]) / model.scaling.std[channel]

    def _on_anomalies(self, kind: schema.ReferenceKind) -> FieldSurrogate:
        model = self._bare(ReferenceConfig(kind, on_anomalies=True))
        reference = _reference(model)
        rows, changes = self._rows(reference)
        last = rows.flatten(1)[:, -changes.shape[1] :]
        slope = ((last * changes).sum(dim=0) / last.square().sum(dim=0)).nan_to_num()
        slope = slope.clamp(-1, 0) if kind == "damped" else -torch.ones_like(slope)
        reference.weight.flatten(1)[:, -len(slope) :] = slope.diag()
        return model

    def _linear(self, on_anomalies: bool) -> Iterator[FieldSurrogate]:
        """For each width of stencil, a close fit that grows only as the data does, and a cautious
        one that never grows."""
        data = self._config.data
        inputs = self._config.encoding.frames_read * len(data.channels)
        room = self._scaled.grid.widest_kernel
        allowed = amplification_in(self._window[:, -2:], data)
        kinds = ((allowed, CLOSEST), (allowed.clamp_max(NEUTRAL), CAUTIOUS))
        for kernel_size in KERNEL_SIZES[len(data.grid) - 1]:
            if kernel_size > 1 and (
                kernel_size > room or inputs * kernel_size ** len(data.grid) > MOST_INPUTS
            ):
                continue
            shape = ReferenceConfig("linear", kernel_size, on_anomalies)
            fit = StencilFit(*self._rows(_reference(self._bare(shape))))
            for weight, bias in filter(None, (fit.stable(*each) for each in kinds)):
                model = self._bare(shape)
                _reference(model).weight.copy_(weight)
                _reference(model).bias.copy_(bias)
                yield model

    def _rows(
        self, reference: ReferenceForecast
    ) -> tuple[Float[Tensor, "row input *kernel"], Float[Tensor, "row channel"]]:
        """What the stencil reads at some points that are not masked, and what it should give. Those
        from which it would reach past a wall are left out, since they follow another law."""
        read, start = reference.parts(self._window[:, :-1], self._conditions, self._scaled.grid)
        around, changes, reach = read, self._window[:, -1] - start, reference.shape.kernel_size // 2
        for axis, is_periodic in enumerate(self._config.data.periodic, start=1):
            if is_periodic:
                around = self._scaled.grid.extended(around, reach, [axis - 1])
            else:
                changes = changes.narrow(axis, reach, changes.shape[axis] - 2 * reach)
        for axis in range(1, changes.ndim - 1):
            around = around.unfold(axis, reference.shape.kernel_size, 1)
        live = np.flatnonzero(~changes.isnan().all(dim=-1).numpy())
        chosen = np.random.default_rng(0).choice(live, min(MOST_ROWS, len(live)), replace=False)
        where = np.unravel_index(chosen, changes.shape[:-1])
        return around[where].double(), changes[where].nan_to_num().double()


def _reference(model: FieldSurrogate) -> ReferenceForecast:
    assert model.reference is not None
    return model.reference
