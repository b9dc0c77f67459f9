import numpy as np
import pytest
import torch
from matplotlib import pyplot

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from tests.helpers import forecaster, waves
from tests.rounding import assert_same


def test_the_first_modes_alone_are_computed_and_the_model_stays_whole():
    model, history = forecaster(ordered=True), torch.randn(2, 2, 8, 2)
    found, calls = model.decompose(history), []
    whole = model.rollout(history, 1)
    model.surrogate.network.decomposition.bases[2].register_forward_hook(lambda *_: calls.append(1))
    for k in (1, 2):
        expected = found.base + found.contributions[:, :k].sum(dim=1)
        assert_same(model.rollout(history, 1, modes=k)[:, 0], expected)
    assert not calls
    assert torch.equal(model.rollout(history, 1), whole)


def test_fewer_modes_draw_a_warning_without_order_and_an_error_without_modes():
    history = torch.randn(1, 2, 8, 2)
    with pytest.warns(OrthoSolverWarning, match="ordered=True"):
        forecaster().rollout(history, 1, modes=1)
    with pytest.raises(OrthoSolverError, match="has no modes"):
        forecaster("fno").rollout(history, 1, modes=1)


def test_every_keeps_those_frames_of_the_whole_rollout():
    model, history = forecaster("fno"), torch.randn(1, 2, 8, 2)
    assert torch.equal(model.rollout(history, 7, every=3), model.rollout(history, 7)[:, 2::3])


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
def test_with_order_the_first_mode_predicts_by_itself():
    values, errors = waves(20, 6, (16,)) ** 2, {}
    for ordered in (False, True):
        settings = {"K": 3, "width": 12, "steps": 160, "floor": "none", "frames_read": 1}
        model = orthosolver.fit(values, ordered=ordered, verbose=False, **settings)
        first = model.rollout(values[:, :1], 1, modes=1).detach().numpy()
        errors[ordered] = np.linalg.norm(first - values[:, 1:2])
    assert errors[True] < errors[False] / 3
    figure = model.plot_modes(values)
    drawn = [axes.lines[0].get_ydata() for axes in figure.axes[1:]]
    np.testing.assert_allclose(
        drawn, model.decompose(values).contributions[0, ..., 0].detach(), atol=1e-4
    )
    assert sum(
        bar.get_height() for bar in model.plot_energy(values).axes[0].patches
    ) == pytest.approx(1, rel=1e-5)
    pyplot.close("all")
