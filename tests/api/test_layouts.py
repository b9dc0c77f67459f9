"""Every method takes what `fit` took, and answers in the caller's layout and with their labels."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.cli import main
from tests.labelled import fitted, sea

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
RUNS = sea(runs=4, frames=12)
STANDARD = RUNS.values.transpose(0, 1, 3, 2)[..., None]  # (sample, time, x, y, channel)


@cache
def model_of(form):
    return fitted(RUNS, model=form)


@cache
def answers_to_the_original(form):
    return answers(model_of(form), RUNS, {})


def answers(model, data, names):
    """Of every method, under the original names."""
    parts = model.decompose(data)
    found = {"rollout": model.rollout(data, 2), "base": parts.base, "added": parts.contributions}
    found |= {"bases": parts.bases, "coefficients": parts.coefficients}
    if model.config.is_compact:
        latent, at = model.encode(data), model.sensors(5)
        places = {
            names.get(name, name): RUNS[name][xr.DataArray(at[:, axis], dims="sensor")].variable
            for axis, name in enumerate(("lat", "lon"))
        }
        found |= {
            "encode": latent,
            "decode": model.decode(latent),
            "evolve": model.evolve(latent, 2),
        }
        found["reconstruct"] = model.reconstruct(
            data[{names.get("time", "time"): [-1]}].sel(places), at
        )
    back = {new + end: old + end for old, new in names.items() for end in ("", "_patch")}
    found = {k: v.rename({n: back[n] for n in v.dims if n in back}) for k, v in found.items()}
    drawn = (
        model.plot_modes(data.sortby(names.get("member", "member")), modes=1)
        .axes[0]
        .collections[0]
        .get_array()
    )
    pyplot.close("all")
    return found | {
        "plot": xr.DataArray(drawn),
        "score": xr.DataArray(orthosolver.evaluate(model, data)["rel_l2"]),
    }


@pytest.mark.parametrize("form", ["orthosolver", "compact"])
@settings(max_examples=8)
@given(
    order=st.permutations(RUNS.dims),
    reverse=st.sets(st.sampled_from(["member", "lat", "lon"])),
    renamed=st.sets(st.sampled_from(RUNS.dims)),
)
def test_any_order_direction_and_names_give_the_same_physical_result(form, order, reverse, renamed):
    names = {name: f"my_{name}" for name in renamed}
    data = RUNS.transpose(*order)[dict.fromkeys(reverse, slice(None, None, -1))].rename(names)
    model = model_of(form)
    assert model.rollout(data, 1).dims == data.dims
    wanted = answers_to_the_original(form)
    for method, found in answers(model, data, names).items():
        own, expected = xr.align(found, wanted[method])
        assert own.size == wanted[method].size, method
        assert_allclose(own.transpose(*expected.dims), expected, atol=2e-3, err_msg=method)


def test_the_order_and_names_of_the_training_data_do_not_change_the_model():
    other = fitted(RUNS.transpose("lon", "time", "lat", "member").rename(lat="j", lon="i"))
    xr.testing.assert_allclose(other.rollout(RUNS, 2), model_of("orthosolver").rollout(RUNS, 2))


@pytest.mark.parametrize(
    "axes",
    ["sample,time,y,x", "y,sample,x,time", "sample,time,channel,y,x", "time,sample,x,y,channel"],
)
def test_an_array_goes_in_and_comes_out_as_it_was_trained_on(axes, tmp_path):
    names = axes.split(",")
    named = xr.DataArray(STANDARD, dims=("sample", "time", "x", "y", "channel"))
    named = (named if "channel" in names else named.squeeze("channel")).transpose(*names)
    fitted(named.values, axes=axes, model="compact").save(tmp_path / "model")
    model, space = orthosolver.load(tmp_path / "model"), [n for n in names if n in "xy"]
    wanted = model.rollout(named, 3)
    assert wanted.dims == named.dims
    assert_allclose(model.rollout(named.values, 3), wanted, atol=1e-5)
    assert_allclose(model.rollout(named.isel(sample=1).values, 3), wanted.isel(sample=1), atol=1e-4)
    rebuilt = model.decode(model.encode(named.values)[..., :3])
    assert_allclose(rebuilt, model.decode(model.encode(named)[..., :3]), atol=1e-4)
    assert model.decompose(named.values).base.shape == named.isel(time=0).shape

    def as_batch(array):
        whole = array if "channel" in names else array.expand_dims("channel")
        return whole.transpose("sample", "time", *space, "channel").values

    assert_allclose(model.rollout(as_batch(named), 3), as_batch(wanted), atol=1e-5)
    assert model.decode(model.encode(as_batch(named))).shape == as_batch(named).shape
    at = model.sensors(6)
    readings = as_batch(named)[0][:, *at.T]
    assert np.abs(model.reconstruct(readings, at).numpy() - as_batch(named)[0]).mean() < 0.1


def test_a_square_grid_is_not_transposed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    field = sea(lats=12, lons=12)
    model = fitted(field.values[:50], axes="time,y,x", floor="linear")
    later = model.rollout(field.values[:50], 2).numpy()
    assert np.abs(later - field.values[50:52]).mean() < 0.3
    model.save("model"), np.save("new.npy", field.values[:50])
    main(["predict", "model", "new.npy", "--steps", "2", "--out", "out.nc", "--as-source"])
    assert_allclose(xr.load_dataset("out.nc").u, later, atol=1e-5)
    main(["export", "model", "--steps", "2", "--out", "model.pt2"])
    history = torch.tensor(
        field.values[None, 50 - model.settings["frames_read"] : 50, ..., None]
    ).float()
    exported = torch.export.load("model.pt2").module()(history.expand(2, -1, -1, -1, -1))
    assert_allclose(exported[0, ..., 0], later, atol=1e-4)


def test_a_shape_that_fits_in_two_ways_is_refused_unless_its_values_tell():
    model = fitted(STANDARD.swapaxes(0, 1), axes="time,sample,x,y,channel")
    still = np.ones((3, 5, *STANDARD.shape[2:]))
    with pytest.raises(
        OrthoSolverError, match='axes="time,sample,x,y,channel" or axes="sample,time'
    ):
        model.rollout(still, 2)
    assert model.rollout(still, 2, axes="time,sample,x,y,channel").shape[:2] == (2, 5)


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_snapshot_matrix_stays_one(is_complex):
    field = sea().values
    matrix = (field + 1j * field[:, ::-1] if is_complex else field).reshape(len(field), -1).T
    model = fitted(matrix, axes="x,time", shape=field.shape[1:], model="compact", K=8)
    assert model.rollout(matrix, 3).shape == (len(matrix), 3)
    assert np.abs(model.decode(model.encode(matrix)).numpy() - matrix).mean() < 0.05
    assert orthosolver.evaluate(model, matrix)["rel_l2"] > 0


def test_lists_dictionaries_and_files_are_answered_in_kind(tmp_path):
    model, wanted = model_of("compact"), answers_to_the_original("compact")["rollout"]
    ragged = [RUNS[0], RUNS[1, 3:]]
    for found, run in zip(model.rollout(ragged, 2), wanted, strict=False):
        xr.testing.assert_allclose(
            found.reset_coords(drop=True), run.reset_coords(drop=True), atol=1e-4
        )
    assert_allclose(model.rollout([each.values for each in ragged], 2), wanted[:2], atol=1e-4)
    assert [len(each) for each in model.encode([each.values for each in ragged])] == [12, 9]
    assert_allclose(model.rollout(list(RUNS.values), 2), wanted, atol=1e-4)
    assert_allclose(model.rollout({"sst": RUNS.values}, 2)["sst"], wanted, atol=1e-4)
    assert_allclose(model.rollout(list(RUNS[0]), 2), wanted[0], atol=1e-4)
    RUNS.to_netcdf(tmp_path / "runs.nc")
    xr.testing.assert_allclose(model.rollout(tmp_path / "runs.nc", 2).sst, wanted)


def test_a_stacked_grid_comes_back_stacked():
    stacked = RUNS.stack(point=("lat", "lon")).transpose("point", ...)
    later = model_of("compact").rollout(stacked, 2)
    assert later.dims == stacked.dims
    xr.testing.assert_allclose(
        later.unstack("point").transpose(*RUNS.dims), answers_to_the_original("compact")["rollout"]
    )


@pytest.mark.parametrize("frames_a_cycle", [3.3, 16, 80])
@pytest.mark.parametrize("kind", [np.array, list])
def test_one_run_of_a_plane_is_not_taken_for_runs_of_a_line(frames_a_cycle, kind):
    with pytest.raises(OrthoSolverError, match=r'axes="time,x,y".*axes="sample,time,x"'):
        fitted(kind(sea(lons=12, pace=2 * np.pi / 0.4 / frames_a_cycle).values))


def test_the_lead_times_of_a_forecast_and_its_dates_both_go_on():
    leads = pd.to_timedelta(np.arange(12), "D")
    data = (
        RUNS[0].rename(time="step").assign_coords(step=leads, valid_time=("step", RUNS.time.values))
    )
    later = model_of("compact").rollout(data[:10], 2)
    assert_array_equal(later.step, leads[10:])
    assert_array_equal(later.valid_time, RUNS.time[10:])
