"""How closely each simulator follows PDEBench: `python -m benchmarks.fidelity FOLDER [NAME ...]`.

FOLDER holds files under their published names, either published or from PDEBench's generators.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.data.io import open_trajectories
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.datasets.simulators.run import simulate_from

FRAMES = 20
MOST_TRAJECTORIES = 200
DRAWS = 1000
BAND_EDGES = (1, 2, 3, 4, 6, 9, 17)


def read(
    path: Path, count: int, frames: int
) -> Float[np.ndarray, "trajectory time *space channel"]:
    with open_trajectories(path) as file:
        return np.stack([file.read(i, (slice(frames),)) for i in range(min(count, file.count))])


def distances(name: str, path: Path, count: int) -> Float[np.ndarray, "trajectory"]:
    """The relative L2 between the file and ours from its first frames, over the frames after."""
    truth = read(path, count, FRAMES)[:, 1:]
    with tempfile.TemporaryDirectory() as folder:
        out, cpu = Path(folder, "ours.h5"), torch.device("cpu")
        simulate_from(name, out, path, trajectories=len(truth), frames=FRAMES, device=cpu)
        ours = read(out, count, FRAMES)[:, 1:]
    miss, size = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (ours - truth, truth))
    relative: np.ndarray = miss / size
    return relative


def diagnostics(
    frame: Float[np.ndarray, "*space channel"],
) -> dict[str, Float[np.ndarray, "trait"]]:
    """For each channel: its mean; its spread, range and flat share; its energy by wavenumber."""
    axes = tuple(range(frame.ndim - 1))
    waves = frame - frame.mean(axes)
    power = np.abs(np.fft.fftn(waves, axes=axes, norm="forward")) ** 2
    wavenumbers = np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in frame.shape[:-1]), indexing="ij")
    band = np.digitize(np.linalg.norm(wavenumbers, axis=0), BAND_EDGES)
    energy = np.stack([power[band == b].sum(axis=0) for b in range(1, len(BAND_EDGES) + 1)])
    span = np.ptp(frame, axis=axes)
    flat = (np.abs(np.diff(frame, axis=0)) <= 1e-5 * span).mean(axes)
    return {
        "means": np.concatenate([frame.mean(axes), np.abs(frame.mean(axes))]),
        "amplitudes": np.concatenate([waves.std(axes), span, flat]),
        "spectra": np.sqrt(energy / (energy.sum(axis=0) + 1e-12)).ravel(),
    }


def deviations(name: str, path: Path, draws: int = DRAWS) -> dict[str, float]:
    """For each kind of trait of the first frames, the largest gap between the file's mean and
    ours, in standard errors."""
    theirs = [diagnostics(frames[0]) for frames in read(path, MOST_TRAJECTORIES, 1)]
    starts = (EQUATIONS[name].random_start(0, index) for index in range(draws))
    ours = [diagnostics(start.astype(np.float32).astype(float)) for start in starts]
    largest = {}
    for kind in ours[0]:
        a, b = (np.stack([each[kind] for each in group]) for group in (ours, theirs))
        error = a.std(axis=0) * np.sqrt(1 / len(a) + 1 / len(b)) + 1e-6  # float32 rounding
        largest[kind] = float((np.abs(a.mean(axis=0) - b.mean(axis=0)) / error).max())
    return largest


def main(folder: str, *names: str) -> None:
    for name in names or PUBLISHED:
        path = Path(folder, PUBLISHED[name].name)
        errors = distances(name, path, MOST_TRAJECTORIES)
        gaps = ", ".join(f"{kind} {gap:.1f}" for kind, gap in deviations(name, path).items())
        print(
            f"{name}: {len(errors)} trajectories; relative L2 mean {errors.mean():.2g}, median "
            f"{np.median(errors):.2g}, worst {errors.max():.2g}; standard errors: {gaps}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
