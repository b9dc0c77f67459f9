"""A trained model, as users hold it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.compact import sensors, use
from orthosolver.config.architectures import COMPACT
from orthosolver.data.labels import model_labels
from orthosolver.data.readers.memory import Source
from orthosolver.forecast import storage
from orthosolver.forecast.arguments import Inputs, checked_inputs
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.calibration import Calibration, require_near, with_bounds
from orthosolver.forecast.coefficients import decode, evolve, readings_of
from orthosolver.forecast.door import opened
from orthosolver.forecast.guard import require_as_trained
from orthosolver.forecast.networks import NetworkClass
from orthosolver.forecast.notebook import summary_html
from orthosolver.forecast.stepper import Stepper
from orthosolver.layers.sharing import sharing
from orthosolver.model.decomposition import Modes
from orthosolver.support.allocator import keep_freed_memory
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Field, Frames

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from orthosolver.compact.network import Compact


@dataclass(frozen=True)
class Decomposed:
    """A state's modes, and what each adds to the next frame.

    `contributions` is (batch, K, *space, channel), in physical units. Mode k's is the prediction
    from the first k modes less that from the first k - 1. `base` is the prediction with no mode,
    so `base + contributions.sum(1)` is the next frame.

    In the paper's form, `bases` is (batch, K, *patches, width) and `coefficients` is (batch, K,
    *patches), both inside the network. In the compact form, `bases` is the state's own modes, as
    (batch, K, *space, channel), and `coefficients` is its numbers, as (batch, K).

    Those are the shapes for a history of (batch, time, *space, channel). For any other, the fields
    have its layout or its labels, with the modes in place of time.
    """

    bases: Any
    coefficients: Any
    contributions: Any  # each on top of the modes before it
    base: Any  # the next frame with every mode switched off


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

    Each takes whatever `fit` takes, and answers in kind: an array with a tensor of the same layout,
    a file with a Dataset, and an xarray or a pandas object with another. An array may have the
    training data's axes, or be (batch, time, *space, channel), with space in the training data's
    order. `reading` has the keys that say how to read data, such as `axes` and `units`.
    """

    def __init__(self, blueprint: Blueprint, kind: NetworkClass | None = None) -> None:
        super().__init__(blueprint, kind)
        self.own_class = kind
        self.calibration: Calibration | None = None
        self.curves: dict[str, dict[int, float]] = {}
        self.scores: dict[str, dict[str, Any]] = {}
        self.settings: dict[str, Any] = {}

    def rollout(
        self,
        history: Source,
        steps: int,
        inputs: Inputs | None = None,
        *,
        modes: int | None = None,
        every: int = 1,
        interval: float | None = None,
        same_spacing: bool = False,
        **reading: Any,
    ) -> Any:
        """The `steps` frames after `history`, each predicted from the predictions before it.

        An array must be on the grid and at the time step of the training data. With
        `same_spacing`, it may be a larger or a smaller domain. All else is checked against the
        model as a file is, and is answered in its own units, with the times that follow.

        `inputs` maps each input's name to its values, as `{"nu": 0.01}`. An xarray or a pandas
        object is aligned to the history by its labels. As an array, a parameter is a number or
        (batch,), and a static field is (*space) or (batch, *space). A forcing, and a cycle as a
        share from 0 to 1, have an axis for the steps to predict before any space axes.

        `modes` uses only the first modes, and `every` keeps only every so many frames. With an
        `interval`, such as 0.9, the result is the `frames` and their `low` and `high` ends. A
        rollout that leaves the training data's range warns, and names the frame.

        If `history` is a tensor, or an input requires a gradient, the result is differentiable in
        the history, the inputs and the weights. Every step then stays in memory, unless you use
        `torch.no_grad()`.
        """
        _require_steps(steps, every)
        model = self if modes is None else self.with_first(modes, "modes")
        with opened(model, history, "history", inputs, reading, same_spacing=same_spacing) as door:
            results = door.rollout(steps, every, interval)
        return results[0] if interval is None else Forecast(*results)

    def decompose(
        self,
        history: Source,
        inputs: Inputs | None = None,
        *,
        same_spacing: bool = False,
        **reading: Any,
    ) -> Decomposed:
        """The modes of the latest state in `history`. A baseline has none."""
        self._require_modes()
        with opened(self, history, "history", inputs, reading, same_spacing=same_spacing) as door:
            found, is_compact = self.unchecked_decompose(*door.start(1)), self.is_compact
            return Decomposed(
                door.by_mode(found.bases, is_change=True)
                if is_compact
                else door.by_patch(found.bases),
                (door.numbers if is_compact else door.by_patch)(found.coefficients),
                door.by_mode(found.contributions, is_change=True),
                door.frame(found.base),
            )

    def encode(self, frames: Source, **reading: Any) -> Any:
        """The compact form's K numbers for each frame, as (batch, time, K), or (time, K) for one
        run. With labels, their last dimension is `mode`."""
        with opened(self, frames, "frames", None, reading, needs_inputs=False) as door:
            return door.encoded(partial(use.encode, self))

    def decode(self, coefficients: Any) -> Any:
        """The frames of (..., k) numbers, which are the first k of the K.

        What `encode` gave, or a slice of that, comes back in the layout of the training data, and
        with its labels and units if it has labels. Other numbers give (..., *space, channel).
        """
        return decode(self, coefficients)

    def evolve(self, coefficients: Any, steps: int, inputs: Inputs | None = None) -> Any:
        """The numbers of the frames that follow (..., time, K) numbers. No frame is decoded."""
        _require_steps(steps, 1)
        return evolve(self, coefficients, steps, inputs or {})

    def sensors(self, n: int) -> Int[np.ndarray, "sensor axis"]:
        """The grid indices at which to put `n` sensors, the most useful first. Their axes are in
        the order of the training data."""
        return sensors.placed(self, n)

    @torch.no_grad()
    def reconstruct(self, values: Any, at: Any, *, noise: float = 0) -> Any:
        """Whole frames from the `values` that sensors read at the grid indices `at`. `noise` is the
        standard deviation of a reading's error.

        `values` is (..., sensor, channel), or it has the training data's layout or labels, with one
        axis of sensors in place of space. The frames then have that layout or those labels too.
        """
        unit, points = self.compact.codec.unit, sensors.points_at(self, at)
        readings, answer = readings_of(self, values, len(points))
        return answer(use.decode(self, sensors.codes_from(self, readings, points, noise) * unit))

    @property
    def energy(self) -> Float[Tensor, " K"]:
        """The share of the training frames' variance that each compact mode has."""
        return self.compact.energy.clone()

    def plot_modes(
        self,
        history: Source = None,
        inputs: Inputs | None = None,
        *,
        modes: int = 6,
        channel: str | int = 0,
        **reading: Any,
    ) -> "Figure":
        """The first modes of the latest state in `history`. The compact form needs no history."""
        from orthosolver.forecast import plots  # only these need matplotlib

        self._require_modes()
        return plots.plot_modes(self, history, inputs, reading, modes, channel)

    def plot_energy(
        self, history: Source = None, inputs: Inputs | None = None, **reading: Any
    ) -> "Figure":
        """Each mode's share, and for the compact form its error by rank beside POD's."""
        from orthosolver.forecast import plots

        self._require_modes()
        return plots.plot_energy(self, history, inputs, reading)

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
    def labels(self) -> xr.Dataset:
        """The coordinates of the training data's grid and channels."""
        return model_labels(self.blueprint.data, self.maps)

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

    def _require_modes(self) -> None:
        if not self.mode_count:
            raise OrthoSolverError(f"this model is {self.blueprint.architecture}, and has no modes")

    def _repr_html_(self) -> str:
        return summary_html(self)


def _require_steps(steps: int, every: int) -> None:
    if steps < 1:
        raise OrthoSolverError(f"steps must be at least 1, not {steps}")
    if not 1 <= every <= steps:
        raise OrthoSolverError(f"every must be from 1 to steps, {steps}, not {every}")
