"""The compact form, in which a frame is K latent coordinates. docs/method.md describes it."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.models.autoencoder import Autoencoder
from orthosolver.models.latent import LatentModel, followed_by
from orthosolver.nn.modules import sharing
from orthosolver.surrogate.base import Decomposed, State, Surrogate
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.guards import guard_frames, require_as_trained
from orthosolver.surrogate.inputs import Inputs, as_tensor, checked_inputs
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, Frames, Latent, LatentFrames, LatentInputs

VALUES_AT_ONCE = 2**20


class CompactSurrogate(Surrogate):
    """Its state is the latent coordinates of the frames that the solver reads. Those stay as they
    are until a whole leap has been taken, so the frames inside one cost nothing unless asked for.

    The coordinates that users see are in physical units, which `autoencoder.unit` converts.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        encoding = config.encoding
        self.network = LatentModel(
            config.data, encoding.frames_read, encoding.patch, **config.settings
        )
        self._decoded = self.autoencoder.K

    @property
    def autoencoder(self) -> Autoencoder:
        return self.network.autoencoder

    def _weigh(self, roots: Tensor) -> None:
        self.roots = self.autoencoder.roots = roots

    def frame(self, state: State) -> Field:
        frame = self.to_physical(self.autoencoder.decode(self._latest(state)[:, : self._decoded]))
        if not self.config.data.mask:
            return frame
        return frame.masked_fill(state.origin[:, -1].isnan(), torch.nan)

    def values_of(self, frames: Frames) -> LatentFrames:
        latent = self.autoencoder.encode(frames.flatten(0, 1))
        return torch.unflatten(latent, 0, (-1, frames.shape[1]))

    @property
    def values_shape(self) -> tuple[int, ...]:
        return (self.autoencoder.K,)

    def advanced(self, values: Tensor, origin: Frames, inputs: Sequence[Tensor]) -> Tensor:
        return followed_by(values, self._latest(self.step(State(values, origin, inputs))))

    def _conditions(self, state: State) -> LatentInputs:
        reader = self.network.reader
        values = reader.at_step(state.inputs, state.time, state.values.shape[0])
        inputs: LatentInputs = reader(values, state.values)
        return inputs

    def _advance(self, state: State) -> LatentFrames:
        leap, recent = self.network.solver.leap, cast(LatentFrames, state.values)
        return recent if (state.time + 1) % leap else followed_by(recent, self._ahead(state, leap))

    def _latest(self, state: State) -> Latent:
        ahead = state.time % self.network.solver.leap
        return self._ahead(state, ahead) if ahead else cast(Latent, state.values[:, -1])

    def _ahead(self, state: State, frames: int) -> Latent:
        lengths = torch.full((state.values.shape[0],), frames, device=state.values.device)
        latent: Latent = self.network.solver(state.values, state.conditions, lengths)
        margin = self.config.confined
        return latent if margin is None else self.network.confined(latent, margin)

    @property
    def mode_count(self) -> int:
        return self._decoded

    def first(self, count: int) -> Self:
        return sharing(self, _decoded=count)

    def decompose(self, history: Frames, inputs: Inputs | None = None) -> Decomposed:
        recent = self.recent(history)
        state = self.start(recent, checked_inputs(inputs or {}, self.config.data, recent))
        latest, masked = self._latest(state), recent[:, -1:].isnan()
        now, following = (
            self.to_physical(self.autoencoder.by_rank(each)).masked_fill(masked, torch.nan)
            for each in (latest, self._latest(self.step(state)))
        )
        coefficients = latest * self.autoencoder.unit
        return Decomposed(now.diff(dim=1), coefficients, following.diff(dim=1), following[:, 0])

    def encode(self, frames: Frames) -> LatentFrames:
        """From physical frames, which are checked."""
        frames = guard_frames(frames, self.config.data, self.maps.mask, self.scaling.positive)
        return self.values_of(self.normalize(frames)) * self.autoencoder.unit

    def decode(
        self, coefficients: Tensor | np.ndarray
    ) -> Float[Tensor, "*batch_and_space channel"]:
        """To physical frames, from the first of their coordinates."""
        autoencoder, latent = self.autoencoder, self._accepted(coefficients, least=0)
        rows = latent.reshape(latent.shape[:-1].numel(), latent.shape[-1])
        size = max(1, VALUES_AT_ONCE // len(autoencoder.pod.mean))
        frames = self.to_physical(torch.cat([*map(autoencoder.decode, rows.split(size))]))
        return self._masked(frames).view(*latent.shape[:-1], *frames.shape[1:])

    def linear_field(self, coefficients: Float[np.ndarray, "batch k"]) -> Field:
        """What these coefficients of POD's add to a frame, in physical units."""
        autoencoder = self.autoencoder
        modes = autoencoder.pod.modes[: coefficients.shape[1]]
        field = autoencoder.frames(modes.new_tensor(coefficients) @ modes) * self.scaling.std
        return self._masked(field)

    def _masked(self, frames: Field) -> Field:
        if self.maps.mask is None:
            return frames
        return frames.masked_fill(torch.tensor(self.maps.mask, device=self.device), torch.nan)

    def projected(self, frames: Frames, count: int) -> Float[Tensor, "batch time count"]:
        """POD's first coefficients of physical frames, which are checked."""
        frames = guard_frames(frames, self.config.data, self.maps.mask, self.scaling.positive)
        found = self.autoencoder.projected(self.normalize(frames).flatten(0, 1), count)
        return torch.unflatten(found, 0, (len(frames), -1))

    def evolve(self, coefficients: Tensor | np.ndarray, steps: int, inputs: Inputs) -> LatentFrames:
        data, K, frames = self.config.data, self.autoencoder.K, self.network.solver.frames
        latent = self._accepted(coefficients, least=K)
        if latent.ndim != 3 or latent.shape[1] < frames or not len(latent):
            raise OrthoSolverError(
                f"coefficients has shape {tuple(latent.shape)}; this model takes (batch, time of "
                f"at least {frames}, {K})"
            )
        blank = latent.new_zeros(()).expand(len(latent), 1, *data.grid, 1)
        checked = checked_inputs(inputs, data, blank, steps)
        for each, values in zip(data.inputs, checked, strict=True):
            may_lack = data.mask and not each.is_parameter
            if values.isinf().any() or (values.isnan().any() and not may_lack):
                raise OrthoSolverError(f"inputs has NaN or infinite values in {each.name}")
        require_as_trained(checked, data)
        return self.latent_after(latent[:, -frames:], checked, steps) * self.autoencoder.unit

    def latent_after(
        self, recent: LatentFrames, inputs: Sequence[Tensor], steps: int
    ) -> LatentFrames:
        """In the autoencoder's own units, with `inputs` that have been checked."""
        state, later = State(recent, recent, inputs), []
        for _ in range(steps):
            later.append(self._latest(state := self.step(state)))
        return torch.stack(later, dim=1)

    def _accepted(self, coefficients: Tensor | np.ndarray, least: int) -> Tensor:
        """In the autoencoder's own units."""
        K, unit, values = self.autoencoder.K, self.autoencoder.unit, as_tensor(coefficients)
        if not values.ndim or not least <= values.shape[-1] <= K:
            raise OrthoSolverError(
                f"coefficients has shape {tuple(values.shape)}; its last axis must hold "
                f"{'all' if least else 'the first of the'} {K} latent coordinates of a frame"
            )
        if not values.isfinite().all():
            raise OrthoSolverError("coefficients has NaN or infinite values")
        return values.to(unit) / unit


def as_compact(model: Surrogate) -> CompactSurrogate:
    if not isinstance(model, CompactSurrogate):
        raise OrthoSolverError(
            f"this model is {model.config.architecture}, which does not turn a frame into latent "
            'coordinates; train one with model="compact"'
        )
    return model
