"""Why UPT learns nothing in 2D: is its latent space too small, or can it not find the places?"""

import math
from typing import Any, ClassVar

import torch
from jaxtyping import Float
from torch import Tensor

import orthosolver
from benchmarks import study
from benchmarks.fresh import simulated
from orthosolver.models.baselines.upt import UPT, Perceiver
from orthosolver.nn.attention import Tokens
from orthosolver.nn.geometry import positions

SHARED: dict[str, Any] = {"steps": 600, "lr": 0.002, "batch_size": 4, "floor": "none"}
SHARED |= {"space_stride": 2, "frames_in": 10, "frames_out": 10, "frames_read": 1, "device": "cpu"}
NARROW: dict[str, Any] = {"patch": 4}
WIDE: dict[str, Any] = {"patch": 8, "window": 1, "width": 128}


class NearbyPerceiver(Perceiver):
    """It takes its queries and its tokens to lie on square grids, and favours near pairs."""

    def forward(self, queries: Float[Tensor, "query width"], tokens: Tokens) -> Tokens:
        sides = (math.isqrt(count) for count in (len(queries), tokens.shape[1]))
        here, there = (positions(torch.empty(1, n, n, 1)).flatten(0, 1) for n in sides)
        bias = -4 * len(there) * torch.cdist(here, there).square()
        output: Tokens = self.block(queries.expand(len(tokens), -1, -1), self.norm(tokens), bias)
        return output


class NearbyUPT(UPT):
    by_dimension: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, inputs: int, outputs: int, periodic: list[bool], width: int = 48, window: int = 2
    ) -> None:
        super().__init__(inputs, outputs, periodic, width=width, window=window)
        self.compress, self.read = NearbyPerceiver(width, 4), NearbyPerceiver(width, 4)


def main() -> None:
    path, record = simulated("reaction2d", 40, 20, seed=1), study.provenance()
    for name, model, size in (
        ("as it is", UPT, NARROW),
        ("with room for the whole frame", UPT, WIDE),
        ("with near pairs favoured", NearbyUPT, NARROW),
        ("with both", NearbyUPT, WIDE),
    ):
        scores = orthosolver.fit(path, model=model, **SHARED | size).scores["validation"]
        record[name] = {key: scores[key] for key in ("rel_l2", "persistence_rel_l2")}
    study.keep("upt", "reaction2d", record)


if __name__ == "__main__":
    main()
