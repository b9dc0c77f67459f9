"""Error bars: guesses at the size of each value's error, and the factors that turn such a spread
into an interval of a given probability."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias, get_args

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.nn.modules import sharing
from orthosolver.surrogate import extent
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.extent import Extent
from orthosolver.surrogate.guards import has_values, require_as_trained
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.shapes import Field, Frames

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
STORED_AS = "calibration."  # starts the names of its tensors in a model's file
# Outside what was seen, in widths of its range: where an interval is twice as wide, and is refused.
DOUBLED_AT, REFUSED_AT = 0.1, 1

# The same everywhere; the fine detail of the changes so far; or how far other forecasts lie.
Kind: TypeAlias = Literal["constant", "roughness", "disagreement"]
KINDS: tuple[Kind, ...] = get_args(Kind)

SHARE_OF_THE_MEAN = 0.1  # that every point gets, since errors travel
SMALLEST = 1e-7  # the rounding of a normalized value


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
    def among(cls, tensors: Mapping[str, Tensor], model: Surrogate) -> "Calibration | None":
        kind = next((each for each in KINDS if STORED_AS + each in tensors), None)
        if kind is None:
            return None
        factors, weights = tensors[STORED_AS + kind], tensors.get(STORED_AS + "weights")
        shape = (len(model.config.data.channels), len(LEVELS))
        fits = kind in kinds_for(model) and factors.shape[1:] == shape and len(factors)
        described = extent.as_described(model)  # all that the earlier formats have
        trained, seen = (tensors.get(STORED_AS + name, described) for name in ("trained", "seen"))
        if weights is None or not (fits and trained.shape == seen.shape == described.shape):
            raise ValueError("its calibration is not for this model")
        power = float(tensors.get(STORED_AS + "power", 1))
        return cls(kind, factors, weights.item(), power, trained, seen)

    def for_steps(self, steps: int, level: float) -> Float[Tensor, "frame channel"]:
        """Past the calibrated frames, they go on by the power law of the later half of those."""
        known = at_level(self.factors, level)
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


def require_level(level: float) -> None:
    if not (isinstance(level, float) and LEVELS[0] <= level <= LEVELS[-1]):
        raise OrthoSolverError(f"interval must be from {LEVELS[0]} to {LEVELS[-1]}, not {level!r}")


def at_level(factors: Float[Tensor, "... level"], level: float) -> Float[Tensor, "..."]:
    require_level(level)
    above = max(1, next(i for i, each in enumerate(LEVELS) if each >= level))
    share = (level - LEVELS[above - 1]) / (LEVELS[above] - LEVELS[above - 1])
    return torch.lerp(factors[..., above - 1], factors[..., above], share)


def size_of(model: Surrogate) -> float:
    return sum(each.detach().abs().sum(dtype=torch.float64).item() for each in model.parameters())


def with_bounds(
    model: Surrogate, recent: Frames, inputs: Sequence[Tensor], steps: int, level: float
) -> Iterator[Field]:
    """Physical frames with three times the channels: the forecast, then its low and high ends."""
    calibration = model.calibration
    if calibration is None or not math.isclose(calibration.weights, size_of(model), rel_tol=1e-7):
        cause = (
            "has not been calibrated" if calibration is None else "changed after its calibration"
        )
        raise OrthoSolverError(
            f"interval: this model {cause}; give runs that it did not train on to "
            "orthosolver.calibrate, or to --calibrate"
        )
    return _bounded(model, calibration, recent, inputs, calibration.for_steps(steps, level))


def forecasts_after(
    model: Surrogate,
    recent: Frames,
    inputs: Sequence[Tensor],
    steps: int,
    every: int,
    interval: float | None,
) -> Iterator[Field]:
    """For a user. With an `interval`, its low ends follow the channels, and then its high ones."""
    require_as_trained(inputs, model.config.data)
    if interval is None:
        return islice(model.frames_after(recent, inputs, every), steps // every)
    bounded = with_bounds(model, recent, inputs, steps, interval)
    _require_near(model, recent, inputs, steps)
    return islice(bounded, every - 1, None, every)


def _require_near(model: Surrogate, recent: Frames, inputs: Sequence[Tensor], steps: int) -> None:
    if (calibration := model.calibration) is None or not has_values(recent):
        return
    data = model.config.data
    runs = extent.of_runs(data, recent, inputs, steps)
    far, trait = extent.distances(runs, calibration.seen, len(data.channels)).amax(0).max(dim=0)
    if far > REFUSED_AT:
        raise OrthoSolverError(
            f"interval: {extent.names_of(data)[trait]} is far outside all that this model was "
            "trained and calibrated on, so its errors there are unknown; give runs like these to "
            "orthosolver.calibrate, or to --calibrate"
        )


def _bounded(
    model: Surrogate,
    calibration: Calibration,
    recent: Frames,
    inputs: Sequence[Tensor],
    factors: Float[Tensor, "frame channel"],
) -> Iterator[Field]:
    data, kind = model.config.data, calibration.kind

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


def kinds_for(model: Surrogate) -> tuple[Kind, ...]:
    has_others = isinstance(model, EnsembleSurrogate) or any(model.grid.periodic)
    return KINDS if has_others else KINDS[:-1]


def with_spreads(
    model: Surrogate, recent: Frames, inputs: Sequence[Tensor], kinds: Collection[Kind]
) -> Iterator[tuple[Field, dict[Kind, Field]]]:
    """Each physical frame, and its spreads in normalized units."""
    grid, before = model.grid.under(recent), recent[:, -1]
    sides, rough = [2 * side + 1 for side in model.patch], torch.zeros_like(before)

    def spread(squares: Field) -> Field:
        squares = squares.masked_fill(recent[:, -1].isnan(), 0)
        mean = grid.mean(squares)
        total = grid.moving_mean(squares, sides) + SHARE_OF_THE_MEAN * mean + SMALLEST**2
        return total.sqrt().nan_to_num(torch.inf, torch.inf)

    for physical, others in _with_others(model, recent, inputs, "disagreement" in kinds):
        frame, spreads = model.normalize(physical), dict[Kind, Field]()
        if "constant" in kinds:
            spreads["constant"] = torch.ones_like(frame)
        if "roughness" in kinds:
            change, before = (frame - before).nan_to_num(), frame
            rough = rough + grid.fine_detail(change, [1] * len(sides)).square()
            spreads["roughness"] = spread(rough)
        if "disagreement" in kinds:
            gaps = torch.stack([model.normalize(each) - frame for each in others])
            spreads["disagreement"] = spread(gaps.square().mean(dim=0))
        yield physical, spreads


def _with_others(
    model: Surrogate, recent: Frames, inputs: Sequence[Tensor], wanted: bool
) -> Iterator[tuple[Field, Sequence[Field]]]:
    """An ensemble's are its members. For one model, a forecast from a shifted state should be the
    shifted forecast; but its patches then fall elsewhere, so it errs as much, and differently."""
    if isinstance(model, EnsembleSurrogate):
        by_member = map(model.frames_of_members, model.states_after(recent, inputs))
        return ((each.mean(dim=0), each.unbind()) for each in by_member)
    frames, data = model.frames_after(recent, inputs), model.config.data
    if not wanted:
        return ((frame, ()) for frame in frames)
    shifts = [
        side // 2 | 1 if on else 0 for side, on in zip(model.patch, data.periodic, strict=True)
    ]
    space = range(-len(shifts), 0)
    fields = [
        values if each.is_parameter else values.roll(shifts, [*space])
        for each, values in zip(data.inputs, inputs, strict=True)
    ]
    axes, back = [axis - 1 for axis in space], [-shift for shift in shifts]
    # With no averaging, since the mean over several actions may be the same from either state.
    twin = sharing(model)
    twin.configure(symmetries=())
    twins = twin.frames_after(recent.roll(shifts, axes), fields)
    return ((frame, [other.roll(back, axes)]) for frame, other in zip(frames, twins, strict=True))
