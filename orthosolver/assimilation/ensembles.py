"""Ensembles of a model's states: drawn from its prior, stepped with its errors, and kept sane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.assimilation.analysis import Analysis
from orthosolver.assimilation.probes import masked_in
from orthosolver.data.metadata.dataset import Input
from orthosolver.data.metadata.statistics import limits_around
from orthosolver.surrogate.base import State, Surrogate
from orthosolver.surrogate.inputs import inputs_from
from orthosolver.surrogate.prior import combined, mixtures, prior_of
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.shapes import Field

# Times a step's error on validation data. Those errors go on from step to step, and are larger
# from a state that is not quite one of the system's.
OWN_ERROR, ALONG_THE_STATES = 1.5, 1.0
DRIFT = 0.002  # of an unknown parameter in a frame, as a share of its range
CELLS_PER_MEMBER, FEWEST_CELLS = 1.0, 6.0  # of the correlation length, that a reading reaches
AS_ANY = 0.4  # of the usual deviation


@dataclass(frozen=True)
class Members:
    values: Float[Tensor, "member frame *values"]  # as a `State` has them
    unknowns: Float[Tensor, "member parameter"]  # from 0 to 1 over each one's range in training

    def turned(self, turn: Float[Tensor, "member member"]) -> "Members":
        def mixed(own: Tensor) -> Tensor:
            mean = own.mean(dim=0)
            return mean + combined(turn, own - mean)

        return Members(mixed(self.values), mixed(self.unknowns))


class Ensembles:
    """`unknown` are the parameters that each member has its own guess at."""

    def __init__(self, model: Surrogate, unknown: Sequence[Input], size: int) -> None:
        self._model, self._prior, self.unknown, self._size = model, prior_of(model), unknown, size
        data, states = model.config.data, self._prior.states
        blank = torch.zeros_like(masked_in(model), dtype=states.dtype)
        self._origin = blank.masked_fill(masked_in(model), torch.nan).view(1, 1, *data.grid, -1)
        is_alike = "shift" in model.config.symmetries and not (model.config.is_compact or data.mask)
        self._rings = [axis for axis, wraps in enumerate(data.periodic, 2) if wraps and is_alike]
        self._mean = states.mean(dim=[0, *self._rings], keepdim=True)
        self._anomalies = (states - self._mean).nan_to_num()
        ratio = self._prior.errors.square().mean() / self._anomalies.square().mean()
        self._error_share = ratio.sqrt().nan_to_num(0, 0).clamp_max(0.1).item()
        if model.config.is_compact:
            ends = states.flatten(0, 1).aminmax(dim=0)
            self._limits = limits_around(ends.min, ends.max)
        else:
            ranges = model.normalize(model.scaling.mean.new_tensor(data.ranges).T)
            self._limits = limits_around(*ranges.nan_to_num(-math.inf))

    def radius(self, members: Members) -> float:
        """Past twice this distance, a reading changes nothing. Members that are as unlike as any
        states agree only over the states' own length, and members that are close agree farther."""
        data, length = self._model.config.data, self._prior.length.item()
        if length == math.inf:
            return math.inf
        cells = (CELLS_PER_MEMBER * len(members.values)) ** (1 / len(data.mesh_axes or data.grid))
        ratio = members.values.var(dim=0).nanmean() / self._anomalies.square().mean()
        unlike = (ratio.sqrt() / AS_ANY).nan_to_num(1).clamp_max(1).item()
        return float(length * FEWEST_CELLS**unlike * max(cells, FEWEST_CELLS) ** (1 - unlike) / 2)

    def first(
        self, known: Float[Tensor, "state *values"] | None, generator: torch.Generator
    ) -> Members:
        """For `nearest` to choose from: the `known` states that the first frame may be, or the
        usual ones. A compact model's are cheap, so it has them all."""
        if known is None:
            count = len(self._prior.states) if self._model.config.is_compact else 0
            return self.usual(max(count, self._size), generator)
        rows = torch.arange(max(len(known), self._size)) % len(known)
        values = known[rows, None].repeat_interleave(self._prior.states.shape[1], dim=1)
        return self._shaken(self.of(values, generator), generator)

    def usual(self, count: int, generator: torch.Generator) -> Members:
        """As if nothing had been read."""
        states = self._prior.states
        if self._model.config.is_compact:
            order = torch.randperm(len(states), generator=generator)
            values = states[order[torch.arange(count) % len(states)]]
        else:
            values = self._mean + self._mixed(self._anomalies, count, generator)
        return self.confined(self.of(values, generator))

    def of(self, values: Tensor, generator: torch.Generator) -> Members:
        """With guesses from all over each unknown parameter's range."""
        ranks = torch.rand(len(values), len(self.unknown), generator=generator).argsort(dim=0)
        return Members(values, ((ranks + 0.5) / len(values)).to(values))

    def nearest(self, pool: Members, analysis: Analysis, generator: torch.Generator) -> Members:
        """The first ensemble. From more states than that, it keeps the few whose readings are
        nearest, since a Kalman update cannot choose between unlike states."""
        if len(pool.values) == self._size:
            return pool
        gaps = (analysis.expected - analysis.readings).norm(dim=1)
        near = pool.values[gaps.argsort()[: max(2, round(math.sqrt(len(gaps)) / 2))]]
        values = near.mean(dim=0) + mixtures(near - near.mean(dim=0), self._size, generator)
        return self.of(values, generator)

    def advanced(
        self, members: Members, inputs: Sequence[Tensor], step: int, generator: torch.Generator
    ) -> Members:
        """A frame later. A member that blows up takes the place of the others' mean."""
        model, data = self._model, self._model.config.data
        parts, size = [], rollout_batch_size(model, 1)
        for values, unknowns in zip(
            members.values.split(size), members.unknowns.split(size), strict=True
        ):
            guesses = dict(zip(self.unknown, self.parameters(unknowns).T, strict=True))
            given = zip(data.inputs, inputs_from(inputs, data, step), strict=True)
            own = [guesses.get(kind, each) for kind, each in given]
            parts.append(model.advanced(values, self.origins(len(values)), own))
        values = torch.cat(parts)
        is_sane = (values.isfinite() | members.values.isnan()).flatten(1).all(dim=1)
        if not is_sane.all():
            values[~is_sane] = (values[is_sane] if is_sane.any() else members.values).mean(dim=0)
        return self._shaken(Members(values, members.unknowns), generator)

    def _shaken(self, members: Members, generator: torch.Generator) -> Members:
        count = len(members.values)
        errors = OWN_ERROR * self._mixed(self._prior.errors[:, None], count, generator)
        shake = (
            ALONG_THE_STATES * self._error_share * self._mixed(self._anomalies, count, generator)
        )
        values = members.values + shake
        values[:, -1:] += errors
        drift = DRIFT * torch.randn(members.unknowns.shape, generator=generator)
        return self.confined(Members(values, members.unknowns + drift.to(values)))

    def inflated(self, members: Members, logarithm: float) -> Members:
        def spread(own: Tensor) -> Tensor:
            return torch.lerp(own.mean(dim=0), own, math.exp(logarithm / 2))

        return Members(spread(members.values), members.unknowns)

    def widened(self, members: Members, usual: Members, share: float) -> Members:
        """With that share of the `usual` variance added."""
        pairs = zip(vars(members).values(), vars(usual).values(), strict=True)
        return Members(*(own + math.sqrt(share) * (more - more.mean(dim=0)) for own, more in pairs))

    def confined(self, members: Members) -> Members:
        """To a margin around the training data, outside which the model knows nothing."""
        return Members(members.values.clamp(*self._limits), members.unknowns.clamp(-0.1, 1.1))

    def frames(self, members: Members) -> Field:
        """Normalized."""
        values = members.values
        if not self._model.config.is_compact:
            return values[:, -1]
        return self._model.normalize(
            self._model.frame(State(values, self.origins(len(values)), ()))
        )

    def parameters(
        self, unknowns: Float[Tensor, "... parameter"]
    ) -> Float[Tensor, "... parameter"]:
        """In physical units."""
        columns = [
            each.low * (each.high / each.low) ** own
            if each.logarithmic
            else each.low + (each.high - each.low) * own
            for each, own in zip(self.unknown, unknowns.unbind(-1), strict=True)
        ]
        return torch.stack(columns, dim=-1) if columns else unknowns

    def origins(self, count: int) -> Tensor:
        """Blank frames, with the model's mask."""
        return self._origin.expand(count, *self._origin.shape[1:])

    def _mixed(self, rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """Moved along any axis on which the law is the same everywhere, so that a few samples
        stand for many."""
        mixed = mixtures(rows, count, generator)
        if not self._rings:
            return mixed
        shifts = [torch.randint(mixed.shape[a], (count,), generator=generator) for a in self._rings]
        pairs = zip(mixed.split(1), torch.stack(shifts, dim=1).tolist(), strict=True)
        moved = torch.cat([each.roll(own, self._rings) for each, own in pairs])
        return moved - moved.mean(dim=0)
