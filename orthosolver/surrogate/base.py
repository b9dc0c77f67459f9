"""The interface of every trained model: a state, a step to the next, and the frame of a state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import torch
import xarray as xr
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.data.labels import model_labels
from orthosolver.data.metadata.dataset import Maps
from orthosolver.models.registry import NetworkClass
from orthosolver.nn.geometry import Grid
from orthosolver.nn.mesh import MeshGeometry, Unstructured
from orthosolver.nn.patches import patch_shape
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.inputs import Inputs, check_history, checked_inputs, require_positive
from orthosolver.transforms.scaling import Logarithms, Scaling
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, Frames

if TYPE_CHECKING:
    from orthosolver.surrogate.calibration import Calibration
    from orthosolver.surrogate.prior import Prior


LEAST_WEIGHT = 1e-8  # of the mean, so that a weight can be divided by


@dataclass(frozen=True)
class State:
    """Where a forecast stands. `step` makes a new one, so any state can be kept and gone on
    from."""

    values: Any  # normalized frames, latent coordinates, or the states of an ensemble's members
    origin: Frames  # the normalized frames that it started from, with their grid and mask
    inputs: Sequence[Tensor]  # checked, and from the first step on
    time: int = 0  # the steps that have been taken
    conditions: Tensor | None = None  # the last step's inputs, as the dynamics model reads them


@dataclass(frozen=True)
class Decomposed:
    """A state's modes, and what each adds to the next frame.

    `contributions` is (batch, K, *space, channel), in physical units. Mode k's is the prediction
    from the first k modes less that from the first k - 1. `base` is the prediction with no mode,
    so `base + contributions.sum(1)` is the next frame.

    In a field form, `bases` is (batch, K, *patches, width) and `coefficients` is (batch, K,
    *patches), both inside the network. In the compact form, `bases` is the state's own modes, as
    (batch, K, *space, channel), and `coefficients` is its latent coordinates, as (batch, K).

    Those are the shapes for a history of (batch, time, *space, channel). For any other, the fields
    have its layout or its labels, with the modes in place of time.
    """

    bases: Any
    coefficients: Any
    contributions: Any  # each on top of the modes before it
    base: Any  # the next frame with every mode switched off


class Surrogate(nn.Module, ABC):
    """Frames are normalized, unless a method says otherwise, and a masked point is NaN. Nothing
    here checks a value against the training data, which `Forecaster` does."""

    network_class: NetworkClass | None = None  # a user's
    roots: Float[Tensor, "*space 1"] | None  # of the cells' sizes, if the model weighs by those

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        data, key = config.data, f"networks.{config.architecture}.log_channels"
        logarithmic = data.channel_indices(config.encoding.log_channels, key)
        knees = dict(zip(logarithmic, config.knees or [0.0] * len(logarithmic), strict=True))
        self.config, self._maps = config, Maps()
        self.register_buffer("roots", None, persistent=False)
        self.calibration: Calibration | None = None
        self.prior: Prior | None = None
        self.scaling, self.grid = Scaling(data, Logarithms(knees)), Grid(data.grid, data.periodic)
        self.mesh = MeshGeometry(data.grid[0], len(data.mesh_axes)) if data.mesh_axes else None
        if self.mesh is not None:
            self.grid = Unstructured(data.grid, data.periodic, self.mesh)
        self.patch = patch_shape(data.grid, config.encoding.patch, padded=config.padded)

    @property
    def maps(self) -> Maps:
        return self._maps

    @maps.setter
    def maps(self, maps: Maps) -> None:
        self._maps = maps
        if self.config.data.weighted and maps.weights is not None:
            sizes = torch.tensor(maps.weights, device=self.device).clamp_min(LEAST_WEIGHT)
            self._weigh(sizes.sqrt()[..., None])

    def _weigh(self, roots: Tensor) -> None:
        self.roots = roots

    def settle_on(self, maps: Maps) -> None:
        """For a new model, whose geometry is yet to be worked out."""
        self.maps = maps
        if self.mesh is not None:
            assert maps.mesh is not None
            assert maps.weights is not None
            self.mesh.fit(maps.mesh, maps.weights)

    def as_scored(self, frames: Frames | Field) -> Frames | Field:
        """So that a plain norm is that of `rel_l2`, which weighs by the cells' sizes on a mesh."""
        return frames if self.mesh is None or self.roots is None else frames * self.roots.to(frames)

    def configure(self, **changes: Any) -> None:
        """Change entries of the config on which the shapes of the weights do not depend."""
        self.config = replace(self.config, **changes)

    def start(self, recent: Frames, inputs: Sequence[Tensor]) -> State:
        """From what `recent` gives, and checked `inputs`."""
        recent = self.completed(recent, inputs)
        return State(self.values_of(recent), recent, inputs)

    def step(self, state: State) -> State:
        """One frame later."""
        if not state.time or self.config.data.inputs_change:
            state = replace(state, conditions=self._conditions(state))
        return replace(state, values=self._advance(state), time=state.time + 1)

    @abstractmethod
    def frame(self, state: State) -> Field:
        """The state's latest, in physical units."""

    @abstractmethod
    def _advance(self, state: State) -> Any:
        """The values of the next state."""

    def values_of(self, frames: Frames) -> Any:
        """As a state has them."""
        return frames

    @property
    def values_shape(self) -> tuple[int, ...]:
        """For one frame."""
        return (*self.grid.shape, len(self.config.data.channels))

    def advanced(self, values: Tensor, origin: Frames, inputs: Sequence[Tensor]) -> Tensor:
        """A state's values a frame later, as a new start would have them."""
        later: Tensor = self.step(State(values, origin, inputs)).values
        return later

    def _conditions(self, state: State) -> Tensor | None:
        return None

    def states_after(self, recent: Frames, inputs: Sequence[Tensor]) -> Iterator[State]:
        """For as long as any forcing among the checked `inputs` lasts."""
        state = self.start(recent, inputs)
        while True:
            yield (state := self.step(state))

    def frames_after(
        self, recent: Frames, inputs: Sequence[Tensor], every: int = 1
    ) -> Iterator[Field]:
        """In physical units."""
        return map(self.frame, islice(self.states_after(recent, inputs), every - 1, None, every))

    def rollout(self, history: Frames, steps: int, inputs: Inputs | None = None) -> Frames:
        """In physical units."""
        recent = self.recent(history)
        checked = checked_inputs(inputs or {}, self.config.data, recent, steps)
        return torch.stack([*islice(self.frames_after(recent, checked), steps)], dim=1)

    @property
    def mode_count(self) -> int:
        """A model that has modes also has `decompose` and `first`."""
        return 0

    def decompose(self, history: Frames, inputs: Inputs | None = None) -> Decomposed:
        """Of the last of these physical frames."""
        raise NotImplementedError

    def first(self, count: int) -> Self:
        """A model that shares these weights, and has only the first modes."""
        raise NotImplementedError

    @property
    def reference_name(self) -> str | None:
        """That of the reference forecast, if the model is that alone and its network is off."""
        return None

    @property
    def patches_per_step(self) -> int:
        """The work that a step is for one run."""
        return math.prod(self.grid.shape) // math.prod(self.patch)

    @property
    def device(self) -> torch.device:
        return self.scaling.mean.device

    @property
    def labels(self) -> xr.Dataset:
        """The coordinates of the training data's grid and channels."""
        return model_labels(self.config.data, self.maps)

    def normalize(self, physical: Frames) -> Frames:
        return self.scaling.encode(physical)

    def to_physical(self, normalized: Frames | Field) -> Frames | Field:
        return self.scaling.decode(normalized)

    def recent(self, history: Frames) -> Frames:
        """The `latest` frames, normalized."""
        return self.normalize(self.latest(history))

    def latest(self, history: Frames) -> Frames:
        """The physical frames that the model reads, or as many of them as there are."""
        config, data = self.config, self.config.data
        patch = (1,) * len(data.grid) if config.padded else self.patch
        check_history(history, data, config.fewest_frames, patch)
        if config.tied_by and tuple(history.shape[2:-1]) != data.grid:
            raise OrthoSolverError(
                f"history has the grid {tuple(history.shape[2:-1])}; this model has "
                f"{config.tied_by} for {data.grid} alone"
            )
        latest = history[:, -config.encoding.frames_read :]
        for channel in self.scaling.positive:
            require_positive(latest[..., channel], "history", data.channels[channel])
        return latest

    def completed(self, recent: Frames, inputs: Sequence[Tensor]) -> Frames:
        """With an estimate of any earlier frames that the model reads and `recent` lacks."""
        read, share = self.config.encoding.frames_read, self.config.first_change
        if recent.shape[1] >= read or share is None:
            return recent
        first = recent[:, :1]
        from_rest = self.normalize(next(self.frames_after(torch.cat([first] * read, 1), inputs)))
        change = share * (from_rest[:, None] - first)
        earlier = [first - back * change for back in range(read - recent.shape[1], 0, -1)]
        return torch.cat([*earlier, recent], dim=1)
