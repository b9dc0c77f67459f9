"""Theorem 1 of the paper as an experiment, on Gaussian data in a plane.

A direction's coefficient is seen through noise, a = <u, direction> + noise, since without any every
direction has infinite information. The estimate is from the samples alone, and uses no variance.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float

from orthosolver.evaluation.information import mutual_information

SEED, SAMPLES = 0, 2000
DEVIATIONS, TILT = (1.0, 0.3), 30.0  # of the data's two axes, and the longer one's angle in degrees
NOISES = (0.3, 0.1)
ANGLES = np.arange(0.0, 180, 7.5)


@dataclass(frozen=True)
class Scan:
    """The information of each of `ANGLES`, in nats, at one noise."""

    noise: float
    estimated: Float[np.ndarray, "angle"]
    exact: Float[np.ndarray, "angle"]

    @property
    def best_angle(self) -> float:
        return float(ANGLES[self.estimated.argmax()])


@dataclass(frozen=True)
class Experiment:
    pod_angle: float  # of the samples' first POD mode
    scans: tuple[Scan, ...]


@cache
def run_experiment() -> Experiment:
    rng = np.random.default_rng(SEED)
    axes = _directions(np.array([TILT, TILT + 90])) * np.array(DEVIATIONS)[:, None]
    data, noise = rng.standard_normal((SAMPLES, 2)) @ axes, rng.standard_normal((SAMPLES, 1))
    x, y = np.linalg.svd(data - data.mean(axis=0), full_matrices=False).Vh[0]
    directions = _directions(ANGLES)
    variances = np.square(directions @ axes.T).sum(axis=1)

    def scan(size: float) -> Scan:
        seen = (data @ direction[:, None] + size * noise for direction in directions)
        estimated = np.array([mutual_information(data, each) for each in seen])
        return Scan(size, estimated, 0.5 * np.log1p(variances / size**2))

    return Experiment(float(np.degrees(np.arctan2(y, x)) % 180), tuple(map(scan, NOISES)))


def _directions(degrees: Float[np.ndarray, "angle"]) -> Float[np.ndarray, "angle 2"]:
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)
