"""Inputs that are given beside the data are aligned to it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from orthosolver import OrthoSolverError
from tests.labelled import fitted, sea

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
RNG, RUNS = np.random.default_rng(0), sea(runs=4, frames=12)
DATA = xr.Dataset(
    {
        "sst": RUNS,
        "nu": ("member", [1.0, 2, 4, 3]),
        "depth": (("lat", "lon"), RNG.random((6, 8))),
        "heat": (("member", "time"), RNG.random((4, 12))),
    }
)
NAMES = {"parameters": ["nu"], "static": ["depth"], "forcing": ["heat"]}
INPUTS = {name: DATA[name] for name in ("nu", "depth", "heat")}
PAST = RUNS[:, :9]


@cache
def model_of(form="orthosolver"):
    return fitted(DATA, model=form, **NAMES)


def wanted(form="orthosolver"):
    """From the inputs in the same Dataset."""
    return model_of(form).rollout(DATA.assign(sst=RUNS.where(RUNS.time <= PAST.time[-1])), 3).sst


@pytest.mark.parametrize("kind", ["arrays", "labels"])
def test_fit_takes_dictionaries_of_inputs(kind):
    own = {name: each.values if kind == "arrays" else each.T[::-1] for name, each in INPUTS.items()}
    model = fitted(RUNS, **{key: {name: own[name]} for key, (name,) in NAMES.items()})
    xr.testing.assert_allclose(model.rollout(PAST, 3, INPUTS), wanted())


def test_each_input_changes_the_forecast():
    for name, each in INPUTS.items():
        other = model_of().rollout(PAST, 3, INPUTS | {name: each.copy(data=each.values[::-1])})
        assert np.abs(other - wanted()).max() > 1e-4


def test_labelled_inputs_follow_the_history():
    wider = DATA.depth.reindex(lon=[95, *DATA.lon.values], fill_value=9).sortby(
        "lat", ascending=False
    )
    inputs = {"nu": DATA.nu.to_series()[::-1], "heat": DATA.heat.to_pandas().T}
    inputs["depth"] = wider.assign_coords(lat=wider.lat.astype("f4")).T
    xr.testing.assert_allclose(model_of().rollout(PAST[1:3], 3, inputs), wanted()[1:3], atol=1e-5)
    inputs["heat"] = DATA.heat[2].to_series().rename_axis(None).tz_localize("UTC")
    xr.testing.assert_allclose(model_of().rollout(PAST[2], 3, inputs), wanted()[2], atol=1e-5)


def test_arrays_of_inputs_are_in_the_historys_layout():
    arrays = {name: each.values for name, each in INPUTS.items()} | {
        "heat": DATA.heat.values[:, 9:]
    }
    for history in (PAST, PAST.values):
        assert_allclose(model_of().rollout(history, 3, arrays), wanted(), atol=1e-5)
    labelled = INPUTS | {"heat": DATA.heat[:, 9:], "depth": DATA.depth.T[::-1]}
    assert_allclose(model_of().rollout(PAST.values, 3, labelled), wanted(), atol=1e-5)


def test_evolve_aligns_its_inputs_too():
    model = model_of("compact")
    later = model.decode(model.evolve(model.encode(PAST), 3, INPUTS))
    xr.testing.assert_allclose(later, wanted("compact"), atol=1e-4)


@pytest.mark.parametrize(
    ("history", "inputs", "message"),
    [
        (PAST, {"heat": DATA.heat[:, :11]}, "heat with no value for the time 2001-01-12"),
        (PAST, {"nu": DATA.nu[:3]}, "nu with no single entry for the run 13"),
        (
            PAST,
            {"depth": DATA.depth.assign_coords(lon=DATA.lon + 2)},
            "depth at 8 points .* do not cover",
        ),
        (PAST, {"depth": DATA.depth.values.T}, r"depth of shape \(8, 6\); it takes .*\(6, 8\)"),
        (PAST.values, {"heat": DATA.heat}, "the history has none to align them by"),
    ],
)
def test_an_input_that_does_not_fit_is_named(history, inputs, message):
    with pytest.raises(OrthoSolverError, match=message):
        model_of().rollout(history, 3, INPUTS | inputs)


def test_runs_of_different_lengths_have_a_forcing_each():
    lengths = (12, 10, 11, 12)
    runs = [run[:n] for run, n in zip(RUNS.values, lengths, strict=True)]
    heat = [own[:n] for own, n in zip(DATA.heat.values, lengths, strict=True)]
    model = fitted(runs, axes="time,y,x", forcing={"heat": heat})
    assert model.rollout(runs[1], 2, {"heat": pd.Series([0.1, 0.2])}).shape == (2, 6, 8)
    assert model.config.data.forcings[0].high == max(map(max, heat[:3]))
