"""What a simulator states about its problem, and the initial conditions that several share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.data.io import FileLayout
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field

Centres: TypeAlias = Float[np.ndarray, "points"]
Start: TypeAlias = Float[np.ndarray, "*space channel"]

MOST_STEPS_PER_FRAME = 20_000  # PDEBench's own initial conditions take at most 1,500

Line: TypeAlias = Float[np.ndarray, "points"]

WINDOW_WIDTH = 0.45
WINDOW_EDGE = 0.01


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
    mesh: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None  # its points and its cells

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


def random_waves(
    x: Line, rng: np.random.Generator, harmonics: int = 4, window_chance: float = 0.1
) -> Line:
    """A sum of sines; one in ten is rectified, and some are cut to a window."""
    # Harmonic i has wavenumber i times how often it came up in two draws: else it is a constant.
    draws = np.bincount(rng.integers(harmonics, size=2), minlength=harmonics)
    wavenumbers = 2 * np.pi * np.arange(1, harmonics + 1) * draws / (x[-1] - x[0])
    amplitudes = rng.uniform(0, 1, harmonics)
    phases = rng.uniform(0, 2 * np.pi, harmonics)
    field: Line = (amplitudes * np.sin(np.outer(x, wavenumbers) + phases)).sum(axis=1)
    if rng.random() < 0.1:
        field = np.abs(field)
    field *= rng.choice([-1, 1])
    # PDEBench takes the chance of a window and its place from one random number.
    place = rng.random()
    return field * window(x, place) if place < window_chance else field


def window(x: Line, place: float) -> Line:
    """1 inside and 0 outside. As `place` goes from 0 to 1, the left edge goes from 0.1 to 0.45."""
    left = 0.1 + 0.35 * place
    rise, fall = (np.tanh((x - edge) / WINDOW_EDGE) for edge in (left, left + WINDOW_WIDTH))
    inside: Line = (rise - fall) / 2
    return inside


def to_unit_range(field: Line) -> Line:
    scaled: Line = (field - field.min()) / np.ptp(field)
    return scaled
