"""A filter between two calls, and its run over some frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orthosolver.api.arguments import standard_inputs
from orthosolver.api.coefficients import as_batch
from orthosolver.assimilation.ensembles import Ensembles
from orthosolver.assimilation.filtering import Estimate, Filter, FilterState, Reading
from orthosolver.assimilation.placement import unresolved
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.climatology import phase_steps
from orthosolver.data.metadata.dataset import CYCLES, Input, Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import require_level
from orthosolver.surrogate.guards import Guard, require_as_trained
from orthosolver.surrogate.inputs import Inputs, checked_inputs
from orthosolver.utils.errors import OrthoSolverError, suggest
from orthosolver.utils.memory import require_memory
from orthosolver.utils.progress import progress


@dataclass(frozen=True)
class Stream:
    """Where a filter stands after its last reading, to go on from."""

    filter: FilterState
    inputs: dict[str, Any]  # those that do not change, and each cycle's last value
    unknown: tuple[str, ...]
    last: Coordinate | None = None  # the time of that reading, if it had one


@torch.no_grad()
def forecast_from(
    model: Surrogate, stream: Stream, steps: int, inputs: Inputs, every: int, interval: float
) -> list[Tensor]:
    """The frames after the last reading, and their low and high ends."""
    run = Run(model, stream, inputs, steps, len(stream.filter.members.values), 0)
    found = run.summarized(repeat(None, steps), set(range(every - 1, steps, every)), interval)
    return [as_batch(each, model.config.data) for each in found.fields]


@dataclass(frozen=True)
class Summary:
    fields: Tensor  # (3, time, *space, channel): the mean, and the low and high ends
    parameters: Tensor  # (3, time, parameter)
    left_out: list[list[tuple[int, int]]]
    lost: list[int]


class Run:
    """Of a filter over so many `steps`."""

    def __init__(
        self, model: Surrogate, stream: Stream, inputs: Inputs, steps: int, members: int, lag: int
    ) -> None:
        data, values = model.config.data, stream.filter.members.values
        if values.shape[2:] != model.values_shape:
            raise OrthoSolverError("state is not from this model")
        size = len(values) if stream.filter.time else members
        self._model, self._stream, self._steps, self._lag = model, stream, steps, lag
        self._ensembles = Ensembles(model, unknown_inputs(data, stream.unknown), size)
        self._filter = Filter(model, self._ensembles, stream.filter)
        self._unresolved = unresolved(model)
        dates = {
            name: (stream.inputs[name] + step * np.arange(1, steps + 1)) % 1
            for name, step in zip(
                CYCLES, phase_steps(data.clock) if data.clock else (), strict=False
            )
            if name in stream.inputs
        }
        guesses = {each.name: each.high for each in self._ensembles.unknown}
        self._named = {**stream.inputs, **dates, **inputs, **guesses}
        blank = self._ensembles.origins(1)
        ordered = standard_inputs(model, self._named, data.batch_layout, steps)
        Guard(data, model.maps.mask, "assimilate").inputs(ordered, blank, steps)
        self._inputs = checked_inputs(ordered, data, blank, steps)
        require_as_trained(self._inputs, data)

    @property
    def stream(self) -> Stream:
        data, known = self._model.config.data, self._stream
        kept = {each.name: self._named[each.name] for each in data.constant_inputs}
        for each, values in zip(data.inputs, self._inputs, strict=True):
            kept |= {each.name: values.flatten()[self._steps - 1].item()} if each.is_cycle else {}
        return Stream(self._filter.state, kept, known.unknown)

    def summarized(
        self, readings: Iterable[Reading | None], wanted: set[int], level: float
    ) -> Summary:
        model, data = self._model, self._model.config.data
        shape = (3, len(wanted), *data.grid, len(data.channels))
        require_memory(8 * int(np.prod(shape)), "assimilate", "give fewer readings to each call")
        found = Summary(
            model.scaling.mean.new_empty(shape),
            model.scaling.std.new_empty(3, len(wanted), len(self._stream.unknown)),
            [],
            [],
        )
        require_level(level)
        reach = NormalDist().inv_cdf((1 + level) / 2)
        sides = model.scaling.std.new_tensor([0, -reach, reach])
        estimates = self._filter.estimates(iter(readings), self._inputs, self._lag)
        with progress("assimilate", self._steps, "frame") as bar:
            for step, estimate in enumerate(estimates):
                if step in wanted:
                    self._add(found, estimate, sides)
                bar.update()
        return found

    def _add(self, found: Summary, estimate: Estimate, sides: Tensor) -> None:
        def ends(members: Tensor, least: Tensor | float = 0) -> Tensor:
            spread = (members.var(dim=0) + least**2).sqrt()
            return members.mean(dim=0) + sides.view(-1, *[1] * spread.ndim) * spread

        model, ensembles, time = self._model, self._ensembles, len(found.left_out)
        frames = ends(ensembles.frames(estimate.members), self._unresolved)
        found.fields[:, time] = model.to_physical(frames)
        if ensembles.unknown:
            found.parameters[:, time] = ensembles.parameters(ends(estimate.members.unknowns))
        found.left_out.append(estimate.left_out)
        found.lost.extend([time] * estimate.was_lost)


def unknown_inputs(data: Metadata, names: Sequence[str]) -> list[Input]:
    able = {each.name: each for each in data.constant_inputs if each.is_parameter and each.std}
    for name in names:
        if name not in able:
            raise OrthoSolverError(
                f"estimate: {name} is no parameter that varied in training; {suggest(name, able)}"
            )
    return [able[name] for name in names]
