"""What `orthosolver export` traces: the rollout, and the three parts of the compact form."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor, nn

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import as_compact
from orthosolver.utils.shapes import Field, Frames, Latent, LatentFrames


class Part(nn.Module):
    """A method of the model, without the checks of its arguments' values, which a graph cannot
    hold."""

    output = "frames"

    def __init__(self, model: Surrogate, steps: int) -> None:
        super().__init__()
        self.model, self._steps, self._data = model, steps, model.config.data
        if model.maps.mask is not None:
            self._mask = torch.tensor(model.maps.mask)

    def names(self) -> list[str]:
        """With a prefix, so that no name of the user's meets one of the graph's own."""
        return ["history", *(f"inputs.{each.name}" for each in self._data.inputs)]

    def examples(self, batch: int) -> tuple[Tensor, ...]:
        return _examples(self.model, self._steps, batch)

    def scaled(self, output: Tensor) -> Tensor:
        """In standard deviations."""
        return self.model.normalize(output)

    def _masked(self, frames: Frames) -> Frames:
        return frames if self.model.maps.mask is None else frames.masked_fill(self._mask, torch.nan)

    def _frames_in(self, frames: Frames) -> Frames:
        ordered = _moved(frames, self._data.roles, self._data.layout.space, last=True)
        return self.model.normalize(self._masked(ordered))

    def _frames_out(self, frames: Frames) -> Frames:
        return _moved(frames, self._data.layout.space, self._data.roles, last=True)

    def _inputs_in(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        data = self._data
        return [
            each if kind.is_parameter else _moved(each, data.roles, data.layout.space, last=False)
            for kind, each in zip(data.inputs, inputs, strict=True)
        ]


class Rollout(Part):
    def forward(self, *arguments: Tensor) -> Frames:
        history, *inputs = arguments
        frames = self.model.frames_after(self._frames_in(history), self._inputs_in(inputs))
        return self._frames_out(torch.stack([*islice(frames, self._steps)], dim=1))


class Encoder(Part):
    output = "coefficients"

    def names(self) -> list[str]:
        return ["frames"]

    def examples(self, batch: int) -> tuple[Tensor, ...]:
        return (super().examples(batch)[0][:, -1],)

    def scaled(self, output: Tensor) -> Tensor:
        return output / as_compact(self.model).autoencoder.unit / _usual_size(self.model)

    def forward(self, *arguments: Tensor) -> Latent:
        autoencoder = as_compact(self.model).autoencoder
        return autoencoder.encode(self._frames_in(arguments[0])) * autoencoder.unit


class Step(Encoder):
    output = "later"

    def names(self) -> list[str]:
        return ["coefficients", *Part.names(self)[1:]]

    def examples(self, batch: int) -> tuple[Tensor, ...]:
        frames = self.model.config.encoding.frames_read
        return (_usual(self.model, batch, frames), *Part.examples(self, batch)[1:])

    def forward(self, *arguments: Tensor) -> LatentFrames:
        model, (recent, *inputs) = as_compact(self.model), arguments
        unit = model.autoencoder.unit
        return model.latent_after(recent / unit, self._inputs_in(inputs), self._steps) * unit


class Decoder(Part):
    def names(self) -> list[str]:
        return ["coefficients"]

    def examples(self, batch: int) -> tuple[Tensor, ...]:
        return (_usual(self.model, batch, 1)[:, 0],)

    def forward(self, *arguments: Tensor) -> Field:
        autoencoder = as_compact(self.model).autoencoder
        frames = self.model.to_physical(autoencoder.decode(arguments[0] / autoencoder.unit))
        return self._frames_out(self._masked(frames))


def _usual(model: Surrogate, batch: int, frames: int) -> LatentFrames:
    network = as_compact(model).network
    return network.kept[:batch, None].repeat(1, frames, 1) * network.autoencoder.unit


def _usual_size(model: Surrogate) -> Tensor:
    return as_compact(model).autoencoder.pod.total.clamp_min(1e-30)


def _moved(values: Tensor, to: Sequence[str], order: Sequence[str], *, last: bool) -> Tensor:
    """With its space axes in another order. They end it, but for any `last` axis of channels."""
    places = range(-len(order) - last, -last)
    return values.movedim([places[order.index(axis)] for axis in to], [*places])


def _examples(model: Surrogate, steps: int, batch: int) -> tuple[Tensor, ...]:
    """Smooth waves of the training data's size, and inputs from inside their range."""
    data, generator = model.config.data, torch.Generator().manual_seed(batch)
    grid = data.batch_layout.shape[2:-1]
    axes = torch.meshgrid([torch.arange(n) / n for n in grid], indexing="ij")
    angle = 2 * torch.pi * torch.stack(axes).sum(dim=0)[..., None]
    phase = 6 * torch.rand(batch, 1, *[1] * len(data.grid), len(data.channels), generator=generator)
    frames = torch.sin(angle + phase).repeat_interleave(model.config.encoding.frames_read, dim=1)
    inputs = [
        torch.empty(batch, *[steps] * each.changes, *(() if each.is_parameter else grid)).uniform_(
            each.low, each.high, generator=generator
        )
        for each in data.inputs
    ]
    return (model.to_physical(frames), *inputs)
