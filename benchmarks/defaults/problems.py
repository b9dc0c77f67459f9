"""Small problems, each drawn from a seed, with the facts that are true of it.

Lengths are in grid points and times in frames. The first order in time is
u_t = -(drift + steepening u) u_x + diffusion lap(u) + reaction (u - u^3) + source, and the second
is u_tt = speed^2 lap(u) - friction u_t - stiffness sin(u) + source.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from jaxtyping import Float

States: TypeAlias = Float[np.ndarray, "run *space"]
Runs: TypeAlias = Float[np.ndarray, "run time *space channel"]
Ends: TypeAlias = Literal["ring", "insulated", "held", "open"]

ENDS: tuple[Ends, ...] = ("ring", "ring", "insulated", "held", "open", "open")
NOISES = (0, 0, 0.002, 0.01, 0.05)
MANY_RUNS, SHORT, LONG, TEST_RUNS = 40, 20, 100, 4
HORIZONS, GIVEN, SUBSTEPS = 5, 10, 4


@dataclass(frozen=True)
class Problem:
    seed: int
    order: int
    grid: tuple[int, ...]
    ends: Ends
    runs: int
    noise: float  # as a share of the field's deviation
    drift: float
    steepening: float
    diffusion: float
    reaction: float
    speed: float
    friction: float
    stiffness: float
    source: float

    @classmethod
    def drawn(cls, seed: int) -> "Problem":
        rng = np.random.default_rng([seed, 0])

        def sometimes(low: float, high: float) -> float:
            """In half of the problems, and even in its logarithm."""
            return float(f"{low * (high / low) ** rng.random():.2g}") * (rng.random() < 0.5)

        is_first, ends = rng.random() < 0.6, ENDS[rng.integers(len(ENDS))]
        grid = (16, 16) if rng.random() < 0.25 else (int(rng.choice([32, 48, 64])),)
        runs = 1 if rng.random() < 0.3 else MANY_RUNS
        flows = is_first and ends in ("ring", "open")
        return cls(
            seed=seed,
            order=1 if is_first else 2,
            grid=grid,
            ends=ends,
            runs=runs,
            noise=float(rng.choice(NOISES)),
            drift=flows * (sometimes(0.005, 0.5) if ends == "ring" else sometimes(0.3, 0.6) or 0.3),
            steepening=flows * sometimes(0.1, 0.25),
            diffusion=is_first * (sometimes(0.1, 0.4) or 0.08),
            reaction=is_first * sometimes(0.01, 0.08),
            speed=(not is_first) * (sometimes(0.5, 0.9) or 0.4),
            friction=(not is_first) * sometimes(0.002, 0.02),
            stiffness=(not is_first) * sometimes(0.01, 0.08),
            source=sometimes(0.001, 0.01) if is_first else sometimes(0.0002, 0.002),
        )

    def data(self) -> tuple[Runs, Runs, Runs]:
        """What is measured for training, the frames to forecast from, and the truth after them.
        One run is continued, and otherwise new ones are, for five times a training run."""
        rng = np.random.default_rng([self.seed, 1])
        if self.runs == 1:
            whole = self._simulated(1, (1 + HORIZONS) * LONG, rng)
            train, truth = whole[:, :LONG], whole[:, LONG:]
            measured = train + self.noise * train.std() * rng.normal(size=train.shape)
            return measured, measured[:, -GIVEN:], truth
        train = self._simulated(self.runs, SHORT, rng)
        given, truth = np.split(
            self._simulated(TEST_RUNS, GIVEN + HORIZONS * SHORT, rng), [GIVEN], 1
        )
        size = self.noise * train.std()
        measured, given = (each + size * rng.normal(size=each.shape) for each in (train, given))
        return measured, given, truth

    def facts(self) -> dict[str, Any]:
        """As keywords of `fit`."""
        is_ring, is_plane = self.ends == "ring", len(self.grid) == 2
        is_even = not (self.source or self.drift or self.ends == "open")
        symmetries = ["shift"] * (is_ring and not self.source)
        symmetries += ["mirror"] * (is_even and not (self.steepening and is_plane))
        symmetries += ["swap"] * (is_even and is_plane and not self.steepening)
        is_closed = self.ends in ("ring", "insulated") and self.order == 1
        return {
            "periodic": is_ring,
            "symmetries": symmetries,
            "velocity": ["u"] * bool(self.steepening and "mirror" in symmetries),
            "vectors": [],
            "coordinates": "all" if self.source else "nonperiodic",
            "conserve": ["u"] if is_closed and not self.reaction else False,
            "log_channels": [],
            "scale_by_activity": False,
        }

    def _simulated(self, runs: int, frames: int, rng: np.random.Generator) -> Runs:
        """By Heun's method, or by leapfrog for the second order."""
        u, velocity = self._start(runs, rng), 0.1 * self._start(runs, rng)
        # One run has to last, so it is recorded more often.
        step, kept = (0.3 if self.runs == 1 else 1) / SUBSTEPS, []
        for _ in range(frames):
            kept.append(u)
            for _ in range(SUBSTEPS):
                if self.order == 1:
                    u = u + step * self._rate(u + step / 2 * self._rate(u))
                else:
                    velocity = velocity + step * self._acceleration(u, velocity)
                    u = u + step * velocity
        return np.stack(kept, axis=1)[..., None]

    def _start(self, runs: int, rng: np.random.Generator) -> States:
        """A few waves that suit the ends. In an open domain they start away from the ends."""
        u = np.zeros((runs, *self.grid))
        shape, most = (runs, *[1] * len(self.grid)), max(2, self.grid[0] // 12)
        for _ in range(6):
            wave = rng.normal(size=shape)
            for x in self._places():
                halves = rng.integers(1, 2 * most + 1, shape)
                angle = np.pi * halves * x + np.pi / 2 * (self.ends == "insulated")
                if self.ends in ("ring", "open"):
                    angle = 2 * np.pi * np.ceil(halves / 2) * x + rng.uniform(0, 2 * np.pi, shape)
                wave = wave * np.sin(angle)
            u += wave
        if self.ends == "open":
            u *= math.prod(np.sin(np.pi * x) ** 2 for x in self._places())
        return np.asarray(u / np.abs(u).max(axis=tuple(range(1, u.ndim)), keepdims=True))

    def _places(self) -> tuple[np.ndarray, ...]:
        return np.meshgrid(*((np.arange(n) + 0.5) / n for n in self.grid), indexing="ij")

    def _beside(self, u: States, axis: int) -> tuple[States, States]:
        before, after = np.roll(u, 1, axis), np.roll(u, -1, axis)
        if self.ends != "ring":
            sign, inflow = -1 if self.ends == "held" else 1, self.drift > 0 and axis == 1
            np.moveaxis(before, axis, 0)[0] = (not inflow) * sign * u.take(0, axis)
            np.moveaxis(after, axis, 0)[-1] = sign * u.take(-1, axis)
        return before, after

    def _laplacian(self, u: States) -> States:
        return np.asarray(sum(sum(self._beside(u, axis)) - 2 * u for axis in range(1, u.ndim)))

    def _force(self) -> Float[np.ndarray, "*space"]:
        return np.asarray(self.source * np.sin(2 * np.pi * sum(self._places()) + self.seed))

    def _rate(self, u: States) -> States:
        before, after = (v * (self.drift + self.steepening * v / 2) for v in self._beside(u, 1))
        local = self.reaction * (u - u**3) + self._force()
        return np.asarray((before - after) / 2 + self.diffusion * self._laplacian(u) + local)

    def _acceleration(self, u: States, velocity: States) -> States:
        friction = np.full(self.grid, self.friction)
        for axis in range(len(self.grid)) if self.ends == "open" else ():
            np.moveaxis(friction, axis, 0)[[0, -1]] += self.speed  # which lets a wave out
        restoring = self.speed**2 * self._laplacian(u) - self.stiffness * np.sin(u)
        return np.asarray(restoring - friction * velocity + self._force())
