"""What a simulator states about its problem."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.data.readers import FileLayout
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field

Centres: TypeAlias = Float[np.ndarray, "points"]
Start: TypeAlias = Float[np.ndarray, "*space channel"]

MOST_STEPS_PER_FRAME = 20_000  # PDEBench's own initial conditions take at most 1,500


@dataclass(frozen=True)
class Equation:
    layout: FileLayout
    channels: tuple[str, ...]
    domain: tuple[float, float]  # of the first axis; the others start there too, with its spacing
    grid: tuple[int, ...]
    frame_interval: float
    draw: Callable[[Centres, np.random.Generator], Start]
    evolve: Callable[..., Iterator[Field]]  # the frames after a start, without end
    dtype: torch.dtype
    batch: int  # on a CPU: few enough trajectories for a step to stay in the cache
    stream: int  # sets this equation's random numbers apart
    attributes: Mapping[str, float] = field(default_factory=dict)
    nonnegative: tuple[str, ...] = ()
    # The range that each is drawn from. `evolve` takes them by name, with a value for each run.
    parameters: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    keeps_start: bool = True  # as the first frame
    settling_frames: int = 0  # that are left out after a random start

    @property
    def centres(self) -> Centres:
        low, high = self.domain
        return low + (high - low) * (np.arange(self.grid[0]) + 0.5) / self.grid[0]

    def random_start(self, seed: int, index: int) -> Start:
        # PDEBench seeds its group files with default_rng(index). NumPy ignores trailing zeros in
        # a seed, so it is their nonzero stream that keeps ours off the published test split.
        return self.draw(self.centres, np.random.default_rng([seed, index, self.stream]))

    def random_parameters(self, seed: int, index: int) -> dict[str, float]:
        rng = np.random.default_rng([seed, index, self.stream, 1])
        return {name: rng.uniform(*ends) for name, ends in self.parameters.items()}


class TooManyStepsError(OrthoSolverError):
    def __init__(self) -> None:
        super().__init__(
            f"a frame needs more than {MOST_STEPS_PER_FRAME:,} time steps; the values are far "
            "outside the benchmark's range"
        )
