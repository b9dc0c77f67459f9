"""`fit` returns no model that it has not seen to be stable."""

import numpy as np
import pytest
import torch
from torch import nn

import orthosolver
from orthosolver import OrthoSolverWarning
from orthosolver.training.references import best_reference, fitted_references
from orthosolver.training.stability import LongRollouts
from orthosolver.training.stencils import amplification, of_frames, symbol_of
from tests.flows import bend, burgers, error, prepared_from, simulated, swells

FULL_STABILITY_CHECKS = True
RUNS = simulated(swells(20), burgers, 12)
QUIET = {"verbose": False, "frames_read": 1, "patch": 1}


def test_amplification_is_von_neumanns():
    found = amplification(of_frames(symbol_of(0.6 * torch.tensor([[[1.0, -2, 1]]]), [8]))).numpy()
    assert found == pytest.approx(abs(1 - 2.4 * np.sin(np.arange(8) * np.pi / 8) ** 2), abs=1e-5)
    # A swing whose change keeps 0.81 of itself has roots whose product is 0.81.
    assert amplification(of_frames(torch.tensor([[0.81, -0.5]]))).item() == pytest.approx(
        0.9, abs=1e-5
    )


@pytest.mark.parametrize("frames", [1, 3])
def test_no_linear_step_grows_where_the_data_does_not(tmp_path, frames):
    smooth = simulated(swells(1, 128, top=2), burgers, 400)[:, 300:]
    for fitted in fitted_references(prepared_from(smooth, tmp_path), frames, ()):
        rough = torch.randn(1, 1, 128, 1).expand(-1, frames, -1, -1)
        assert fitted.model.rollout(rough, 300)[:, -1].std() < 3


def test_a_linear_step_grows_where_the_data_does(tmp_path):
    runs = simulated(swells(20), lambda u: 1.03 * u + 0.05 * bend(u), 40)
    best = best_reference(fitted_references(prepared_from(runs[:, :20], tmp_path), 1, ()))
    assert error(best.model.rollout(torch.tensor(runs[:, :20]), 20), runs[:, 20:]) < 1e-3


@pytest.mark.parametrize(("rise", "is_stable"), [(0, False), (0.05, True)])
def test_a_forecast_may_leave_the_range_only_as_the_data_does(tmp_path, rise, is_stable):
    prepared = prepared_from(RUNS + rise * np.arange(12)[:, None, None], tmp_path)
    model = fitted_references(prepared, 1, ())[-1].model
    model.reference.weight.zero_()
    model.reference.bias.copy_(0.05 / model.scaling.std)
    assert LongRollouts(prepared).stay_in_range(model) == is_stable


class Exploding(nn.Linear):
    """It grows by a twentieth in each frame, which a few frames hardly show."""

    def __init__(self, in_channels, out_channels, periodic):
        super().__init__(in_channels, out_channels)
        self.rate = 0.05 * RUNS.std() / np.diff(RUNS, axis=1).std()

    def forward(self, features):
        return self.rate * features + 0 * super().forward(features)


def test_a_network_that_blows_up_gives_way_to_a_reference_forecast():
    with pytest.warns(OrthoSolverWarning, match="blew up within 120 frames, so the model is pers"):
        model = orthosolver.fit(RUNS, model=Exploding, steps=1, floor="persistence", **QUIET)
    assert model.reference == "persistence"
    assert model.rollout(RUNS, 200).abs().max() < 1.5


def test_without_references_a_network_that_blows_up_is_returned_with_a_warning():
    with pytest.warns(OrthoSolverWarning, match="blew up within 120 frames; train for longer"):
        model = orthosolver.fit(RUNS, model=Exploding, steps=1, floor="none", **QUIET)
    assert model.reference is None


def test_a_compact_solver_that_blows_up_leaves_its_linear_step(monkeypatch):
    real = LongRollouts.stay_in_range

    def only_without_the_network(self, model):
        return not model.network.solver.network[-1].weight.any() and real(self, model)

    monkeypatch.setattr(LongRollouts, "stay_in_range", only_without_the_network)
    sizes = {"K": 6, "depth": 0, "local_depth": 0, "symmetries": []}
    with pytest.warns(OrthoSolverWarning, match="forecast by a linear step alone"):
        model = orthosolver.fit(RUNS, model="compact", steps=20, **sizes, **QUIET)
    assert model.rollout(RUNS, 200).abs().max() < 1.5


def test_a_network_that_wins_the_first_frame_stays_though_nothing_wins_the_last():
    def logistic(u):
        return 3.8 * u * (1 - u)

    runs = simulated(np.random.default_rng(0).uniform(0.2, 0.95, (44, 16)), logistic, 20)
    sizes = {
        "width": 16,
        "model": "paper",
        "K": 1,
        "frames_in": 2,
        "frames_out": 18,
        "periodic": True,
        "log_channels": [],
    }
    model = orthosolver.fit(runs[:40], steps=99, input_noise=0, lr=0.02, **sizes, **QUIET)
    scores = model.scores["validation"]
    assert model.reference is None
    assert scores["rel_l2_by_frame"][18] > scores["climatology_rel_l2"]
    assert error(model.rollout(runs[40:, :10], 1), runs[40:, 10:11]) < 0.1
