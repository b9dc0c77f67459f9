"""A trained model, as users hold it."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor, nn

from orthosolver.api import sensors
from orthosolver.api.arguments import opened
from orthosolver.api.assimilate import (
    INTERVAL,
    MEMBERS,
    Assimilated,
    assimilate,
)
from orthosolver.api.coefficients import as_batch, decode, eigenmodes_of, evolve
from orthosolver.api.notebook import summary_html
from orthosolver.api.streams import Stream, forecast_from
from orthosolver.data.io.memory import Source
from orthosolver.models.registry import NetworkClass
from orthosolver.surrogate import storage
from orthosolver.surrogate.base import Decomposed, State, Surrogate
from orthosolver.surrogate.compact import as_compact
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.eigenmodes import Eigenmodes
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.guards import require_as_trained
from orthosolver.surrogate.history import filled
from orthosolver.surrogate.inputs import Inputs, checked_inputs
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.memory import keep_freed_memory
from orthosolver.utils.shapes import Field

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class AnsweringState(State):
    """A state that knows the layout or the labels of the history that it started from."""

    answer: Callable[[Field], Any] = lambda frame: frame
    steps: float = math.inf  # that its inputs last for


class Forecast(NamedTuple):
    """A rollout, and the ends of an interval for each of its values. All three have one form."""

    frames: Any
    low: Any
    high: Any


class Forecaster(nn.Module):
    """A trained model, which `fit` and `load` return. It is a `torch.nn.Module`.

    The methods that the manual lists are public. They work in physical units, with NaN at masked
    points, and `encode`, `decode`, `evolve`, `eigenmodes` and `energy` need the compact form. After
    `fit`, the model also has its learning `curves`, its validation `scores`, and the `settings`
    that repeat the run.

    Each takes whatever `fit` takes, and answers in kind: an array with a tensor of the same layout,
    a file with a Dataset, and an xarray or a pandas object with another. An array may have the
    training data's axes, or be (batch, time, *space, channel), with space in the training data's
    order. `reading` has the keys that say how to read data, such as `axes` and `units`.
    """

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self.surrogate = surrogate
        self.train(surrogate.training)
        self.curves: dict[str, dict[int, float]] = {}
        self.scores: dict[str, dict[str, Any]] = {}
        self.settings: dict[str, Any] = {}

    def rollout(
        self,
        history: Source | Stream,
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

        `history` may be the `state` that `assimilate` gave. The forecast is then the mean of the
        filter's members, as (time, *space, channel), and any interval is from their spread.

        If `history` is a tensor, or an input requires a gradient, the result is differentiable in
        the history, the inputs and the weights. Every step then stays in memory, unless you use
        `torch.no_grad()`.
        """
        _require_steps(steps, every)
        model = self.surrogate if modes is None else with_first(self.surrogate, modes, "modes")
        if isinstance(history, Stream):
            results = forecast_from(
                model, history, steps, inputs or {}, every, interval or INTERVAL
            )
        else:
            with opened(
                model, history, "history", inputs, reading, same_spacing=same_spacing
            ) as door:
                results = door.rollout(steps, every, interval)
        return results[0] if interval is None else Forecast(*results)

    def start(
        self,
        history: Source,
        inputs: Inputs | None = None,
        *,
        steps: int = 1,
        same_spacing: bool = False,
        **reading: Any,
    ) -> State:
        """The state after `history`, to go on from with `step`. The arguments are `rollout`'s, and
        `steps` matters only for inputs that change, which are read for so many steps."""
        _require_steps(steps, 1)
        model, data = self.surrogate, self.config.data
        with opened(model, history, "history", inputs, reading, same_spacing=same_spacing) as door:
            given, named = door.start(steps)
            recent = model.recent(given)
            checked = checked_inputs(named, data, recent, steps)
            require_as_trained(checked, data)
            lasts = steps if data.inputs_change else math.inf
            return AnsweringState(
                **vars(model.start(recent, checked)), answer=door.frame, steps=lasts
            )

    def step(self, state: State) -> State:
        """The state one frame later. The one given stays as it is, so a forecast can branch.

        Its `values` are what the model carries on: normalized frames, or in the compact form their
        latent coordinates. Unlike `rollout`, it does not warn of a blow-up. It is differentiable
        unless you use `torch.no_grad()`.
        """
        if _answering(state).steps <= state.time:
            raise OrthoSolverError(
                f"the state's inputs end after step {state.time}; give `start` more `steps`"
            )
        return self.surrogate.step(state)

    def frame(self, state: State) -> Any:
        """A state's frame, in the layout or with the labels of the history that it started from."""
        return _answering(state).answer(self.surrogate.frame(state))

    def fill(self, record: Source, *, interval: float = INTERVAL, **reading: Any) -> Forecast:
        """The `record` without its gaps and its noise, as `frames`, `low` and `high`. Each frame is
        estimated from those around it. The model's training data must have had gaps or noise."""
        with opened(self.surrogate, record, "record", None, reading, needs_inputs=False) as door:
            return Forecast(*door.mapped(lambda frames: filled(self.surrogate, frames, interval)))

    def decompose(
        self,
        history: Source,
        inputs: Inputs | None = None,
        *,
        same_spacing: bool = False,
        **reading: Any,
    ) -> Decomposed:
        """The modes of the latest state in `history`. A baseline has none."""
        _require_modes(self.surrogate)
        with opened(
            self.surrogate, history, "history", inputs, reading, same_spacing=same_spacing
        ) as door:
            found, is_compact = self.surrogate.decompose(*door.start(1)), self.config.is_compact
            return Decomposed(
                door.by_mode(found.bases, is_change=True)
                if is_compact
                else door.by_patch(found.bases),
                (door.coefficients if is_compact else door.by_patch)(found.coefficients),
                door.by_mode(found.contributions, is_change=True),
                door.frame(found.base),
            )

    def encode(self, frames: Source, **reading: Any) -> Any:
        """The compact form's K latent coordinates of each frame, as (batch, time, K), or (time, K)
        for one run. With labels, their last dimension is `mode`."""
        with opened(self.surrogate, frames, "frames", None, reading, needs_inputs=False) as door:
            return door.encoded(as_compact(self.surrogate).encode)

    def decode(self, coefficients: Any) -> Any:
        """The frames of (..., k) latent coordinates, which are the first k of the K.

        What `encode` gave, or a slice of that, comes back in the layout of the training data, and
        with its labels and units if it has labels. Any others give (..., *space, channel).
        """
        return decode(as_compact(self.surrogate), coefficients)

    def evolve(self, coefficients: Any, steps: int, inputs: Inputs | None = None) -> Any:
        """The latent coordinates that follow these (..., time, K) ones. No frame is decoded."""
        _require_steps(steps, 1)
        return evolve(as_compact(self.surrogate), coefficients, steps, inputs or {})

    def eigenmodes(self, frames: Source = None, **reading: Any) -> Eigenmodes:
        """The frequencies, growth rates and complex modes of the training runs, or of `frames`.
        Noise does not bias them. Runs at different parameters have different ones, so for a model
        with parameters, give the `frames` of one run, which may be its own forecast."""
        found = eigenmodes_of(as_compact(self.surrogate), frames, reading)
        return replace(found, modes=as_batch(found.modes, self.config.data))

    def plot_eigenmodes(
        self, frames: Source = None, *, modes: int = 4, channel: str | int = 0, **reading: Any
    ) -> "Figure":
        """Each wave's frequency, energy and growth rate, and the real parts of the first modes."""
        from orthosolver.api import plots

        model = as_compact(self.surrogate)
        return plots.plot_eigenmodes(model, eigenmodes_of(model, frames, reading), modes, channel)

    def sensors(
        self, n: int, *, noise: Any = None, avoid: Any = None
    ) -> Int[np.ndarray, "sensor axis"]:
        """The grid indices at which to put `n` sensors, the most useful first, with the axes in the
        order of the training data. On a mesh, they are the numbers of its points.

        `noise` is as for `assimilate`, and by default a twentieth of each channel's deviation.
        `avoid` has a flag for each point, which is true where no sensor can go.
        """
        return sensors.sensors(self.surrogate, n, noise, avoid)

    def reconstruct(self, values: Any, at: Any, *, noise: Any = 0) -> Any:
        """Whole frames, each from only the `values` that sensors read at its own time. NaN is a
        missing reading, and `at` and `noise` are as for `assimilate`.

        `values` is (..., sensor, channel), or it has the training data's layout or labels, with one
        axis of sensors in place of space. The frames then have that layout or those labels too.
        """
        return sensors.reconstruct(self.surrogate, values, at, noise)

    def assimilate(
        self,
        readings: Any,
        at: Any = None,
        *,
        noise: Any,
        inputs: Inputs | None = None,
        state: Stream | None = None,
        first: Source = None,
        smooth: bool | int = False,
        estimate: str | Sequence[str] = (),
        interval: float = INTERVAL,
        members: int = MEMBERS,
        seed: int = 0,
    ) -> Assimilated:
        """Follow a system from its sensors' `readings`, with an ensemble Kalman filter.

        `readings` is (time, sensor, channel), with NaN for one that is missing. It may also be a
        table, an xarray object or a file, with times and the sensors' coordinates. `at` is (sensor,
        axis), or (time, sensor, axis) if they move: grid indices, which may be fractional, or a
        mesh's coordinates. A dictionary or a table gives coordinates by name. `noise` is the
        deviation of a reading's error: a number, one for each channel, or one for each reading.

        `state` is that of the last result, to go on from. Without one, the first frame may be any
        usual one, or else any frame of `first`. `inputs` are as for `rollout`, with a value of a
        forcing for each frame. `estimate` names parameters that are not known. With `smooth`, each
        frame also uses the readings of the next ten frames, or of so many as you give.
        """
        return assimilate(
            self.surrogate,
            readings,
            at,
            noise,
            inputs or {},
            state,
            first=first,
            smooth=smooth,
            estimate=estimate,
            interval=interval,
            members=members,
            seed=seed,
        )

    @property
    def energy(self) -> Float[Tensor, " K"]:
        """The share of the training frames' variance that each compact mode has."""
        return as_compact(self.surrogate).network.energy.clone()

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
        from orthosolver.api import plots

        _require_modes(self.surrogate)
        return plots.plot_modes(self.surrogate, history, inputs, reading, modes, channel)

    def plot_energy(
        self, history: Source = None, inputs: Inputs | None = None, **reading: Any
    ) -> "Figure":
        """Each mode's share, and for the compact form its error by rank beside POD's."""
        from orthosolver.api import plots

        _require_modes(self.surrogate)
        return plots.plot_energy(self.surrogate, history, inputs, reading)

    def compile(self) -> Self:  # type: ignore[override]
        """Make later rollouts faster. The first of each batch size waits for torch.compile, which
        keeps its work on disk for the next process."""
        keep_freed_memory()
        for each in self.modules():
            if isinstance(each, FieldSurrogate):
                each.is_compiled = True
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the one file that `orthosolver.load` opens, with the weights as they are now."""
        storage.require_as_built(self.surrogate, path)
        storage.save(self.surrogate, Path(path).expanduser())

    @property
    def reference(self) -> str | None:
        """The name of the reference forecast, if the model is that alone and its network is off."""
        return self.surrogate.reference_name

    @property
    def config(self) -> ModelConfig:
        return self.surrogate.config

    def _repr_html_(self) -> str:
        return summary_html(self.surrogate, self.scores)


class Ensemble(Forecaster):
    """Each member rolls out alone, and the forecast is their mean. Once it is calibrated, their
    disagreement gives its intervals. `members` are models, files or pretrained names."""

    def __init__(self, members: Sequence[Forecaster | str | os.PathLike[str]]) -> None:
        if isinstance(members, str | os.PathLike | Forecaster) or len(members) < 2:
            raise OrthoSolverError("an ensemble needs a list of two or more models")
        models = (
            each if isinstance(each, Forecaster) else load_forecaster(each) for each in members
        )
        super().__init__(EnsembleSurrogate([each.surrogate for each in models]).eval())

    def save(self, path: str | os.PathLike[str]) -> None:
        raise OrthoSolverError(f"{path}: not written; save each of the ensemble's members")


def load_forecaster(
    path: str | os.PathLike[str], network: NetworkClass | None = None
) -> Forecaster:
    return Forecaster(storage.read_model(path, network))


def with_first(model: Surrogate, count: int, key: str) -> Surrogate:
    """The model with only its first modes, as the argument `key` asks."""
    _require_modes(model)
    if not isinstance(count, int | np.integer) or not 1 <= count <= model.mode_count:
        raise OrthoSolverError(f"{key} must be from 1 to {model.mode_count}, not {count!r}")
    is_ordered = not isinstance(model, FieldSurrogate) or model.modal_network.ordered
    if count < model.mode_count and not is_ordered:
        warn(
            f"{key}: this model was trained to predict with all of its modes, and may be far "
            "off with fewer; train one with ordered=True"
        )
    return model.first(count)


def _answering(state: State) -> AnsweringState:
    if not isinstance(state, AnsweringState):
        raise OrthoSolverError(f"state must be from `start` or `step`, not {type(state).__name__}")
    return state


def _require_modes(model: Surrogate) -> None:
    if not model.mode_count:
        raise OrthoSolverError(f"this model is {model.config.architecture}, and has no modes")


def _require_steps(steps: int, every: int) -> None:
    if steps < 1:
        raise OrthoSolverError(f"steps must be at least 1, not {steps}")
    if not 1 <= every <= steps:
        raise OrthoSolverError(f"every must be from 1 to steps, {steps}, not {every}")
