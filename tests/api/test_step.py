"""`start`, `step` and `frame`, which every form has."""

import numpy as np
import pytest
import torch
import xarray as xr

import orthosolver
from orthosolver.utils.errors import OrthoSolverError
from tests.helpers import waves
from tests.rounding import assert_same

VALUES = waves(8, 8, (4, 6))[..., 0]
AIR = xr.DataArray(
    VALUES, {"y": np.arange(4.0), "x": np.arange(6.0)}, ("sample", "time", "y", "x"), "air"
)
SMALL = {"steps": 2, "K": 2, "width": 4, "verbose": False, "frames_read": 1}
FORMS = {"field": {"floor": "none", "frames_read": 2}, "compact": {"model": "compact", "leap": 2}}


@pytest.fixture(scope="module", params=[*FORMS, "ensemble"])
def model(request):
    if request.param == "ensemble":
        return orthosolver.Ensemble(
            [orthosolver.fit(AIR, **SMALL | FORMS[name] | {"frames_read": 1}) for name in FORMS]
        )
    return orthosolver.fit(AIR, **SMALL | FORMS[request.param])


def test_steps_give_the_rollout_and_leave_their_states_as_they_were(model):
    states = [model.start(VALUES)]
    for _ in range(3):
        states.append(model.step(states[-1]))
    frames = torch.stack([model.frame(state) for state in states[1:]], dim=1)
    assert_same(frames, model.rollout(VALUES, 3))
    assert_same(model.frame(model.step(states[1])), frames[:, 1])


def test_a_frame_has_the_labels_and_the_order_of_its_history(model):
    history = AIR.transpose("x", "time", "sample", "y").isel(y=slice(None, None, -1))
    frame = model.frame(model.step(model.start(history)))
    xr.testing.assert_allclose(frame, model.rollout(history, 1).isel(time=0, drop=True), atol=1e-4)


def test_a_forcing_lasts_for_the_steps_that_were_read():
    heat = np.random.default_rng(0).normal(size=(8, 8))
    model = orthosolver.fit(AIR, forcing={"heat": heat}, floor="none", **SMALL)
    state = model.start(VALUES, {"heat": heat[:, :2]}, steps=2)
    state = model.step(model.step(state))
    assert_same(model.frame(state), model.rollout(VALUES, 2, {"heat": heat[:, :2]})[:, 1])
    with pytest.raises(OrthoSolverError, match="inputs end after step 2"):
        model.step(state)
    with pytest.raises(OrthoSolverError, match="must be from `start` or `step`, not ndarray"):
        model.step(VALUES)
