"""Quantities whose mean over space a model keeps from frame to frame, by its structure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from orthosolver.description.dataset import Description
from orthosolver.support.shapes import Field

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


def corrections(
    invariants: Sequence[Invariant],
    frame: Field,
    before: Field,
    data: Description,
    knees: Mapping[int, float],
) -> Field:
    """What to add everywhere to each channel of `frame`, or to its logarithm, for it to have the
    invariants of `before`. Both are in physical units, and no invariant has a later one's channel.
    `knees` has those of the channels that are read as logarithms.
    """
    now, then = (dict(zip(data.channels, each.unbind(-1), strict=True)) for each in (frame, before))
    space = tuple(range(1, frame.ndim - 1))

    def mean(values: Tensor) -> Tensor:
        return values.mean(space, keepdim=True)

    added = dict.fromkeys(data.channels, torch.zeros_like(mean(frame[..., 0])))
    for each in invariants:
        name, losses = each.channel, [value_of(t, then) - value_of(t, now) for t in each.terms]
        lost = mean(sum(losses[1:], losses[0]))
        if (knee := knees.get(data.channels.index(name))) is not None:
            slope = now[name].clamp_min(knee)  # of the value against its logarithm
            held = mean(value_of(each.terms[0], now | {name: slope}))
            share = (lost / held).clamp_min(-MOST_TAKEN)
            added[name], now[name] = share.log1p(), now[name] + slope * share
        else:
            added[name] = lost / mean(now[each.weight]) if each.weight else lost
            now[name] = now[name] + added[name]
    return torch.stack([*added.values()], dim=-1)
