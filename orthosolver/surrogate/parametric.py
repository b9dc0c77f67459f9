"""A field as a function of its parameters: POD with interpolation, on top of any neural field."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config.architectures import PARAMETRIC
from orthosolver.config.schema import Count, Offset
from orthosolver.nn.kernels import Interpolation, Kernel, Places
from orthosolver.nn.modules import ResidualMLP
from orthosolver.surrogate.calibration import LEVELS, at_level
from orthosolver.utils.shapes import Rows

WIDTH, DEPTH = 64, 4  # of the neural field
ROUNDING = 1e-9  # of a deviation, which no interval is narrower than
POINTS_AT_ONCE = 2**13


@dataclass(frozen=True)
class Parameter:
    name: str
    low: tuple[float, ...]  # of each of its components, in training
    high: tuple[float, ...]
    is_vector: bool


@dataclass(frozen=True)
class ParametricConfig:
    parameters: tuple[Parameter, ...]
    channels: tuple[str, ...]
    shape: tuple[Count, ...]  # of one run, less its channels: (time, *space), or (*space)
    coordinates: Count  # of a point, with its time
    samples: Count
    rank: Offset
    kernel: Kernel
    corrected: bool  # by a neural field
    architecture: str = PARAMETRIC


class NeuralField(nn.Module):
    """From a place, a time and the parameters to the channels there. A front that moves with the
    parameters is one smooth surface to it, where POD needs a mode for each place of the front."""

    coordinates: Float[Tensor, "point coordinate"]  # from -1 to 1

    def __init__(self, points: int, coordinates: int, parameters: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("coordinates", torch.zeros(points, coordinates))
        self.network = ResidualMLP(coordinates + parameters, WIDTH, channels, DEPTH)

    def at(
        self, coordinates: Float[Tensor, "batch coordinate"], places: Places
    ) -> Float[Tensor, "batch channel"]:
        values: Tensor = self.network(torch.cat([coordinates, 2 * places.float() - 1], dim=1))
        return values

    def forward(self, places: Places) -> Rows:
        parts = (
            self.at(each, place.expand(len(each), -1))
            for place in places
            for each in self.coordinates.split(POINTS_AT_ONCE)
        )
        return torch.cat([*parts]).view(len(places), -1)


class ParametricSurrogate(nn.Module):
    """A row is a whole run, flattened. All but `mean` is in deviations of each channel. It is in
    float64, since a smooth problem is interpolated to far more digits than float32 has."""

    mean: Float[Tensor, " value"]  # physical, and NaN where it is masked
    scales: Float[Tensor, " channel"]
    modes: Float[Tensor, "rank value"]
    offset: Float[Tensor, " value"]  # of the neural field, from the mean
    spread: Float[Tensor, " value"]  # of the error, where the interpolation's deviation is 1
    factors: Float[Tensor, " level"]  # that turn a spread into half of an interval

    def __init__(self, config: ParametricConfig) -> None:
        super().__init__()
        self.config, points, channels = config, math.prod(config.shape), len(config.channels)
        count, values = sum(len(each.low) for each in config.parameters), points * channels
        self.interpolation = Interpolation(config.kernel, config.samples, count, config.rank)
        self.field = (
            NeuralField(points, config.coordinates, count, channels) if config.corrected else None
        )
        shapes = dict.fromkeys(("mean", "offset", "spread"), (values,))
        shapes |= {"scales": (channels,), "factors": (len(LEVELS),)}
        for name, shape in (shapes | {"modes": (config.rank, values)}).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def forward(self, places: Places) -> Float[Tensor, "batch *shape channel"]:
        """Physical, in float64."""
        rows: Tensor = self.interpolation(places) @ self.modes + self.offset
        rows = rows if self.field is None else rows + self.field(places)
        return self.mean.view(self._shape) + rows.view(-1, *self._shape) * self.scales

    def half_widths(self, places: Places, level: float) -> Float[Tensor, "batch *shape channel"]:
        rows = (
            at_level(self.factors, level)
            * self.interpolation.deviation(places)[:, None]
            * self.spread
            + ROUNDING
        )
        return rows.view(-1, *self._shape) * self.scales

    @property
    def _shape(self) -> tuple[int, ...]:
        return (*self.config.shape, len(self.config.channels))


def places_of(
    values: Float[Tensor, "sample component"], parameters: tuple[Parameter, ...]
) -> Places:
    ends = [[n for each in parameters for n in getattr(each, end)] for end in ("low", "high")]
    low, high = values.new_tensor(ends)
    return torch.div(values - low, (high - low).where(high > low, torch.inf))
