"""Other units, names, grids and ranges give a right forecast or none."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.schema import Reading
from orthosolver.data.io.memory import open_source
from orthosolver.data.metadata.units import conversion
from tests.helpers import INPUTS, ROOT, forecaster, waves
from tests.meaningful import ADVECTION, X, advected, noise, predicted, prepare, split
from tests.rounding import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
SMALL = {"width": 8, "steps": 3, "floor": "none", "verbose": False, "frames_in": 2, "frames_out": 2}
KINDS = {"parameters": ["depth"], "static": ["bed"], "forcing": ["air"]}
# The model's units, others, and what turns the first into the second.
UNITS = {
    "heat": ("degC", "K", 1, 273.15),
    "salt": ("g/kg", "kg kg-1", 1e-3, 0),
    "depth": ("m", "cm", 100, 0),
    "bed": ("km", "m", 1000, 0),
    "air": ("degC", "degF", 1.8, 32),
}


@pytest.fixture(scope="module")
def sea():
    values, along = waves(12, 6, (8,), 2).astype(float), ("sample", "time", "x")
    arrays = {"heat": (along, values[..., 0]), "salt": (along, 30 + values[..., 1])}
    arrays |= {"depth": ("sample", 5 + noise(12)), "bed": ("x", noise(8))}
    arrays |= {"air": (along[:2], noise(12, 6))}
    return xr.Dataset({name: (*each, {"units": UNITS[name][0]}) for name, each in arrays.items()})


@pytest.fixture(scope="module")
def model(sea):
    return orthosolver.fit(sea, periodic=True, **KINDS, **SMALL)


def in_others(data):
    own = {name: UNITS[name][1:] for name in data}
    return xr.Dataset({n: (data[n] * a + b).assign_attrs(units=u) for n, (u, a, b) in own.items()})


def begun(data):
    """Its fields end after four frames, and its forcing goes on."""
    return data.assign({name: data[name].where(data.time < 4) for name in ("heat", "salt")})


@pytest.mark.parametrize(
    ("units", "to", "expected"),
    [
        ("cm", "metres", (0.01, 0)),
        ("km/h", "m s**-1", (1 / 3.6, 0)),
        ("ms-1", "m/s", (1, 0)),
        ("cm2/s", "m^2 s-1", (1e-4, 0)),
        ("hPa", "N m-2", (100, 0)),
        ("MPa", "mPa", (1e9, 0)),
        ("g cm-3", "kg/m3", (1000, 0)),
        ("1/day", "h-1", (1 / 24, 0)),
        ("%", "1", (0.01, 0)),
        ("degrees Celsius", "K", (1, 273.15)),
        ("degF", "°C", (5 / 9, -160 / 9)),
        ("degC/day", "K/day", (1, 0)),
        ("PSU", "psu", (1, 0)),
        ("", "K", (1, 0)),
        ("m", "m/s", None),
        ("1", "m", None),
        ("1e-3", "1", None),
        ("furlong", "m", None),
    ],
)
def test_conversions(units, to, expected):
    assert conversion(units, to) == (expected and pytest.approx(expected))


def test_a_forecast_comes_in_the_units_of_its_history(project, model, sea):
    plain = model.rollout(begun(sea), 2, interval=0.9)
    other = model.rollout(in_others(begun(sea)), 2, interval=0.9)
    model.save("m.safetensors")
    in_others(begun(sea)).to_netcdf("a.nc")
    written = predicted("m.safetensors", "a.nc", "--interval", "0.9")
    for name in ("heat", "salt"):
        _, units, scale, offset = UNITS[name]
        for end, wanted, own in zip(("", "_low", "_high"), plain, other, strict=True):
            for found in (own[name], written[name + end]):
                assert found.units == units
                assert_allclose((found - offset) / scale, wanted[name], atol=1e-3)
    assert written.depth.units == "m"
    assert_allclose(written.depth, sea.depth)


def test_labelled_inputs_are_converted_beside_any_history(model, sea):
    history, names = sea[["heat", "salt"]].isel(time=slice(4)), ("depth", "bed")
    air = {"air": sea.air.values[:, 4:]}
    plain = air | {name: sea[name].values for name in names}
    other = air | {name: in_others(sea)[name] for name in names}
    array = np.stack([history.heat, history.salt], -1)
    expected = model.rollout(array, 2, plain)
    assert_same(model.rollout(array, 2, other), expected)
    assert_allclose(model.rollout(history, 2, other).heat, expected[..., 0], atol=1e-4)


def test_scores_calibration_and_fine_tuning_are_the_same_in_other_units(model, sea):
    found = []
    for data in (sea, in_others(sea)):
        orthosolver.calibrate(own := copy.deepcopy(model), data)
        tuned = orthosolver.fit(data, start_from=model, steps=1, frames_in=2, frames_out=2)
        assert tuned.config.data.units == ("degC", "g/kg")
        scores = orthosolver.evaluate(model, data)["rel_l2"], tuned.curves["validation"][0]
        found.append([*scores, *own.surrogate.calibration.seen.flatten().tolist()])
    assert_allclose(*found, rtol=1e-3, atol=1e-4)


def test_a_test_file_is_converted(project, sea):
    new, found = sea.assign(heat=sea.heat.copy(data=sea.heat.values[::-1] + 1)), []
    for each in (new, in_others(new)):
        each.to_netcdf("b.nc")
        prepare(project, sea, KINDS, {"data.test_files": {"mine": "b.nc"}})
        test = split("test")
        found.append([own[:] for own in (test, test.inputs, test.forcing)])
    for own, wanted in zip(*found, strict=True):
        assert_allclose(own, wanted, atol=1e-5)


@pytest.mark.parametrize("name", ["heat", "depth", "bed", "air"])
def test_units_of_another_kind_are_refused_unless_restated(model, sea, name):
    wrong = sea.assign({name: sea[name].assign_attrs(units="Pa")})
    with pytest.raises(OrthoSolverError, match=f"has {name} in Pa, which cannot be converted"):
        orthosolver.evaluate(model, wrong)
    assert orthosolver.evaluate(model, wrong, units={name: UNITS[name][0]})["rel_l2"] > 0


def test_channels_of_other_names_need_a_word(model, sea):
    other = sea[["salt", "heat", "depth", "bed", "air"]].rename(salt="s", heat="t")
    for use in (lambda: model.rollout(other, 1), lambda: orthosolver.fit(other, start_from=model)):
        with pytest.raises(OrthoSolverError, match="channels s, t, but the model takes heat, salt"):
            use()
    expected = pytest.approx(orthosolver.evaluate(model, sea)["rel_l2"], rel=1e-4)
    assert (
        orthosolver.evaluate(model, other, rename={"s": "salt", "t": "heat"})["rel_l2"] == expected
    )
    unnamed = other.drop_vars(["s", "t"]).assign(u=xr.concat([other.t, other.s], "channel"))
    unnamed.u.attrs = {}
    assert orthosolver.evaluate(model, unnamed)["rel_l2"] == expected


def test_an_array_on_another_grid_needs_a_word():
    model, runs = forecaster(), waves(2, 5, (8,), 2)
    larger, finer = np.tile(runs, (1, 1, 2, 1)), runs.repeat(2, axis=2)
    for use in (model.decompose, lambda history: model.rollout(history, 1)):
        with pytest.raises(OrthoSolverError, match=r"grid \(16,\).* same_spacing=True"):
            use(larger)
    with pytest.raises(OrthoSolverError, match=r"finer grid or a larger domain.*`same_domain`"):
        orthosolver.evaluate(model, finer)
    thinned = orthosolver.evaluate(model, finer, same_domain=True)["rel_l2"]
    assert thinned == pytest.approx(orthosolver.evaluate(model, runs)["rel_l2"], rel=1e-4)
    local = forecaster(fourier_modes=0, bounded="coefficient")
    tiled = local.rollout(runs, 2).tile(1, 1, 2, 1)
    assert_same(local.rollout(larger, 2, same_spacing=True), tiled)


def test_a_ring_that_starts_elsewhere_is_rotated_and_any_other_domain_is_refused():
    model, moved = orthosolver.load(ADVECTION), advected(x=X - 0.25).u
    with pytest.warns(orthosolver.OrthoSolverWarning, match="rotated"):
        assert abs(model.rollout(moved[:, :5], 2) - moved).max() < 1e-3
    walled = orthosolver.load("diffusion_sorption")
    times = walled.config.data.clock.step * np.arange(20)
    elsewhere = 0.6 + advected(times, X + 3).u / 2
    with pytest.raises(OrthoSolverError, match=r"x starts at 3.*`same_domain`"):
        walled.rollout(elsewhere, 1)


def test_an_input_that_never_varied_takes_no_other_value():
    model = forecaster(inputs=(replace(INPUTS[0], low=0.1, high=0.1, std=0),))
    model.rollout(waves(1, 2, (8,), 2), 1, {"nu": 0.1})
    with pytest.raises(OrthoSolverError, match=r"nu was 0\.1 in all of the training data"):
        model.rollout(waves(1, 2, (8,), 2), 1, {"nu": 0.2})


def diffusing(nu, seed, top=3):
    random, x = np.random.default_rng(seed), np.arange(32) * np.pi / 16
    k, time = np.arange(1, top + 1)[:, None, None, None], np.arange(6)[:, None]
    size = (top, len(nu), 1, 1)
    modes = random.uniform(0.5, 1, size) * np.sin(k * x + random.uniform(0, 7, size))
    u = (modes * np.exp(-nu[:, None, None] * k**2 * time)).sum(axis=0)
    return xr.Dataset({"u": (("sample", "time", "x"), u), "nu": ("sample", nu)})


def test_an_interval_widens_outside_what_was_seen_and_is_refused_far_outside():
    runs = diffusing(np.random.default_rng(0).uniform(0.03, 0.05, 80), 0)
    sizes = SMALL | {"steps": 40, "frames_out": 4, "frames_read": 1, "validation": 0.25}
    model = orthosolver.fit(runs, parameters=["nu"], periodic=True, **sizes)

    def covered(runs):
        _, low, high = (e.u.values for e in model.rollout(runs.isel(time=[0, 1]), 4, interval=0.9))
        return ((low <= runs.u.values[:, 2:]) & (runs.u.values[:, 2:] <= high)).mean()

    usual = diffusing(np.random.default_rng(1).uniform(0.03, 0.05, 200), 1)
    assert 0.8 < covered(usual) < 0.97
    assert covered(diffusing(np.full(40, 0.018), 2)) > 0.9
    assert covered(usual.assign(u=1.9 * usual.u)) > 0.85
    far, rough = diffusing(np.full(40, 0.1), 3), usual.assign(u=usual.u + (-1) ** usual.x)
    for runs, what in ((far, "nu"), (rough, "the roughness of u")):
        with pytest.raises(OrthoSolverError, match=f"interval: {what} is far outside"):
            covered(runs)
    orthosolver.calibrate(model, diffusing(np.full(40, 0.1), 4))
    assert 0.8 < covered(far) < 0.97
    orthosolver.calibrate(model, usual)
    with pytest.raises(OrthoSolverError, match="nu is far outside"):
        covered(far)


def test_a_stored_model_refuses_an_interval_far_outside_its_range():
    with pytest.raises(OrthoSolverError, match="of u is far outside"):
        orthosolver.load("burgers").rollout(advected().u + 30, 1, interval=0.9)


def test_a_graph_is_kept_only_for_a_call_that_asks():
    model, history = forecaster(inputs=INPUTS[:1]), waves(1, 2, (8,), 2)
    compact = orthosolver.load(ROOT / "tests/stored/version7/compact.safetensors")
    data = compact.config.data
    frames = np.ones((1, data.frames_in, *data.grid, len(data.channels)))
    latent = compact.encode(frames).numpy()
    for call, values, takes_inputs in (
        (lambda given, x: model.rollout(given, 2, {"nu": x}), history, True),
        (lambda given, x: model.decompose(given, {"nu": x}).contributions, history, True),
        (lambda given, x: compact.evolve(given, 2, {"speed": x}), latent, True),
        (lambda given, _: compact.encode(given), frames, False),
        (lambda given, _: compact.decode(given), latent, False),
    ):
        assert not call(values, 0.05).requires_grad
        assert call(torch.tensor(values, requires_grad=True), 0.05).requires_grad
        assert call(values, torch.tensor(0.05, requires_grad=True)).requires_grad == takes_inputs
    assert model.rollout(torch.tensor(history), 1, {"nu": 0.05}).requires_grad


def movie(frames, speed=0.1):
    """It is 0 along one wall."""
    x, t = np.arange(32) * np.pi / 16, speed * np.arange(frames)[:, None, None]
    return np.sin(x[:, None] / 2) * np.cos(2 * x - t)


def axes_of(values, **reading):
    with open_source(values, Reading(**reading)) as file:
        return ",".join(file.forms[0].axes)


@pytest.mark.parametrize(
    ("values", "one_run"),
    [
        (movie(60), "time,x,y"),
        (movie(6), "time,x,y"),
        (movie(60, speed=1), "time,x,y"),
        (movie(2000, speed=0.002) + 0.2 * noise(2000, 32, 32), "time,x,y"),
        (movie(60)[..., None], "time,x,y,channel"),
        (movie(60)[:, 5:7].swapaxes(1, 2), "time,x,channel"),
        (movie(20)[..., None] + noise(9), "time,x,y,z"),
    ],
)
def test_one_movie_is_not_read_as_many_runs(values, one_run):
    with pytest.raises(OrthoSolverError, match=f'one run, state axes="{one_run}"; .*"sample,time'):
        axes_of(values)
    assert axes_of(values, axes=tuple(one_run.split(","))) == one_run


@pytest.mark.parametrize("count", [2, 5, 8, 20, 200])
def test_separate_runs_need_no_axes(count):
    assert axes_of(waves(count)[..., 0]) == "sample,time,x"
    assert axes_of(np.ones((count, 5, 16, 1))) == "sample,time,x,channel"
