from functools import partial

import numpy as np
import pytest
import torch

from orthosolver import OrthoSolverError
from orthosolver.data.prepared import read_split
from orthosolver.evaluation.scores import persistence, score_rollouts
from orthosolver.surrogate.scoring import cases_of, relative_l2
from tests.helpers import TUNED, forecaster


@pytest.mark.parametrize("architecture", ["orthosolver", "fno"])
@pytest.mark.parametrize("grid", [(16,), (7, 10), (4, 5, 6)])
def test_a_rollout_is_shift_equivariant_on_a_periodic_grid(architecture, grid):
    model = forecaster(architecture, (True,) * len(grid)).double()
    history = torch.randn(2, 3, *grid, 2, dtype=torch.float64)
    rollout = partial(model.rollout, same_spacing=True)
    shifts, axes = (3, 1, 2)[: len(grid)], (2, 3, 4)[: len(grid)]
    torch.testing.assert_close(
        rollout(history.roll(shifts, axes), 3), rollout(history, 3).roll(shifts, axes)
    )


@pytest.mark.parametrize("architecture", ["orthosolver", "fno", "ffno"])
@pytest.mark.parametrize("grid", [(16,), (6, 10), (4, 6, 8)])
def test_with_patches_it_commutes_with_shifts_by_a_whole_patch(architecture, grid):
    form = {"orthosolver": TUNED, "ffno": {"stencil": "dense"}, "fno": {}}[architecture]
    model = forecaster(architecture, (True,) * len(grid), patch=2, **form).double()
    history = torch.randn(2, 3, *grid, 2, dtype=torch.float64)
    rollout = partial(model.rollout, same_spacing=True)
    for shift, commutes in [(2, True), (1, False)]:
        moved, expected = rollout(history.roll(shift, -2), 2), rollout(history, 2)
        assert torch.allclose(moved, expected.roll(shift, -2)) == commutes


def test_a_grid_that_the_patches_do_not_divide_is_refused():
    with pytest.raises(OrthoSolverError, match=r"grid \(10,\), which .* patches of \(4,\)"):
        forecaster(patch=4).rollout(torch.ones(1, 3, 10, 2), 1, same_spacing=True)


def test_an_increment_of_a_logarithmic_channel_is_a_factor():
    model, history = forecaster(log_channels=("v",)), torch.rand(1, 3, 8, 2) + 0.1
    torch.nn.init.zeros_(model.surrogate.network.project[2].weight)
    torch.nn.init.ones_(model.surrogate.network.project[2].bias)
    u, v = history[:, -1].unbind(-1)
    expected = torch.stack([u + 0.5, v * np.exp(0.5)], dim=-1)
    torch.testing.assert_close(model.rollout(history, 1)[:, 0], expected)
    with pytest.raises(OrthoSolverError, match="has v at or below 0"):
        model.rollout(-history, 1)


@pytest.mark.parametrize("architecture", ["orthosolver", "fno"])
def test_a_rollout_leaves_no_tensor_on_the_cpu(architecture):
    # The meta device stands in for a GPU: it too refuses to mix with CPU tensors.
    model = forecaster(architecture, (True, False)).to("meta")
    assert model.rollout(torch.randn(1, 3, 8, 8, 2), 2).device.type == "meta"


def test_only_the_periodic_axis_is_equivariant_beside_a_wall():
    model, history = forecaster(periodic=(False, True)), torch.randn(1, 3, 8, 8, 2)
    for axis, is_periodic in [(2, False), (3, True)]:
        moved, expected = model.rollout(history.roll(2, axis), 1), model.rollout(history, 1)
        assert torch.allclose(moved, expected.roll(2, axis), atol=1e-4) == is_periodic


@pytest.mark.parametrize("predicts", ["frame", "increment"])
def test_a_rollout_feeds_on_its_own_predictions(predicts):
    model, history = forecaster(predicts=predicts), torch.randn(2, 3, 8, 2)
    frames = history
    for _ in range(4):
        frames = torch.cat([frames, model.rollout(frames, 1)], dim=1)
    torch.testing.assert_close(model.rollout(history, 4), frames[:, 3:], atol=1e-4, rtol=1e-4)


def test_a_scored_rollout_never_sees_a_target_frame(tmp_path):
    model, split = forecaster(), np.random.default_rng(0).normal(size=(4, 5, 8, 2)).astype("f4")
    poisoned = split.copy()
    poisoned[:, 3:] = np.nan
    np.save(tmp_path / "whole.npy", split)
    np.save(tmp_path / "poisoned.npy", poisoned)
    (history, _, _), (poisoned_history, truth, _) = (
        next(cases_of(model.surrogate, read_split(tmp_path, name)))
        for name in ("whole", "poisoned")
    )
    assert truth.shape[1] == 2
    assert truth.isnan().all()
    assert torch.equal(model.rollout(poisoned_history, 2), model.rollout(history, 2))


@pytest.mark.parametrize("predicts", ["frame", "increment"])
def test_a_unit_output_is_one_scale_in_physical_units(predicts):
    model, history = forecaster(predicts=predicts), torch.randn(1, 3, 8, 2)
    torch.nn.init.zeros_(model.surrogate.network.project[2].weight)
    torch.nn.init.ones_(model.surrogate.network.project[2].bias)
    # The helper's statistics: mean (1, -2), deviation (2, 3), step 0.5.
    expected = history[:, -1] + 0.5 if predicts == "increment" else torch.tensor([3.0, 1.0])
    torch.testing.assert_close(model.rollout(history, 1)[:, 0], expected.expand(1, 8, 2))


@pytest.mark.parametrize("shape", [(1, 1, 8, 2), (1, 3, 8, 1), (3, 8, 3), (1, 3, 8, 8, 2)])
def test_a_history_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(OrthoSolverError, match="this model takes"):
        forecaster().rollout(torch.zeros(shape), 1)


def test_relative_l2_takes_all_frames_together():
    truth = torch.tensor([3.0, 4.0]).view(1, 2, 1, 1)
    assert relative_l2(
        truth + torch.tensor([1.0, 0]).view(1, 2, 1, 1), truth
    ).item() == pytest.approx(0.2, rel=1e-5)


def test_persistence_scores_as_worked_by_hand():
    history, truth = (
        torch.tensor([9.0, 2.0]).view(1, 2, 1, 1),
        torch.tensor([3.0, 4.0]).view(1, 2, 1, 1),
    )
    scores = score_rollouts(persistence, [(history, truth, {})])
    assert scores["by_trajectory"] == pytest.approx([5**0.5 / 5])
    assert scores["by_frame"] == pytest.approx([1 / 3, 1 / 2])
