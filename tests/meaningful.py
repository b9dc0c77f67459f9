"""Files with coordinates, and quick ways to prepare, train on and predict from them."""

from pathlib import Path

import numpy as np
import xarray as xr

import orthosolver
from orthosolver.cli import main
from orthosolver.config.parsing import parse
from orthosolver.config.schema import Reading
from orthosolver.data.io import open_trajectories
from orthosolver.data.prepared import read_maps, read_metadata, read_split
from orthosolver.utils.paths import MODEL_FILE, Run, prepared_folder
from stages import download, preprocess, train
from tests.helpers import ROOT

ADVECTION = ROOT / "data" / "pretrained" / "advection.safetensors"
X, T = (np.arange(1024) + 0.5) / 1024, 0.01 * np.arange(20)
WHOLE = {"windows": "all", "periodic": False}


def advected(t=T, x=X):
    """Two exact solutions of the advection benchmark."""
    phase = 2 * np.pi * (x - 0.1 * t[:, None])
    u = np.stack([0.6 * np.sin(3 * phase + shift) for shift in (0.3, 2.0)])
    return xr.Dataset({"u": (("sample", "time", "x"), u)}, {"time": t, "x": x})


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def opened(path, **reading):
    """The description of a file, which outlives it."""
    with open_trajectories(Path(path), parse(Reading, reading)) as file:
        return file


def prepare(project, dataset, entry=None, overrides=None):
    """As `mine`, two frames in and two out. Returns the params and the description."""
    if dataset is not None:
        dataset.to_netcdf("mine.nc")
    settings = {"datasets": ["mine"], "data.frames_in": 2, "data.frames_out": 2}
    settings |= {
        "data.local": {"mine": {"path": "mine.nc"} | (entry or {})},
        "data.space_stride": 1,
    }
    params = project(settings | (overrides or {}))
    download.main(params, "mine")
    preprocess.main(params, "mine")
    return params, read_metadata(prepared_folder("mine"))


def split(name):
    return read_split(prepared_folder("mine"), name)


def maps():
    return read_maps(prepared_folder("mine"))


def trained(params, name="orthosolver"):
    """The path of the model, and the model."""
    if name == "orthosolver":
        train.main(params, "mine", 0)
    else:
        train.main(params, "mine", 0, name)
    path = Run("mine", "main", name, 0).folder / MODEL_FILE
    return path, orthosolver.load(path).requires_grad_(False)


def predicted(model, file, *flags, steps=2):
    main(["predict", str(model), str(file), "--steps", str(steps), "--out", "out.nc", *flags])
    return xr.load_dataset("out.nc")
