"""Advance the K numbers, at a cost that does not depend on the grid."""

from collections.abc import Callable, Iterator
from itertools import count

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.compact.shapes import CodeFrames, Codes, Settings
from orthosolver.layers.pointwise import GatedMLP, zeroed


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
            *(_Block(width) for _ in range(depth)),
            zeroed(nn.Linear(width, K)),
        )
        for name, shape in {"spread": (K,), "change": (leap, K), "unit": (leap, K)}.items():
            self.register_buffer(name, torch.ones(shape))
        self.register_buffer("linear", torch.zeros(read, K))

    def forward(self, recent: CodeFrames, inputs: Settings, ahead: Int[Tensor, " batch"]) -> Codes:
        read = self.read(recent, inputs, ahead)
        output: Codes = self.network(read)
        return recent[:, -1] + read @ self.linear + output * self.unit[ahead - 1]

    def read(
        self, recent: CodeFrames, inputs: Settings, ahead: Int[Tensor, " batch"]
    ) -> Float[Tensor, "batch read"]:
        """The last column is the length of the leap, and so is 1 where that is always one frame."""
        changes = (recent[:, 1:] - recent[:, :-1]) / self.change[0]
        length = ahead[:, None].to(recent) * (2 / self.leap) - 1
        return torch.cat([changes.flatten(1), recent[:, -1] / self.spread, inputs, length], dim=1)

    def step_matrix(self) -> Float[Tensor, "K frames*K"]:
        """The linear step, from each change and the last numbers as they are."""
        scales = torch.cat([self.change[0].repeat(self.frames - 1), self.spread])
        return (self.linear[: len(scales)].double() / scales[:, None]).T

    def codes_after(
        self,
        recent: CodeFrames,
        inputs: Callable[[int], Settings],
        every: int,
        confine: Callable[[Codes], Codes],
    ) -> Iterator[Codes]:
        """`inputs` takes the step, from 0. A frame's numbers do not depend on `every`."""
        for step in count():
            ahead, is_wanted = step % self.leap + 1, (step + 1) % every == 0
            if is_wanted or ahead == self.leap:
                lengths = torch.full((recent.shape[0],), ahead, device=recent.device)
                codes = confine(self(recent, inputs(step), lengths))
                if is_wanted:
                    yield codes
                if ahead == self.leap:
                    recent = followed_by(recent, codes)


def followed_by(recent: CodeFrames, codes: Codes) -> CodeFrames:
    return torch.cat([recent[:, 1:], codes[:, None]], dim=1)


class _Block(nn.Module):
    """Its gates multiply pairs of values, as the terms of a Galerkin model do."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = GatedMLP(width, width, functional.gelu)

    def forward(self, state: Float[Tensor, "batch width"]) -> Float[Tensor, "batch width"]:
        update: Tensor = self.layer(state)
        return state + update
