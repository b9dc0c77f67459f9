"""Quantities whose mean over space a model keeps from frame to frame, by its structure."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from orthosolver.nn.geometry import Grid
from orthosolver.transforms.scaling import Scaling
from orthosolver.utils.shapes import Field, Uniform

MOST_TAKEN = 0.9  # of a channel that is read as a logarithm, which has to stay positive


@dataclass(frozen=True)
class Term:
    factor: float
    channels: tuple[str, ...]  # that are multiplied

    def __str__(self) -> str:
        return " ".join([f"{self.factor:.4g}"] * (self.factor != 1) + list(self.channels))


@dataclass(frozen=True)
class Invariant:
    """`channel`, times the positive channel `weight` if there is one, plus `others`.

    It is linear in `channel`, so one uniform correction of that channel restores it.
    """

    channel: str
    weight: str | None = None
    others: tuple[Term, ...] = ()

    @property
    def terms(self) -> tuple[Term, ...]:
        return (Term(1, (*filter(None, [self.weight]), self.channel)), *self.others)

    def __str__(self) -> str:
        return " + ".join(map(str, self.terms))


def value_of(term: Term, channels: dict[str, Tensor]) -> Tensor:
    first, *others = (channels[name] for name in term.channels)
    return term.factor * math.prod(others, start=first)


@dataclass(frozen=True)
class Conservation:
    """It comes last on the way out. No invariant has a later one's channel."""

    invariants: tuple[Invariant, ...]
    scaling: Scaling
    channels: tuple[str, ...]

    def restored(self, frame: Field, before: Field, grid: Grid) -> Field:
        """`frame`, with the invariants that `before` has. Both are normalized."""
        if not self.invariants:
            return frame
        added = self._corrections(self.scaling.decode(frame), self.scaling.decode(before), grid)
        return frame + added.to(frame) / self.scaling.std

    def _corrections(self, frame: Field, before: Field, grid: Grid) -> Uniform:
        """What to add everywhere to each channel of a physical frame, or to its logarithm."""
        now, then = (dict(zip(self.channels, x.unbind(-1), strict=True)) for x in (frame, before))
        added = dict.fromkeys(self.channels, torch.zeros_like(grid.mean(frame[..., 0])))
        for each in self.invariants:
            name, losses = each.channel, [value_of(t, then) - value_of(t, now) for t in each.terms]
            lost = grid.mean(sum(losses[1:], losses[0]))
            if (knee := self.scaling.logarithms.knees.get(self.channels.index(name))) is not None:
                slope = now[name].clamp_min(knee)  # of the value against its logarithm
                held = grid.mean(value_of(each.terms[0], now | {name: slope}))
                share = (lost / held).clamp_min(-MOST_TAKEN)
                added[name], now[name] = share.log1p(), now[name] + slope * share
            else:
                added[name] = lost / grid.mean(now[each.weight]) if each.weight else lost
                now[name] = now[name] + added[name]
        return torch.stack([*added.values()], dim=-1)
