"""The compact form's model: an autoencoder, and a solver that advances the latent coordinates at
a cost that does not depend on the grid."""

import math
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.parsing import Whole, between
from orthosolver.config.schema import Depth, FrameCount, ModeCount, Rank, Width
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.models.autoencoder import Autoencoder, ChannelScaling, Refiner
from orthosolver.nn.modules import GatedMLP, zeroed
from orthosolver.nn.pod import Pod
from orthosolver.transforms.scaling import scaled_input
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Field, Latent, LatentFrames, LatentInputs, Rows

LayerCount: TypeAlias = Annotated[Whole, between(0, 64)]

KEPT_FRAMES = 1024

FIELD_MODES = 8
FAINTEST = 1e-3  # of the first mode's spread, so that rounding is never magnified


class LatentModel(nn.Module):
    """The parts, and their settings. Training fits the autoencoder first, and then the solver."""

    energy: Float[Tensor, " K"]  # each mode's share of the variance
    errors: Float[Tensor, "2 K"]  # ours and POD's by rank, on validation data
    kept: Float[Tensor, "frame K"]  # the coordinates of some training frames, in random order

    def __init__(
        self,
        data: Metadata,
        frames_read: int,
        patch: int,
        *,
        K: ModeCount = 16,
        rank: Rank = 128,
        width: Width = 128,
        depth: LayerCount = 3,
        local_width: Width = 48,
        local_depth: LayerCount = 0,
        solver_width: Width = 64,
        solver_depth: Depth = 2,
        leap: FrameCount = 1,
        scaling: ChannelScaling = "auto",
    ) -> None:
        super().__init__()
        if leap > 1 and (frames_read > 1 or data.inputs_change):
            raise SettingError(
                "leap", "must be 1 beside a forcing, a cycle, or frames_read above 1"
            )
        self.scaling = scaling
        refiner = Refiner(data, K, patch, local_width, local_depth) if local_depth else None
        self.autoencoder, self.reader = (
            Autoencoder(data, K, rank, width, depth, refiner),
            InputReader(data),
        )
        self.solver = Solver(K, frames_read, self.reader.count, solver_width, solver_depth, leap)
        for name, shape in {"energy": (K,), "errors": (2, K), "kept": (KEPT_FRAMES, K)}.items():
            self.register_buffer(name, torch.zeros(shape))

    def confined(self, latent: Latent, margin: float) -> Latent:
        """To the range of each coordinate in training, and to that of their norm."""
        low, high = self.kept.amin(dim=0), self.kept.amax(dim=0)
        inside = latent.clamp(low - margin * (high - low), high + margin * (high - low))
        longest = (1 + margin) * self.kept.norm(dim=1).max()
        shrunk: Latent = inside / (inside.norm(dim=1, keepdim=True) / longest).clamp_min(1)
        return shrunk


class Solver(nn.Module):
    """A linear step, and a network that learns what it leaves. One evaluation goes up to `leap`
    frames ahead. A leap of more than one frame reads one frame, and has no linear step."""

    spread: Float[Tensor, " K"]
    change: Float[Tensor, "leap K"]  # the RMS change over each number of frames
    unit: Float[Tensor, "leap K"]  # the same for what the linear step leaves
    linear: Float[Tensor, "read K"]

    def __init__(self, K: int, frames: int, inputs: int, width: int, depth: int, leap: int) -> None:
        super().__init__()
        self.frames, self.leap, read = frames, leap, frames * K + inputs + 1
        self.network = nn.Sequential(
            nn.Linear(read, width),
            *(_GatedLayer(width) for _ in range(depth)),
            zeroed(nn.Linear(width, K)),
        )
        for name, shape in {"spread": (K,), "change": (leap, K), "unit": (leap, K)}.items():
            self.register_buffer(name, torch.ones(shape))
        self.register_buffer("linear", torch.zeros(read, K))

    def forward(
        self, recent: LatentFrames, inputs: LatentInputs, ahead: Int[Tensor, " batch"]
    ) -> Latent:
        read = self.read(recent, inputs, ahead)
        output: Latent = self.network(read)
        return recent[:, -1] + read @ self.linear + output * self.unit[ahead - 1]

    def read(
        self, recent: LatentFrames, inputs: LatentInputs, ahead: Int[Tensor, " batch"]
    ) -> Float[Tensor, "batch read"]:
        """The last column is the length of the leap, and so is 1 where that is always one frame."""
        changes = (recent[:, 1:] - recent[:, :-1]) / self.change[0]
        length = ahead[:, None].to(recent) * (2 / self.leap) - 1
        return torch.cat([changes.flatten(1), recent[:, -1] / self.spread, inputs, length], dim=1)

    def step_matrix(self) -> Float[Tensor, "K frames*K"]:
        """The linear step, from each change and the last coordinates as they are."""
        scales = torch.cat([self.change[0].repeat(self.frames - 1), self.spread])
        return (self.linear[: len(scales)].double() / scales[:, None]).T


def followed_by(recent: LatentFrames, latent: Latent) -> LatentFrames:
    return torch.cat([recent[:, 1:], latent[:, None]], dim=1)


class _GatedLayer(nn.Module):
    """Its gates multiply pairs of values, as the terms of a Galerkin model do."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = GatedMLP(width, width, functional.gelu)

    def forward(self, state: Float[Tensor, "batch width"]) -> Float[Tensor, "batch width"]:
        update: Tensor = self.layer(state)
        return state + update


class InputReader(nn.Module):
    def __init__(self, data: Metadata) -> None:
        super().__init__()
        self._data, fields = data, sum(not each.is_parameter for each in data.inputs)
        self.pod = Pod(fields * math.prod(data.grid), FIELD_MODES) if fields else None
        self.count = len(data.inputs) - fields + len(data.cycles) + FIELD_MODES * bool(fields)

    def forward(self, values: Sequence[Tensor], like: Tensor) -> LatentInputs:
        """`values` are for one step, in physical units: (batch,), or (batch, *space)."""
        pairs = zip(self._data.inputs, values, strict=True)
        parts = [
            scaled_input(each, own[:, None].to(like)) for each, own in pairs if each.is_parameter
        ]
        if (pod := self.pod) is not None:
            least = (FAINTEST * pod.spread[0]).clamp_min(FAINTEST)
            coefficients = pod.anomalies(self.rows(values).to(like)) @ pod.modes.T
            parts.append(coefficients / pod.spread.maximum(least))
        return torch.cat([like.new_zeros(like.shape[0], 0), *parts], dim=1)

    def rows(self, values: Sequence[Tensor]) -> Rows:
        pairs = zip(self._data.inputs, values, strict=True)
        fields = [scaled_input(each, own) for each, own in pairs if not each.is_parameter]
        return torch.stack(fields, dim=-1).flatten(1)

    def at_step(self, checked: Sequence[Tensor], step: int, batch: int) -> list[Tensor]:
        """From the inputs of a rollout."""
        values = []
        for each, own in zip(self._data.inputs, checked, strict=True):
            space = () if each.is_parameter else self._data.grid
            own = own.select(-1 - len(space), step) if each.changes else own
            values.append(own.expand(batch, *space))
        return values

    def unstacked(self, stacked: Field) -> list[Tensor]:
        """From inputs that lie side by side on the grid."""
        pairs = zip(self._data.inputs, stacked.unbind(-1), strict=True)
        return [own.flatten(1)[:, 0] if each.is_parameter else own for each, own in pairs]
