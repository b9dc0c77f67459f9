"""A trained model, as users hold it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, cast, overload

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.compact import sensors, use
from orthosolver.compact.shapes import CodeFrames
from orthosolver.config.architectures import COMPACT
from orthosolver.forecast import storage
from orthosolver.forecast.arguments import Inputs, as_tensor, checked_inputs, repeated_ends
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.calibration import Calibration, require_near, with_bounds
from orthosolver.forecast.guard import (
    guard_array,
    has_values,
    in_units,
    require_as_trained,
    require_grid,
)
from orthosolver.forecast.networks import NetworkClass
from orthosolver.forecast.notebook import summary_html
from orthosolver.forecast.runaways import Limits, runaways_in, warn_of_runaways
from orthosolver.forecast.stepper import Stepper
from orthosolver.layers.sharing import sharing
from orthosolver.model.decomposition import Modes
from orthosolver.support.allocator import keep_freed_memory
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Field, Frames

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

    from orthosolver.compact.network import Compact

Labelled = TypeVar("Labelled", "xarray.DataArray", "xarray.Dataset")


@dataclass(frozen=True)
class Decomposed:
    """A state's modes, and what each adds to the next frame.

    `contributions` is (batch, K, *space, channel), in physical units. Mode k's is the prediction
    from the first k modes less that from the first k - 1. `base` is the prediction with no mode,
    so `base + contributions.sum(1)` is the next frame.

    In the paper's form, `bases` is (batch, K, *patches, width) and `coefficients` is (batch, K,
    *patches), both inside the network. In the compact form, `bases` is the state's own modes, as
    (batch, K, *space, channel), and `coefficients` is its numbers, as (batch, K).
    """

    bases: Float[Tensor, "batch K *patches width"]
    coefficients: Float[Tensor, "batch K *patches"]
    contributions: Float[Tensor, "batch K *space channel"]  # each on top of the modes before it
    base: Field  # the next frame with every mode switched off


class Forecast(NamedTuple):
    """A rollout, and the ends of an interval for each of its values. All three have one form."""

    frames: Any
    low: Any
    high: Any


class Forecaster(Stepper):
    """A trained model, which `fit` and `load` return. It is a `torch.nn.Module`.

    The methods that the manual lists are public. They work in physical units, with NaN at masked
    points, and those from `encode` on need the compact form. After `fit`, the model also has its
    learning `curves`, its validation `scores`, and the `settings` that repeat the run.
    """

    def __init__(self, blueprint: Blueprint, kind: NetworkClass | None = None) -> None:
        super().__init__(blueprint, kind)
        self.own_class = kind
        self.calibration: Calibration | None = None
        self.curves: dict[str, dict[int, float]] = {}
        self.scores: dict[str, dict[str, Any]] = {}
        self.settings: dict[str, Any] = {}

    @overload
    def rollout(
        self,
        history: Frames | np.ndarray,
        steps: int,
        inputs: Inputs | None = None,
        *,
        modes: int | None = None,
        every: int = 1,
        interval: None = None,
        same_spacing: bool = False,
    ) -> Frames: ...

    @overload
    def rollout(
        self,
        history: Labelled,
        steps: int,
        inputs: Inputs | None = None,
        *,
        modes: int | None = None,
        every: int = 1,
        interval: None = None,
    ) -> Labelled: ...

    @overload
    def rollout(
        self,
        history: Any,
        steps: int,
        inputs: Inputs | None = None,
        *,
        modes: int | None = None,
        every: int = 1,
        interval: float,
        same_spacing: bool = False,
    ) -> Forecast: ...

    def rollout(
        self,
        history: Any,
        steps: int,
        inputs: Inputs | None = None,
        *,
        modes: int | None = None,
        every: int = 1,
        interval: float | None = None,
        same_spacing: bool = False,
    ) -> Any:
        """The `steps` frames after `history`, each predicted from the predictions before it.

        `history` is (batch, time, *space, channel), on the grid and at the time step of the
        training data. With `same_spacing`, it may be a larger or a smaller domain. It may also be
        an xarray object, which is checked against the model as a file is, and gives one back in
        its own units, with the times that follow.

        `inputs` maps each input's name to its values, as `{"nu": 0.01}`. A parameter is a number
        or (batch,), and a static field is (*space) or (batch, *space). A forcing, and a cycle as a
        share from 0 to 1, have an axis of steps before any space axes.

        `modes` uses only the first modes, and `every` keeps only every so many frames. With an
        `interval`, such as 0.9, the result is the `frames` and their `low` and `high` ends. A
        rollout that leaves the training data's range warns, and names the frame.

        If `history` is a tensor, or an input requires a gradient, the result is differentiable in
        the history, the inputs and the weights. Every step then stays in memory, unless you use
        `torch.no_grad()`.
        """
        _require_steps(steps, every)
        model = self if modes is None else self.with_first(modes, "modes")
        if hasattr(history, "coords"):
            from orthosolver.forecast.labelled import rollout  # only this needs xarray

            if same_spacing:
                raise OrthoSolverError("same_spacing is for a plain array; give history's `values`")
            results: list[Any] = rollout(model, history, steps, inputs, every, interval)
        else:
            with _graph_for(history, inputs):
                given = as_tensor(history), steps, self._in_units(inputs)
                results = model._arrays_after(*given, every, interval, same_spacing)
        return results[0] if interval is None else Forecast(*results)

    def decompose(
        self,
        history: Frames | np.ndarray,
        inputs: Inputs | None = None,
        *,
        same_spacing: bool = False,
    ) -> Decomposed:
        """The modes of the latest state in `history`. A baseline has none."""
        self._require_modes()
        with _graph_for(history, inputs):
            frames, inputs = self._frames_in_units(history, "history"), self._in_units(inputs)
            return self.unchecked_decompose(self._accepted(frames, inputs, 1, same_spacing), inputs)

    def encode(self, frames: Frames | np.ndarray) -> CodeFrames:
        """The compact form's K numbers for each frame, as (batch, time, K)."""
        with _graph_for(frames):
            return use.encode(self, self._frames_in_units(frames, "frames"))

    def decode(
        self, coefficients: Tensor | np.ndarray
    ) -> Float[Tensor, "*batch_and_space channel"]:
        """The frames of (..., k) numbers, which are the first k of the K."""
        with _graph_for(coefficients):
            return use.decode(self, coefficients)

    def evolve(
        self, coefficients: CodeFrames | np.ndarray, steps: int, inputs: Inputs | None = None
    ) -> CodeFrames:
        """The numbers of the next frames, as (batch, steps, K). No frame is decoded."""
        _require_steps(steps, 1)
        with _graph_for(coefficients, inputs):
            inputs, data = self._in_units(inputs), self.blueprint.data
            later = use.evolve(self, coefficients, steps, inputs)
        require_as_trained([as_tensor(inputs[each.name]) for each in data.inputs], data)
        return later

    def sensors(self, n: int) -> Int[np.ndarray, "sensor axis"]:
        """The grid indices at which to put `n` sensors, the most useful first."""
        return sensors.placed(self, n)

    def reconstruct(
        self, values: Tensor | np.ndarray, at: Any, *, noise: float = 0
    ) -> Float[Tensor, "*batch_and_space channel"]:
        """Whole frames from the `values`, (..., sensor, channel), that sensors read at the grid
        indices `at`. `noise` is the standard deviation of a reading's error."""
        with torch.no_grad():
            return self.decode(
                sensors.codes_from(self, values, at, noise) * self.compact.codec.unit
            )

    @property
    def energy(self) -> Float[Tensor, " K"]:
        """The share of the training frames' variance that each compact mode has."""
        return self.compact.energy.clone()

    def plot_modes(
        self,
        history: Frames | np.ndarray | None = None,
        inputs: Inputs | None = None,
        *,
        modes: int = 6,
        channel: str | int = 0,
    ) -> "Figure":
        """The first modes of the latest state in `history`. The compact form needs no history."""
        from orthosolver.forecast import plots  # only these need matplotlib

        self._require_modes()
        return plots.plot_modes(self, history, inputs, modes, channel)

    def plot_energy(
        self, history: Frames | np.ndarray | None = None, inputs: Inputs | None = None
    ) -> "Figure":
        """Each mode's share, and for the compact form its error by rank beside POD's."""
        from orthosolver.forecast import plots

        self._require_modes()
        return plots.plot_energy(self, history, inputs)

    def compile(self) -> Self:  # type: ignore[override]
        """Make later rollouts faster. The first of each batch size waits for torch.compile, which
        keeps its work on disk for the next process."""
        keep_freed_memory()
        for each in self.modules():
            if isinstance(each, Stepper):
                each.is_compiled = True
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the one file that `orthosolver.load` opens, with the weights as they are now."""
        storage.require_as_built(self, self.own_class, path)
        storage.save(self, Path(path).expanduser(), self.calibration)

    @property
    def is_compact(self) -> bool:
        return self.blueprint.architecture == COMPACT and not self.blueprint.own_class

    @property
    def compact(self) -> "Compact":
        if not self.is_compact:
            raise OrthoSolverError(
                f"this model is {self.blueprint.architecture}, which does not turn a frame into a "
                'few numbers; train one with model="compact"'
            )
        return cast("Compact", self.network)

    def with_first(self, count: int, key: str) -> Self:
        """A model that shares these weights, and has only the first modes."""
        self._require_modes()
        if not isinstance(count, int | np.integer) or not 1 <= count <= self.mode_count:
            raise OrthoSolverError(f"{key} must be from 1 to {self.mode_count}, not {count!r}")
        network: Any = self.network
        if count < self.mode_count and not getattr(network, "ordered", True):
            warn(
                f"{key}: this model was trained to predict with all of its modes, and may be far "
                "off with fewer; train one with ordered=True"
            )
        return sharing(self, network=network.first(count))

    def frames_after(
        self, recent: Frames, inputs: Sequence[Tensor], every: int = 1
    ) -> Iterator[Field]:
        if self.is_compact:
            return use.frames_after(self, recent, inputs, every)
        return super().frames_after(recent, inputs, every)

    def forecasts_after(
        self,
        recent: Frames,
        inputs: Sequence[Tensor],
        steps: int,
        every: int,
        interval: float | None,
    ) -> Iterator[Field]:
        """With an `interval`, its low ends follow the channels, and then its high ones."""
        require_as_trained(inputs, self.blueprint.data)
        if interval is None:
            return islice(self.frames_after(recent, inputs, every), steps // every)
        bounded = with_bounds(self, self.calibration, recent, inputs, steps, interval)
        require_near(self, self.calibration, recent, inputs, steps)
        return islice(bounded, every - 1, None, every)

    def unchecked_decompose(self, history: Frames, inputs: Inputs | None = None) -> Decomposed:
        if self.is_compact:
            recent = self.recent(history)
            checked = checked_inputs(inputs or {}, self.blueprint.data, recent)
            return Decomposed(**use.decompose(self, recent, checked))
        recent, conditions = self.start(history, inputs)
        network: Any = self.network
        return self.decomposed(
            network.decompose(self.features(recent, conditions)), recent, conditions
        )

    def decomposed(self, modes: Modes, recent: Frames, conditions: Field | None) -> Decomposed:
        network: Any = self.network

        def by_count(features: Field) -> list[Field]:
            seen = modes if len(self.views) == 1 else network.decompose(features)
            return list(network.predict_by_count(seen))

        frames = self.to_physical(torch.stack(self.frames_for(by_count, recent, conditions), dim=1))
        return Decomposed(
            bases=torch.stack(modes.bases, dim=1),
            coefficients=torch.stack(modes.coefficients, dim=1).squeeze(-1),
            contributions=frames.diff(dim=1),
            base=frames[:, 0],
        )

    def _arrays_after(
        self,
        history: Frames,
        steps: int,
        inputs: Inputs,
        every: int,
        interval: float | None,
        same_spacing: bool,
    ) -> list[Frames]:
        data, accepted = self.blueprint.data, self._accepted(history, inputs, steps, same_spacing)
        recent = self.recent(accepted)
        checked = checked_inputs(inputs, data, recent, steps)
        frames = torch.stack(
            [*self.forecasts_after(recent, checked, steps, every, interval)], dim=1
        )
        if has_values(frames):
            firsts = Limits(self, accepted.to(frames)).first_outside(
                frames[..., : len(data.channels)]
            )
            warn_of_runaways(runaways_in(firsts * every), len(frames), "rollout")
        for axis in repeated_ends(history, data):
            frames = torch.cat([frames, frames.narrow(axis, 0, 1)], axis)
        return [frames] if interval is None else [*frames.chunk(3, dim=-1)]

    def _accepted(self, history: Frames, inputs: Inputs, steps: int, same_spacing: bool) -> Frames:
        data = self.blueprint.data
        for axis in repeated_ends(history, data):
            history = history.narrow(axis, 0, history.shape[axis] - 1)
        if not same_spacing and history.ndim == len(data.grid) + 3:
            require_grid(history, data)
        return guard_array(self._latest(history), inputs, steps, data, self.maps.mask)

    def _frames_in_units(self, frames: Frames | np.ndarray, place: str) -> Frames:
        data = self.blueprint.data
        return as_tensor(in_units(frames, data.channels, data.meaning.units, place))

    def _in_units(self, inputs: Inputs | None) -> Inputs:
        meaning = self.blueprint.data.meaning
        return {
            name: in_units(values, [name], [meaning.units_of_input(name)], "inputs")
            for name, values in (inputs or {}).items()
        }

    def _require_modes(self) -> None:
        if not self.mode_count:
            raise OrthoSolverError(f"this model is {self.blueprint.architecture}, and has no modes")

    def _repr_html_(self) -> str:
        return summary_html(self)


def _graph_for(values: object, inputs: Inputs | None = None) -> AbstractContextManager[object]:
    """A graph holds every layer of every step, so it is kept only for a call that can use it."""
    asks = any(getattr(each, "requires_grad", False) for each in (inputs or {}).values())
    return nullcontext() if asks or isinstance(values, Tensor) else torch.no_grad()


def _require_steps(steps: int, every: int) -> None:
    if steps < 1:
        raise OrthoSolverError(f"steps must be at least 1, not {steps}")
    if not 1 <= every <= steps:
        raise OrthoSolverError(f"every must be from 1 to steps, {steps}, not {every}")
