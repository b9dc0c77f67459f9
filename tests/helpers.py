"""Tiny settings, files and models that several test modules use."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml

from orthosolver.api.forecaster import Forecaster
from orthosolver.config.params import load_params, profiles_of, stated_in
from orthosolver.config.parsing import parse
from orthosolver.config.schema import ENCODING, Encoding, Reading, Train, without_auto
from orthosolver.data.io import open_trajectories
from orthosolver.data.metadata.dataset import Input, Metadata
from orthosolver.data.metadata.statistics import Statistics
from orthosolver.models.registry import settings_of, shipped_class
from orthosolver.pipeline.jobs import Job, settings_for
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.resolving import resolve
from orthosolver.utils.paths import prepared_folder
from stages import download, preprocess

ROOT = Path(__file__).parent.parent

TINY = {
    "profile": "quick",
    "datasets": ["waves"],
    "baselines": ["fno"],
    "seeds": [0],
    "device": "cpu",
    "data.source": "simulate",
    "data.local": {"waves": {"path": "waves.h5", "periodic": True}},
    "data.frames_in": 2,
    "data.frames_out": 3,
    "model.K": 2,
    "loss.drop": [],
    "ablate": {"K": [1], "drop": ["mi"]},
    "size": {"trajectories": 20, "points": 32},
    "networks.orthosolver.width": 8,
    "networks.paper.width": 8,
    "encoding.patch": 2,
    "networks.fno.width": 8,
    "networks.fno.fourier_modes": 4,
    "train.steps": 6,
    "train.batch_size": 4,
    "train.validations": 2,
    "train.floor": "none",
}


# The forms of a network that the `full` profile uses.
TUNED = {"stencil": "dense", "bounded": "coefficient", "solver_width": 4, "solver_depth": 1}

INPUTS = (
    Input("nu", is_parameter=True, low=0.001, high=0.1, logarithmic=True, mean=-4.0, std=2.0),
    Input("mask", is_parameter=False, low=0.0, high=1.0, logarithmic=False, mean=0.5, std=0.5),
)


def write_params(folder, overrides=None):
    """The project's own params.yaml, shrunk."""
    content = yaml.safe_load((ROOT / "params.yaml").read_text())
    for dotted, value in (TINY | (overrides or {})).items():
        *parents, key = dotted.split(".")
        section = content
        for parent in parents:
            section[parent] = dict(section.get(parent) or {})  # a copy, so that TINY stays as it is
            section = section[parent]
        section[key] = value
    (folder / "params.yaml").write_text(yaml.safe_dump(content))
    return load_params(folder / "params.yaml")


def waves(count=20, frames=5, grid=(32,), channels=1):
    """Sines that travel a cell a frame along each axis: (count, frames, *grid, channels)."""
    rng = np.random.default_rng(0)
    time, *space = np.meshgrid(np.arange(frames), *map(np.arange, grid), indexing="ij")
    angle = sum(2 * np.pi * (x - time) / n for x, n in zip(space, grid, strict=True))
    size = (count, *[1] * angle.ndim, channels)
    field = rng.uniform(0.5, 1, size) * np.sin(angle[..., None] + rng.uniform(0, 6.28, size))
    return (3 + 2 * field).astype(np.float32)


def ripples():
    """`waves` of very different heights, each faint beside the level of its run."""
    rng = np.random.default_rng(1)
    height, level = 10 ** rng.uniform(-2, -1, (20, 1, 1, 1)), rng.uniform(-5, 5, (20, 1, 1, 1))
    return (level + height * (waves() - 3)).astype(np.float32)


def write_groups(path, values, first=0):
    with h5py.File(path, "w") as file:
        for number, trajectory in enumerate(values, start=first):
            file.create_dataset(f"{number:04}/data", data=trajectory, compression="lzf")


def prepare_waves(params, values=None):
    write_groups("waves.h5", waves() if values is None else values)
    download.main(params, "waves")
    preprocess.main(params, "waves")


def surrogate(architecture="paper", periodic=(True,), channels=2, inputs=(), **settings):
    sizes = {"width": 6, "depth": 2, "fourier_modes": 3, "local_taps": 3, "dilations": (2, 1)}
    sizes |= {"heads": 2, "tokens": 4, "window": 3, "rank": 5}
    encoding = {"frames_read": 2, "predicts": "increment", "coordinates": "nonperiodic"}
    encoding |= {key: value for key, value in settings.items() if key in ENCODING}
    plain = {"stencil": "depthwise", "bounded": "basis", "solver_width": None, "solver_depth": None}
    offered = plain | sizes | {"K": 3, "ordered": False} | settings
    own = {key: offered[key] for key in settings_of(shipped_class(architecture))}
    data = Metadata(
        origin="a test",
        channels=tuple("uvw"[:channels]),
        grid=(8,) * len(periodic),
        strides=(1,) * len(periodic),
        periodic=periodic,
        frames_in=3,
        frames_out=2,
        trajectories={"train": 1, "validation": 1, "test": 1},
        statistics=Statistics((1.0, -2, 3)[:channels], (2.0, 3, 4)[:channels], (0.5,) * channels),
        inputs=inputs,
    )
    return FieldSurrogate(ModelConfig(architecture, Encoding(**encoding), own, data))


def forecaster(*arguments, **settings):
    return Forecaster(surrogate(*arguments, **settings))


def sample(name):
    """A file from PDEBench's own generators, kept outside the repository."""
    path = ROOT.parent / "shared" / "samples" / name
    if not path.exists():
        pytest.skip("the sample files are not here")
    return path


def read_all(path, **reading):
    """(trajectory, time, *space, channel), with the keys of an entry in data.local."""
    with open_trajectories(Path(path), parse(Reading, reading)) as file:
        values = np.stack([file.read(i, (slice(None),)) for i in range(file.count)])
        assert values.shape == (file.count, file.frames, *file.grid, len(file.channels))
        return values


def read_inputs(path, **reading):
    """By name, each as (trajectory, *space)."""
    with open_trajectories(Path(path), parse(Reading, reading)) as file:
        values = np.stack([file.read_inputs(i, (slice(None),)) for i in range(file.count)])
        names = (*file.parameters, *file.static)
        return dict(zip(names, np.moveaxis(values, -1, 0), strict=True))


def training_of(params, dataset, dimensions):
    """The settings of training, with plain values for those that would come from the data."""
    stated = stated_in(profiles_of(params), "orthosolver", dataset, dimensions).training
    plain = {"input_noise": 0.1, "noisy_share": 0.25, "damping": 0, "scale_by_activity": False}
    plain |= {"tile": 0, "focus": 0}
    return parse(Train, plain | without_auto(stated) | {"floor": stated["floor"]})


def run_config(params, model="orthosolver"):
    """That of a training on the prepared waves."""
    diagnostics = Diagnostics(prepared_folder("waves"))
    stated = settings_for(params, Job("waves", model, 0), len(diagnostics.data.grid))
    return resolve(stated, diagnostics)


def next_frame(model, history, output):
    return model.decode(output, model.encode(history))
