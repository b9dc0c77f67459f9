"""Ask a trained network whether the data has the symmetries that it was given.

If the law has a symmetry, what a symmetric network leaves of the next frame has it too. A force at
one place or a slow drift breaks that in the same way in every window, even if it is far smaller
than the network's own errors, which differ from window to window.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from scipy import stats
from torch import Tensor

from orthosolver.config.schema import Symmetry
from orthosolver.data.prepared import read_split
from orthosolver.nn.modules import sharing
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.inputs import checked_inputs, stack_inputs
from orthosolver.surrogate.scoring import stored_cases
from orthosolver.transforms.symmetry import GroupAction
from orthosolver.utils.shapes import Field

MOST_WINDOWS, FEWEST_WINDOWS, MOST_PATCHES = 64, 4, 2**16
WAVENUMBERS = 4  # over which a law's dependence on the place is sought
CHANCE = 0.01  # that a true symmetry is refuted
ROUNDING = 1e-4

Moments = Float[Tensor, "*space term channel"]


@torch.no_grad()
def refuted(model: FieldSurrogate, claims: Sequence[Symmetry], prepared: Path) -> list[Symmetry]:
    """Those of the `claims` against which the training and validation data speak."""
    periodic, found = model.config.data.periodic, {claim: list[Tensor]() for claim in claims}
    for frame, left in left_by(model, claims, prepared) if claims else ():
        own = _moments(frame, left, periodic)
        for claim, breaches in found.items():
            if claim == "shift":
                breaches.append(_waves_in(own, periodic))
                continue
            pairs = torch.stack([frame, frame + left], dim=1)
            moved = (
                model.averaging.moved(turn, pairs, None)[0]
                for turn in _turns([claim], len(periodic))
            )
            others = (_moments(each[:, 0], each[:, 1] - each[:, 0], periodic) for each in moved)
            breaches.append(torch.stack([(own - each).flatten(0, -3).mean(0) for each in others]))
    return [claim for claim, breaches in found.items() if _is_no_chance(breaches)]


def left_by(
    model: FieldSurrogate, claims: Sequence[Symmetry], prepared: Path
) -> Iterator[tuple[Field, Field]]:
    """For each of some windows: normalized frames, and what the model leaves of the next ones."""
    data, read = model.config.data, model.config.encoding.frames_read
    turns = _turns(claims, len(data.grid))
    symmetric = sharing(model, averaging=replace(model.averaging, actions=turns))
    splits = [read_split(prepared, name) for name in ("train", "validation")]
    windows = [(split, index) for split in splits for index in range(len(split))]
    windows = windows[:: math.ceil(len(windows) / MOST_WINDOWS)]
    patches = len(windows) * len(turns) * math.prod(data.grid) / math.prod(model.patch)
    steps = range(0, data.frames_out, math.ceil(data.frames_out * patches / MOST_PATCHES))
    for split, index in windows:
        history, truth, inputs = stored_cases(model, split, np.array([index]))
        frames = model.normalize(torch.cat([history[:, -read:], truth], dim=1))
        recent = torch.cat([frames[:, step : step + read] for step in steps])
        checked = checked_inputs(inputs, data, frames, data.frames_out)
        given = [
            each for s in steps if (each := stack_inputs(checked, data, frames, s)) is not None
        ]
        conditions = torch.cat(given) if given else None
        (later,) = symmetric.predict(recent, conditions)
        left = frames[0, [step + read for step in steps]] - later
        yield recent[:, -1].nan_to_num(), left.nan_to_num()


def _turns(claims: Sequence[Symmetry], dimensions: int) -> list[GroupAction]:
    axes = range(dimensions)
    orders = [None, *[*permutations(axes)][1:]] if "swap" in claims else [None]
    flags = product((False, True)[: 1 + ("mirror" in claims)], repeat=dimensions)
    mirrors = [tuple(axis for axis in axes if flipped[axis]) for flipped in flags]
    return [
        GroupAction(order, mirrored, (0,) * dimensions)
        for order, mirrored in product(orders, mirrors)
    ]


def _moments(frame: Field, left: Field, periodic: Sequence[bool]) -> Moments:
    """The mean of `left` times a constant, the value, its square, and its differences."""
    terms = [torch.ones_like(frame[..., :1]), frame, frame.square()]
    for axis in (axis for axis, is_periodic in enumerate(periodic, start=1) if is_periodic):
        before, after = frame.roll(1, axis), frame.roll(-1, axis)
        terms += [after - before, after + before - 2 * frame]
    return torch.einsum("b...t,b...c->...tc", torch.cat(terms, dim=-1), left) / len(frame)


def _waves_in(moments: Moments, periodic: Sequence[bool]) -> Float[Tensor, " moment"]:
    axes = [axis for axis, is_periodic in enumerate(periodic) if is_periodic]
    walls = [axis for axis, is_periodic in enumerate(periodic) if not is_periodic]
    waves = torch.fft.fftn(moments.mean(walls, keepdim=True) if walls else moments, dim=axes)
    for axis in axes:
        most = min(WAVENUMBERS // len(axes), (waves.shape[axis] - 1) // 2)
        waves = waves.roll(most, axis).narrow(axis, 0, 2 * most + 1)
    waves = waves.flatten(0, -3)
    return torch.view_as_real(waves[: len(waves) // 2]).flatten()  # the others mirror these


def _is_no_chance(by_window: Sequence[Tensor]) -> bool:
    """Student's test of whether any has a mean other than 0, with Bonferroni's correction."""
    if len(by_window) < FEWEST_WINDOWS:
        return False
    values = torch.stack([*by_window]).flatten(1).double()
    means, spreads = values.mean(dim=0), values.std(dim=0)
    # One that a symmetry leaves as it is has only rounding, which may well be of one sign.
    counts = spreads > ROUNDING * max(spreads.tolist(), default=0)
    # The windows of one run are alike, and so count for less.
    alike = ((values[1:] - means) * (values[:-1] - means)).mean(dim=0) / spreads**2
    alike = alike.clamp(0, 1)
    scores = (means.abs() / spreads * (len(values) * (1 - alike) / (1 + alike)).sqrt())[counts]
    chance = 2 * stats.t.sf(max(scores.tolist(), default=0), len(values) - 1)
    return bool(chance * max(1, len(scores)) < CHANCE)
