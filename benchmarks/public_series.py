"""`fit` with no settings beside PyDMD, on the last fifth of four series that others made.

FOLDER has burgers_sine.mat and KS_chaotic.mat from maziarraissi/DeepHPMs, kdv.mat from
dynamicslab/pysindy, and PyDMD's mrcosts-real-data-example.nc as temperature_profile.nc.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pydmd
import scipy.io
import xarray as xr
from jaxtyping import Float

import orthosolver
from benchmarks import runner

Series: TypeAlias = Float[np.ndarray, "time point"]

NEAR = 10
RANKS, DELAYS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48), (1, 2, 4)


def from_matlab(path: Path, noise: float = 0, points: int | None = None) -> tuple[Series, Series]:
    """What is measured, and the truth. `noise` is a share of the field's deviation."""
    u = scipy.io.loadmat(path)["usol"].real.T[:, :points]
    return u + noise * u.std() * np.random.default_rng(0).normal(size=u.shape), u


def temperatures(path: Path) -> tuple[Series, Series]:
    with xr.open_dataset(path) as file:
        u = file.Tperturb.transpose("time", "z").values.astype(float)
    return u, u


# Each file, and how to read it. The two ends of the chaotic run are one point.
SERIES: dict[str, tuple[str, Callable[[Path], tuple[Series, Series]]]] = {
    "burgers_sine": ("burgers_sine.mat", from_matlab),
    "kdv": ("kdv.mat", from_matlab),
    "ks_noise_1": ("KS_chaotic.mat", partial(from_matlab, noise=0.01, points=-1)),
    "ks_noise_5": ("KS_chaotic.mat", partial(from_matlab, noise=0.05, points=-1)),
    "temperature_profile": ("temperature_profile.nc", temperatures),
}


def errors(forecast: Series, truth: Series) -> dict[str, float | None]:
    def over(frames: slice) -> float | None:
        error = np.linalg.norm((forecast - truth)[frames]) / np.linalg.norm(truth[frames])
        return float(error) if np.isfinite(error) else None

    return {f"first_{NEAR}": over(slice(NEAR)), "all": over(slice(None))}


def dmd_forecast(given: Series, steps: int, rank: int, delays: int) -> Series:
    """From the last frames, and not from the first, whose forecast would have drifted by then."""
    stacked = np.hstack([given[n : len(given) - delays + 1 + n] for n in range(delays)]).T
    dmd = pydmd.DMD(svd_rank=rank, exact=True).fit(stacked)
    amplitudes = np.linalg.lstsq(dmd.modes, stacked[:, -1], rcond=None)[0]
    later = amplitudes * dmd.eigs ** np.arange(1, steps + 1)[:, None]
    return np.asarray((later @ dmd.modes.T).real[:, -given.shape[1] :])


def by_dmd(given: Series, truth: Series) -> dict[str, Any]:
    """With the rank and the delays that do best on the last fifth of what is given."""
    early, late = np.split(given, [len(given) - len(given) // 5])

    def validated(sizes: tuple[int, int]) -> float:
        return errors(dmd_forecast(early, len(late), *sizes), late)["all"] or np.inf

    with warnings.catch_warnings(action="ignore"):
        rank, delays = min(((r, d) for r in RANKS for d in DELAYS), key=validated)
        forecast = dmd_forecast(given, len(truth), rank, delays)
    return errors(forecast, truth) | {"rank": rank, "delays": delays}


def by_fit(given: Series, truth: Series) -> dict[str, Any]:
    began, history = time.process_time(), given[None, :, :, None]
    model = orthosolver.fit(history, device="cpu")
    spent = {"seconds": round(time.process_time() - began), "reference": model.reference}
    forecast = model.rollout(history, len(truth)).detach().numpy()[0, ..., 0]
    return errors(forecast, truth) | spent | {"settings": model.settings}


def compared(name: str, folder: Path) -> dict[str, Any]:
    file, read = SERIES[name]
    measured, true = read(folder / file)
    known = len(true) - len(true) // 5
    given, truth = measured[:known], true[known:]
    return {
        "frames": len(truth),
        "fit": by_fit(given, truth),
        "dmd": by_dmd(given, truth),
        "persistence": errors(np.broadcast_to(given[-1], truth.shape), truth),
    }


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--files", type=Path, required=True, metavar="FOLDER")
    flags = parser.parse_args()
    runner.run("public_series", {n: partial(compared, n, flags.files) for n in SERIES}, flags)


if __name__ == "__main__":
    main()
