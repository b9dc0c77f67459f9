"""The factors that turn a model's spread into an interval of a given probability."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.forecast import extent
from orthosolver.forecast.extent import Extent
from orthosolver.forecast.guard import has_values
from orthosolver.forecast.spread import KINDS, Kind, kinds_for, with_spreads
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Field, Frames

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
STORED_AS = "calibration."  # starts the names of its tensors in a model's file
# Outside what was seen, in widths of its range: where an interval is twice as wide, and is refused.
DOUBLED_AT, REFUSED_AT = 0.1, 1


@dataclass(frozen=True)
class Calibration:
    kind: Kind
    factors: Float[Tensor, "frame channel level"]  # quantiles of the error over the spread
    weights: float  # `size_of` the model, by which a later change to it shows
    power: float  # of the spread
    trained: Extent  # of the training data
    seen: Extent  # of that and the runs that were calibrated on

    def tensors(self) -> dict[str, Tensor]:
        weights, power = (torch.tensor(x, dtype=torch.float64) for x in (self.weights, self.power))
        named = {self.kind: self.factors.contiguous(), "weights": weights, "power": power}
        named |= {"trained": self.trained.clone(), "seen": self.seen.clone()}
        return {STORED_AS + name: each for name, each in named.items()}

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor], model: Stepper) -> "Calibration | None":
        kind = next((each for each in KINDS if STORED_AS + each in tensors), None)
        if kind is None:
            return None
        factors, weights = tensors[STORED_AS + kind], tensors.get(STORED_AS + "weights")
        shape = (len(model.blueprint.data.channels), len(LEVELS))
        fits = kind in kinds_for(model) and factors.shape[1:] == shape and len(factors)
        described = extent.as_described(model)  # all that the earlier formats have
        trained, seen = (tensors.get(STORED_AS + name, described) for name in ("trained", "seen"))
        if weights is None or not (fits and trained.shape == seen.shape == described.shape):
            raise ValueError("its calibration is not for this model")
        power = float(tensors.get(STORED_AS + "power", 1))
        return cls(kind, factors, weights.item(), power, trained, seen)

    def for_steps(self, steps: int, level: float) -> Float[Tensor, "frame channel"]:
        """Past the calibrated frames, they go on by the power law of the later half of those."""
        above = max(1, next(i for i, each in enumerate(LEVELS) if each >= level))
        share = (level - LEVELS[above - 1]) / (LEVELS[above] - LEVELS[above - 1])
        known = torch.lerp(self.factors[..., above - 1], self.factors[..., above], share)
        if steps <= (last := len(known)):
            return known[:steps]
        warn(
            f"the interval was calibrated on {last} frames, and is extrapolated after them; "
            "calibrate on longer runs to be sure of it"
        )
        half = math.ceil(last / 2)
        power = ((known[-1] / known[half - 1]).log() / math.log(last / half)).nan_to_num(1)
        later = (torch.arange(last + 1, steps + 1) / last)[:, None] ** power.clamp(0, 1)
        return torch.cat([known, known[-1] * later])


def size_of(model: Stepper) -> float:
    return sum(each.detach().abs().sum(dtype=torch.float64).item() for each in model.parameters())


def with_bounds(
    model: Stepper,
    calibration: Calibration | None,
    recent: Frames,
    inputs: Sequence[Tensor],
    steps: int,
    level: float,
) -> Iterator[Field]:
    """Physical frames with three times the channels: the forecast, then its low and high ends."""
    if not (isinstance(level, float) and LEVELS[0] <= level <= LEVELS[-1]):
        raise OrthoSolverError(f"interval must be from {LEVELS[0]} to {LEVELS[-1]}, not {level!r}")
    if calibration is None or not math.isclose(calibration.weights, size_of(model), rel_tol=1e-7):
        cause = (
            "has not been calibrated" if calibration is None else "changed after its calibration"
        )
        raise OrthoSolverError(
            f"interval: this model {cause}; give runs that it did not train on to "
            "orthosolver.calibrate, or to --calibrate"
        )
    return _bounded(model, calibration, recent, inputs, calibration.for_steps(steps, level))


def require_near(
    model: Stepper,
    calibration: Calibration | None,
    recent: Frames,
    inputs: Sequence[Tensor],
    steps: int,
) -> None:
    if calibration is None or not has_values(recent):
        return
    data = model.blueprint.data
    runs = extent.of_runs(data, recent, inputs, steps)
    far, trait = extent.distances(runs, calibration.seen, len(data.channels)).amax(0).max(dim=0)
    if far > REFUSED_AT:
        raise OrthoSolverError(
            f"interval: {extent.names_of(data)[trait]} is far outside all that this model was "
            "trained and calibrated on, so its errors there are unknown; give runs like these to "
            "orthosolver.calibrate, or to --calibrate"
        )


def _bounded(
    model: Stepper,
    calibration: Calibration,
    recent: Frames,
    inputs: Sequence[Tensor],
    factors: Float[Tensor, "frame channel"],
) -> Iterator[Field]:
    data, kind = model.blueprint.data, calibration.kind

    def farthest(runs: Extent) -> Tensor:
        found = extent.distances(runs, calibration.seen, len(data.channels))
        return found.amax(dim=1).view(-1, *[1] * (recent.ndim - 2))

    far = farthest(extent.of_runs(data, recent, inputs, len(factors)))
    forecast = islice(with_spreads(model, recent, inputs, [kind]), len(factors))
    for factor, (frame, spreads) in zip(factors.to(recent), forecast, strict=True):
        centre = model.normalize(frame)
        far = far.maximum(farthest(extent.of_states(centre[:, None])))
        half = factor * spreads[kind] ** calibration.power * (1 + (far / DOUBLED_AT) ** 2)
        # A factor is infinite where too many rollouts blew up in the calibration.
        half = half.nan_to_num(torch.inf, torch.inf)
        low, high = (model.to_physical(centre + sign * half) for sign in (-1, 1))
        yield torch.cat([frame, low.minimum(frame), high.maximum(frame)], dim=-1)
