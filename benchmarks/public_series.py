"""`fit` with no settings beside PyDMD, on the last fifth of four series that others made.

FOLDER has burgers_sine.mat and KS_chaotic.mat from maziarraissi/DeepHPMs, kdv.mat from
dynamicslab/pysindy, and PyDMD's mrcosts-real-data-example.nc as temperature_profile.nc.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pydmd
import scipy.io
import torch
import xarray as xr
from jaxtyping import Float

import orthosolver
from benchmarks import study
from orthosolver.utils.devices import describe

Series: TypeAlias = Float[np.ndarray, "time point"]

NOISES, NEAR = (0.01, 0.05), 10
RANKS, DELAYS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48), (1, 2, 4)


def series_in(folder: Path) -> Iterator[tuple[str, Series, Series]]:
    """Each name, what is measured, and the truth."""
    for name in ("burgers_sine", "kdv"):
        u = scipy.io.loadmat(folder / f"{name}.mat")["usol"].real.T
        yield name, u, u
    u = scipy.io.loadmat(folder / "KS_chaotic.mat")["usol"].real.T[:, :-1]  # its ends are one point
    for share in NOISES:
        noise = share * u.std() * np.random.default_rng(0).normal(size=u.shape)
        yield f"KS_chaotic, {share:.0%} noise", u + noise, u
    with xr.open_dataset(folder / "temperature_profile.nc") as file:
        u = file.Tperturb.transpose("time", "z").values.astype(float)
    yield "temperature_profile", u, u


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    record = study.provenance() | {"hardware": describe(torch.device("cpu"))}
    for name, measured, true in series_in(parser.parse_args().folder):
        known = len(true) - len(true) // 5
        given, truth = measured[:known], true[known:]
        record[name] = {
            "frames": len(truth),
            "fit": by_fit(given, truth),
            "dmd": by_dmd(given, truth),
            "persistence": errors(np.broadcast_to(given[-1], truth.shape), truth),
        }
        print(name, record[name], flush=True)
    study.keep("defaults", "public_series", record)


if __name__ == "__main__":
    main()
