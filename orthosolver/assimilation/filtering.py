"""An ensemble Kalman filter around a trained model.

The members start as any of the usual states. After each step, they get errors like the model's own
on validation data, and their spread is inflated by the factor under which the last readings were
likeliest. A reading acts only nearby while the members are unlike, and farther as they come to
agree. Both distances go by the length over which training frames are correlated. An unknown
parameter is one more value of each member.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from orthosolver.assimilation.analysis import Analysis, gaspari_cohn
from orthosolver.assimilation.ensembles import Ensembles, Members
from orthosolver.assimilation.placement import unresolved
from orthosolver.assimilation.probes import Probes
from orthosolver.data.metadata.statistics import limits_around
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.places import distances, every_place

IMPOSSIBLE = 8  # deviations, of the noise past the data's range, or of a lone innovation
ADRIFT = 25  # the usual squared innovation, from which it is the filter that is off
MEDIAN_SQUARE = 0.455  # of a normal variable
MOST_INFLATION, ITS_RATE, ITS_MEMORY, LEAST_INFORMATION = 2.0, 0.3, 0.98, 20.0
MEMORY, ALARM = 0.7, 4.0  # of the running misfit, and the deviations by which it may exceed 1
LOST_FROM = 0.03  # of the usual variance, that it takes to explain the readings
SPIN_UP = 30  # frames, in which a filter is still finding the system
WIDENINGS = tuple(10.0 ** (-n / 2) for n in range(13))


@dataclass(frozen=True)
class FilterState:
    """All that a filter knows after its last reading. Its size does not grow with the past."""

    members: Members
    seed: int = 0
    time: int = 0  # the frames that it has been through
    inflation: float = 0.0  # the logarithm of the factor on the members' variance at each frame
    information: float = 0.0  # on that, from the last readings
    misfit: float = 1.0  # of the last readings


@dataclass(frozen=True)
class Reading:
    values: Float[Tensor, "sensor channel"]  # normalized, with NaN for a missing one
    noise: Float[Tensor, "sensor channel"]  # normalized too
    probes: Probes


@dataclass
class Estimate:
    """Of one frame. Later readings still change its members, if the filter smooths."""

    members: Members
    left_out: list[tuple[int, int]] = field(default_factory=list)  # by sensor and channel
    was_lost: bool = False


class Filter:
    def __init__(self, model: Surrogate, ensembles: Ensembles, state: FilterState) -> None:
        self.state, self._model, self._ensembles = state, model, ensembles
        self._radius = ensembles.radius(state.members)
        self._places = every_place(model) if self._radius < math.inf else None
        ranges = model.scaling.mean.new_tensor(model.config.data.ranges)
        self._limits = limits_around(*model.normalize(ranges.T).nan_to_num(-math.inf))

    def estimates(
        self, readings: Iterator[Reading | None], inputs: Sequence[Tensor], lag: int
    ) -> Iterator[Estimate]:
        """For each frame, from the readings up to `lag` frames later."""
        waiting: deque[Estimate] = deque()
        for step, reading in enumerate(readings):
            state = self.state
            seed = int(np.random.default_rng([state.seed, state.time, 7]).integers(2**63))
            generator, members = torch.Generator().manual_seed(seed), state.members
            if state.time:
                members = self._ensembles.advanced(members, inputs, step, generator)
            waiting.append(Estimate(members))
            if reading is not None:
                self._update(waiting, reading, generator)
            self.state = replace(self.state, members=waiting[-1].members, time=state.time + 1)
            if len(waiting) > lag:
                yield waiting.popleft()
        yield from waiting

    def _update(
        self, waiting: deque[Estimate], reading: Reading, generator: torch.Generator
    ) -> None:
        now, state, ensembles = waiting[-1], self.state, self._ensembles
        self._radius = ensembles.radius(now.members)
        noise = reading.noise.hypot(unresolved(self._model))
        is_given = ~reading.values.isnan() & reading.probes.sees
        low, high = self._limits[0] - IMPOSSIBLE * noise, self._limits[1] + IMPOSSIBLE * noise
        is_used = is_given & (reading.values >= low) & (reading.values <= high)

        def analysis_of(members: Members) -> Analysis:
            expected = (reading.probes.read(ensembles.frames(members)) / noise)[:, is_used]
            taper = self._taper(reading.probes.places[is_used.nonzero()[:, 0]], reading, is_used)
            return Analysis(expected.double(), (reading.values / noise)[is_used].double(), taper)

        if is_used.any():
            if not state.time:
                now.members = ensembles.nearest(now.members, analysis_of(now.members), generator)
            now.members = ensembles.inflated(now.members, state.inflation)
            analysis = analysis_of(now.members)
            is_fit, misfit = self._screened(analysis)
            state = replace(state, misfit=MEMORY * state.misfit + (1 - MEMORY) * misfit)
            if not is_fit.all():
                is_used[is_used.clone()] = is_fit
                analysis = analysis_of(now.members) if is_fit.any() else analysis
        now.left_out = [(s, c) for s, c in (is_given & ~is_used).nonzero().tolist()]
        if not is_used.any():
            self.state = state
            return
        chance = math.sqrt(2 / len(analysis.readings) * (1 - MEMORY) / (1 + MEMORY))
        if state.misfit > 1 + max(ALARM * chance, 0.5):
            usual = ensembles.usual(len(now.members.values), generator)
            more = analysis_of(usual).covariance
            share = max((0.0, *WIDENINGS), key=lambda each: analysis.log_likelihood(each * more))
            now.members = ensembles.widened(now.members, usual, share)
            self._radius = ensembles.radius(now.members)
            now.was_lost = share >= LOST_FROM and state.time >= SPIN_UP
            analysis = analysis_of(now.members)
        self.state = _with_inflation(state, analysis)
        turn = _rotation(len(now.members.values), generator)
        for each in waiting:
            each.members = self._updated(each.members, analysis, reading, is_used).turned(turn)
        now.members = ensembles.confined(now.members)

    def _screened(self, analysis: Analysis) -> tuple[Bool[Tensor, " reading"], float]:
        """Which readings can be true, and their misfit. One that is far off while the others fit is
        false. If most are, or go on being so, it is the filter that is wrong."""
        squares = analysis.surprises.square()
        others = squares.median().item() / MEDIAN_SQUARE if len(squares) > 2 else 0
        usual = max(others, self.state.misfit**2)
        is_fit = squares <= IMPOSSIBLE**2 * (usual if usual > ADRIFT else 1)
        if is_fit.all():
            return is_fit, min(analysis.misfit, IMPOSSIBLE**2)
        counted = squares[is_fit] if len(squares) > 2 else squares
        return is_fit, counted.clamp_max(IMPOSSIBLE**2).mean().item()

    def _updated(
        self, members: Members, analysis: Analysis, reading: Reading, is_used: Tensor
    ) -> Members:
        values, places = members.values, self._places
        by_point = values.movedim(1, -2).flatten(1) if places is not None else values.flatten(1)
        if places is None:
            changed = analysis.updated(by_point, None).view_as(values)
        else:
            each = by_point.shape[1] // len(places)

            def taper(some: slice) -> Tensor:
                points = torch.arange(by_point.shape[1], device=places.device)[some] // each
                found = self._taper(places[points[0] : points[-1] + 1], reading, is_used)
                assert found is not None
                return found[points - points[0]]

            moved = analysis.updated(by_point, taper)
            changed = moved.view(values.movedim(1, -2).shape).movedim(-2, 1)
        return Members(changed, analysis.updated(members.unknowns, None))

    def _taper(self, places: Tensor, reading: Reading, is_used: Tensor) -> Tensor | None:
        """Against each reading. A small ensemble has correlations by chance between far places."""
        if self._places is None:
            return None
        apart = distances(self._model, places, reading.probes.places)
        return gaspari_cohn(apart / self._radius)[:, is_used.nonzero()[:, 0]]


def _with_inflation(state: FilterState, analysis: Analysis) -> FilterState:
    """A step of Newton's towards the factor under which the last readings were likeliest."""
    slope, information = analysis.towards_the_likeliest_spread()
    total = ITS_MEMORY * state.information + information
    change = max(-0.1, min(0.1, slope / (total + LEAST_INFORMATION))) * ITS_RATE
    inflation = max(0, min(math.log(MOST_INFLATION), state.inflation + change))
    return replace(state, inflation=inflation, information=total)


def _rotation(count: int, generator: torch.Generator) -> Float[Tensor, "member member"]:
    """At random, with the mean and the covariance kept. Or a few members come to hold all the
    spread."""
    bases = []
    for _ in range(2):
        columns = torch.randn(count, count, generator=generator)
        columns[:, 0] = 1
        bases.append(torch.linalg.qr(columns).Q[:, 1:])
    turn: Tensor = bases[0] @ bases[1].T
    return turn
