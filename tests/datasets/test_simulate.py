"""The simulators as users run them: files, seeds, the command, and agreement with PDEBench."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from benchmarks import fidelity
from orthosolver.cli import main
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS, ns2d
from tests.helpers import sample

pytestmark = pytest.mark.usefixtures("project", "eager")

# PDEBench's own scheme for the first two, its own error for the next two, and for the rest a fifth
# of the paper's error.
LIMITS = {
    "advection": 0.00003,
    "burgers": 0.0005,
    "diffusion_sorption": 0.0025,
    "reaction1d": 0.01,
    "ns1d": 0.0157 / 5,
    "ns2d": 0.0055 / 5,
    "reaction2d": 0.0172 / 5,
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name, equation in EQUATIONS.items():
        monkeypatch.setitem(EQUATIONS, name, replace(equation, batch=2))


def simulate(name, *flags, out="out.h5"):
    main(["simulate", name, "--out", out, "--frames", "2", "--device", "cpu", *map(str, flags)])
    return fidelity.read(Path(out), 100, 100)


def contents(path):
    """Names, types and all but the leading sizes, which count trajectories or frames."""
    found = {}
    with h5py.File(path) as file:
        top = next(iter(file.values())) if next(iter(file)).isdecimal() else file
        top.visititems(lambda name, item: found.update({name: item}))
        return {key: file.attrs[key] for key in file.attrs if key != "origin"}, {
            name: (item.dtype, item.shape[1:], item[:3].tolist() if item.ndim == 1 else None)
            for name, item in found.items()
            if isinstance(item, h5py.Dataset)
        }


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_trajectory_depends_on_its_seed_and_index_alone(name):
    more = simulate(name, "--trajectories", 3)
    assert more.shape == (3, 2, *EQUATIONS[name].grid, len(EQUATIONS[name].channels))
    assert len({trajectory.tobytes() for trajectory in more}) == 3
    np.testing.assert_array_equal(simulate(name, "--trajectories", 1), more[:1])
    other = simulate(name, "--trajectories", 1, "--seed", 1, "--frames", 1)
    assert not np.array_equal(other[0, 0], more[0, 0])


@pytest.mark.parametrize("number", [800, 999, 8000, 9999])
def test_no_seed_or_index_draws_a_published_test_trajectory(number):
    published = {
        "diffusion_sorption": np.random.default_rng(number).uniform(0, 0.2),
        "reaction2d": np.random.default_rng(number).standard_normal(),
    }
    for name, first_value in published.items():
        for seed, index in [(number, 0), (0, number)]:
            assert EQUATIONS[name].random_start(seed, index).flat[0] != first_value


def test_ns2d_draws_again_when_a_start_dips_to_a_vacuum(monkeypatch):
    assert EQUATIONS["ns2d"].random_start(0, 50)[..., :2].min() > 0
    monkeypatch.setattr(ns2d, "THINNEST", -np.inf)
    assert EQUATIONS["ns2d"].random_start(0, 50)[..., :2].min() < 0


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_tensor_is_made_on_the_device_of_the_start(name):
    """With no GPU at hand: a tensor that took the default device would not mix with the start."""
    equation = EQUATIONS[name]
    coarse = equation.random_start(0, 0)[np.s_[::16,] * len(equation.grid)]
    start = torch.from_numpy(coarse[None]).to(equation.dtype)
    with torch.device("meta"):
        frames = list(islice(equation.evolve(start), 2))
    assert torch.equal(frames[1], list(islice(equation.evolve(start), 2))[1])


def test_start_from_goes_on_as_the_file_did():
    original = simulate("burgers", "--trajectories", 3, "--frames", 3, out="données 1.h5")
    np.testing.assert_array_equal(
        simulate("burgers", "--start-from", "données 1.h5"), original[:, :2]
    )
    assert len(simulate("advection", "--start-from", "données 1.h5", "--trajectories", 2)) == 2
    with h5py.File("out.h5") as file:
        assert "données 1.h5, not PDEBench's published file" in file.attrs["origin"]


@pytest.mark.parametrize(
    ("name", "value", "flags", "message"),
    [
        ("burgers", np.nan, [], "start.h5: trajectory 1, frame 0 has NaN or infinite values in u"),
        ("reaction1d", -1, [], "start.h5: trajectory 1, frame 0 has negative values in u"),
        ("burgers", 1e9, [], "trajectories 0 to 1: a frame needs more than 20,000 time steps"),
        ("advection", 1e60, [], "trajectory 1 turned NaN or infinite by frame 0"),
        ("ns1d", 1, [], r"start.h5: has the grid \(1024,\) and channels u; ns1d needs"),
        ("burgers", 1, ["--trajectories", 3], "start.h5: has 2 trajectories, not 3"),
        ("burgers", 1, ["--out", "./start.h5"], "is also an input"),
        ("burgers", 1, ["--out", "."], "is a folder"),
        ("burgers", 1, ["--frames", 10**8], "past the limit of 10,000,000"),
    ],
)
def test_a_bad_start_is_refused_and_nothing_is_lost(name, value, flags, message):
    tensor = np.full((2, 1, 1024), 0.5)
    tensor[1, 0, 7] = value
    with h5py.File("start.h5", "w") as file:
        file["tensor"] = tensor
    Path("out.h5").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=f"error: .*{message}"):
        simulate(name, "--start-from", "start.h5", "--force", *flags)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["burger", "--trajectories", 1], "invalid choice: 'burger'"),
        (["burgers", "--trajectories", 0], "must be a whole number from 1"),
        (["burgers", "--seed", 0, "--start-from", "a.h5"], "not allowed with"),
        (["burgers"], "give --trajectories"),
        (["burgers", "--start-from", "a.h5"], "a.h5: no such file"),
    ],
)
def test_wrong_flags_are_named(capsys, flags, message):
    with pytest.raises(SystemExit) as stop:
        simulate(*flags)
    assert message in f"{stop.value}{capsys.readouterr().err}"


@pytest.mark.parametrize("name", PUBLISHED)
def test_it_follows_pdebenchs_generator(name, monkeypatch):
    if name in ("ns2d", "diffusion_sorption"):  # which take seconds for each frame
        monkeypatch.setattr(fidelity, "FRAMES", 5)
    count = 1 if name in ("ns1d", "ns2d", "diffusion_sorption", "reaction2d") else 8
    EQUATIONS[name] = replace(EQUATIONS[name], batch=count)
    assert fidelity.distances(name, sample(PUBLISHED[name].name), count).mean() < LIMITS[name]


@pytest.mark.parametrize("name", PUBLISHED)
def test_it_draws_pdebenchs_initial_conditions(name):
    gaps = fidelity.deviations(name, sample(PUBLISHED[name].name), draws=300)
    assert max(gaps.values()) < 3.5, gaps


def test_the_comparison_of_distributions_tells_two_apart():
    assert fidelity.deviations("reaction1d", sample(PUBLISHED["burgers"].name), 300)["means"] > 10


@pytest.mark.parametrize("name", PUBLISHED)
def test_it_writes_pdebenchs_layout(name):
    theirs = contents(sample(PUBLISHED[name].name))
    simulate(name, "--trajectories", 1, "--frames", 3)
    attributes, arrays = contents("out.h5")
    assert (attributes, arrays.keys()) == (theirs[0], theirs[1].keys())
    for key, (dtype, shape, first) in arrays.items():
        assert (dtype, shape[-1:]) == (theirs[1][key][0], theirs[1][key][1][-1:])
        assert first == pytest.approx(theirs[1][key][2])
