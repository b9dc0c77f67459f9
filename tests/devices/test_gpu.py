"""The documented API and commands on a GPU, beside the CPU. Without one, a part of them runs on a
pretend GPU, which catches a tensor on the wrong device."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
import xarray as xr

import orthosolver
from orthosolver.config.architectures import SHIPPED
from orthosolver.datasets.benchmarks import BENCHMARKS

DEVICE, IS_REAL = "cuda", torch.cuda.is_available()
pytestmark = pytest.mark.usefixtures("gpu")
needs_a_real_one = pytest.mark.skipif(not IS_REAL, reason="there is no GPU")
# Each operation on the pretend GPU goes through Python.
SIZES = (
    {"steps": 12}
    if IS_REAL
    else {"steps": 2, "frames_read": 1, "frames_in": 2, "frames_out": 2, "validations": 1}
)
GRIDS = {"1d": (50,), "2d": (16, 24), "3d": (8, 8, 8)}


def runs_on(grid, count=12, frames=22 if IS_REAL else 4):
    """A field that diffuses, drifts and grows: (run, time, *grid, 1)."""
    states = [np.random.default_rng(0).uniform(0.2, 1, (count, *grid))]
    axes = range(1, 1 + len(grid))
    for _ in range(frames - 1):
        u = states[-1]
        flux = sum(0.12 * np.roll(u, 1, a) + 0.04 * np.roll(u, -1, a) - 0.16 * u for a in axes)
        states.append(u + flux + 0.1 * u * np.sin(9 * u))
    return np.stack(states, axis=1)[..., None].astype("f4")


def fit(data, **settings):
    return orthosolver.fit(data, **SIZES | {"device": DEVICE, "verbose": False} | settings)


def gap(found, wanted):
    found, wanted = (torch.as_tensor(each).detach().cpu().nan_to_num() for each in (found, wanted))
    return float((found - wanted).norm() / wanted.norm())


def gap_between_devices(model, history, steps=3, **options):
    with torch.no_grad():
        on_cpu = model.cpu().rollout(history, steps, **options)
        on_device = model.to(DEVICE).rollout(history, steps, **options)
    assert on_device.device.type == DEVICE
    return gap(on_device, on_cpu)


def command(*words):
    done = subprocess.run(
        [sys.executable, "-m", "orthosolver", *map(str, words)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-1500:]
    return done.stdout


@pytest.mark.parametrize("grid", GRIDS if IS_REAL else ["1d"])
@pytest.mark.parametrize("name", SHIPPED)
def test_each_network_trains_and_agrees_with_the_cpu(name, grid):
    runs = runs_on(GRIDS[grid])
    model = fit(runs, model=name, **({} if name == "compact" else {"floor": "none"}))
    assert gap_between_devices(model, runs[:2]) < 1e-4


@needs_a_real_one
@pytest.mark.parametrize("name", ["orthosolver", "fno", "unet", "transolver", "compact"])
def test_a_rerun_gives_the_same_weights(name):
    options = {} if name == "compact" else {"floor": "none"}
    first, second = (fit(runs_on((16, 24)), model=name, **options).state_dict() for _ in range(2))
    assert all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(
    "settings",
    [
        {"floor": "linear", "ordered": True},
        {"periodic": False, "model": "paper", "stencil": "depthwise", "floor": "none"},
        *(
            pytest.param(each, marks=needs_a_real_one)
            for each in (
                {},
                {"precision": "bfloat16"},
                {"compile": True},
                {"compile": True, "model": "ffno"},
                {"steps": None, "minutes": 0.3},
            )
        ),
    ],
    ids=str,
)
def test_settings(settings):
    runs = runs_on((16, 24))
    assert gap_between_devices(fit(runs, **settings), runs[:2]) < 1e-4


@pytest.mark.parametrize("name", ["orthosolver", "compact"])
def test_a_masked_field_with_a_calendar(name):
    values = 280 + 5 * runs_on((16, 24), 1, 90)[0, ..., 0].astype("f8")
    values += 3 * np.sin(2 * np.pi * np.arange(90) / 12)[:, None, None]
    values[:, 3:7, 5:11] = np.nan
    coordinates = {
        "time": xr.date_range("2000-01-01", periods=90, freq="MS"),
        "lat": ("lat", np.linspace(-60, 60, 16), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(24) * 15.0, {"units": "degrees_east"}),
    }
    sea = xr.DataArray(values, coordinates, name="sst", attrs={"units": "K"})
    model = fit(sea, model=name)
    on_cpu, on_device = (model.to(where).rollout(sea, 3).values for where in ("cpu", DEVICE))
    assert gap(on_device, on_cpu) < 1e-5


def test_a_parameter_and_a_static_field():
    runs = runs_on((50,))[..., 0]
    nu, hill = np.linspace(1, 2, 12), np.random.default_rng(0).random((12, 50))
    data = xr.Dataset(
        {"u": (("sample", "time", "x"), runs), "nu": ("sample", nu), "h": (("sample", "x"), hill)}
    )
    model = fit(data, variables=["u"], parameters=["nu"], static=["h"], floor="none")
    inputs = {"nu": nu[:2], "h": hill[:2]}
    assert gap_between_devices(model, runs[:2, ..., None], inputs=inputs) < 1e-4


def test_what_a_model_offers_works_on_the_device(tmp_path):
    runs = runs_on((50,))
    model = fit(runs, floor="none").to(DEVICE).requires_grad_(False)
    orthosolver.calibrate(model, runs[8:])
    frames, low, high = model.rollout(runs[:2], 3, interval=0.9)
    assert ((low <= frames) & (frames <= high)).all()
    assert orthosolver.evaluate(model, runs[8:])["rel_l2"] < 1
    parts = model.decompose(runs[:2])
    assert gap(parts.base + parts.contributions.sum(1), frames[:, 0]) < 1e-4
    model.plot_modes(runs[:1]), model.plot_energy(runs[:1])
    model.save(tmp_path / "m.safetensors")
    assert gap(orthosolver.load(tmp_path / "m.safetensors").rollout(runs[:2], 3), frames) < 1e-4
    ensemble = orthosolver.Ensemble([model, fit(runs, floor="none", seed=1)]).to(DEVICE)
    orthosolver.calibrate(ensemble, runs[8:])
    ensemble.rollout(runs[:2], 3, interval=0.9)
    fit(runs, start_from=model, floor="none")


def test_what_the_compact_form_offers_works_on_the_device():
    runs = runs_on((50,))
    model = fit(runs, model="compact", K=4).to(DEVICE).requires_grad_(False)
    numbers = model.encode(runs[:2])
    assert model.decode(numbers).shape == runs[:2].shape
    assert model.evolve(numbers, 3).shape == (2, 3, 4)
    at = model.sensors(8)
    assert model.reconstruct(runs[0][:, at[:, 0]], at=at).shape == runs[0].shape
    model.plot_modes(), model.plot_energy()


@pytest.mark.parametrize("form", ["lean", "compact"])
@pytest.mark.parametrize("on_mesh", [False, True])
def test_sensors_and_gaps_work_on_the_device(form, on_mesh):
    runs = np.array(runs_on((50,)))
    runs[:, 2, 7] = np.nan
    mesh = (
        {"points": np.random.default_rng(0).random((50, 2)), "periodic": False} if on_mesh else {}
    )
    model = fit(runs, model=form, K=2, **mesh).requires_grad_(False)

    def results(model):
        readings = runs[0][:3, (at := np.array([3, 20, 41]))]
        followed = model.assimilate(readings, at, noise=0.1, members=8, smooth=True)
        rebuilt, later = model.reconstruct(readings, at, noise=0.1), model.rollout(runs[:1], 1)
        return [len(model.sensors(3)), followed.frames.shape, rebuilt.cpu(), later.cpu()]

    expected, found = results(model), results(model.to(DEVICE))
    assert found[:2] == expected[:2]
    torch.testing.assert_close(found[2:], expected[2:], atol=1e-2, rtol=1e-2)


@needs_a_real_one
@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_simulator_agrees_with_the_cpu(name, tmp_path):
    def values(device):
        path, found = tmp_path / f"{device}.h5", []
        size = "--trajectories", 1, "--frames", 2
        command("simulate", name, *size, "--device", device, "--out", path)
        with h5py.File(path) as file:
            file.visititems(lambda _, x: found.append(x[()]) if hasattr(x, "shape") else None)
        return np.concatenate([each.ravel() for each in found])

    assert gap(values(DEVICE), values("cpu")) < 1e-4


@needs_a_real_one
@pytest.mark.parametrize("name", ["burgers", "ns1d", "ns2d"])
def test_the_commands_on_a_pretrained_model(name, tmp_path):
    data, out = tmp_path / "runs.h5", tmp_path / "later.nc"
    command("simulate", name, "--trajectories", 2, "--device", DEVICE, "--out", data)
    errors = [
        json.loads(command("evaluate", name, data, "--json", *flags))["rel_l2"]
        for flags in (["--device=cpu"], [f"--device={DEVICE}"], [f"--device={DEVICE}", "--compile"])
    ]
    assert errors == pytest.approx([errors[0]] * 3, rel=0.02)
    command("predict", name, data, "--steps=5", "--interval=0.9", "--device", DEVICE, "--out", out)
    command("report", name, data, "--device", DEVICE, "--out", tmp_path / "page.html")
