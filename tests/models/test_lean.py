import numpy as np
import pytest
import torch

import orthosolver
from orthosolver.models.baselines.resnet import ResNet
from orthosolver.models.lean import LeanOrthoSolver
from orthosolver.models.modes import synthesize
from orthosolver.nn.modules import count_weights
from tests.helpers import waves
from tests.rounding import assert_same


@pytest.mark.parametrize("depth", [1, 2])
def test_the_modes_and_what_is_left_add_up_to_the_lifted_field(depth):
    network = LeanOrthoSolver(3, 2, (True, False), K=3, width=10, depth=depth)
    modes = network.decompose(features := torch.randn(2, 9, 7, 3))
    rebuilt = synthesize(modes.coefficients, modes.bases) + modes.residuals[-1]
    assert_same(rebuilt, network.lift(features))


def test_each_mode_adds_the_same_to_the_output_whatever_the_others_do():
    network, features = LeanOrthoSolver(3, 2, (True,)), torch.randn(2, 16, 3)
    by_count = torch.stack(network.predict_by_count(network.decompose(features)))
    for mode, added in enumerate(by_count.diff(dim=0)):
        assert added.abs().max() > 0.01
        assert_same(network(features) - network.without(mode)(features), added)
        assert_same(network.first(mode + 1)(features), by_count[mode + 1])


@pytest.mark.parametrize("kind", [LeanOrthoSolver, ResNet])
def test_a_point_reads_just_as_far_as_the_reach_says(kind):
    network = kind(1, 1, (True,), depth=2, dilations=(3, 1)).double()
    features = torch.randn(1, 64, 1, dtype=torch.float64, requires_grad=True)
    (slopes,) = torch.autograd.grad(network(features)[0, 32, 0], features)
    read = slopes.flatten().nonzero()
    assert (read.min(), read.max()) == (32 - network.reach, 32 + network.reach)
    assert kind(1, 1, (True,), fourier_modes=2).reach is None


def test_the_modes_take_only_two_more_outputs_of_each_layer_than_the_resnet_has():
    ours, plain = (count_weights(kind(8, 8, (True,))) for kind in (LeanOrthoSolver, ResNet))
    assert ours - plain == 4 * 2 * (40 + 1)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, LeanOrthoSolver),
        ({"model": "lean"}, LeanOrthoSolver),
        ({"model": "paper"}, orthosolver.OrthoSolver),
        ({"model": orthosolver.OrthoSolver}, orthosolver.OrthoSolver),
        ({"profile": "paper", "batch_size": 2}, orthosolver.OrthoSolver),
    ],
)
def test_which_form_fit_trains(settings, kind):
    sizes = {"steps": 1, "width": 4, "frames_read": 1, "floor": "none", "validations": 1}
    model = orthosolver.fit(waves(), verbose=False, **sizes | settings)
    assert type(model.surrogate.network) is kind


@pytest.mark.parametrize(
    ("changes", "network"),
    [({}, "orthosolver"), ({"model.form": "paper"}, "paper"), ({"profile": "paper"}, "paper")],
)
def test_which_form_the_pipeline_trains(project, changes, network):
    params = project(changes | {"model.width": 12})
    assert params.network_of("orthosolver") == network
    assert params.networks[network]["width"] == 12


def test_a_setting_of_the_papers_form_is_named_as_one():
    with pytest.raises(orthosolver.OrthoSolverError, match=r"solver_width.*form `paper`"):
        orthosolver.fit(waves(), solver_width=8)


def test_a_field_with_rare_peaks_is_read_at_a_smaller_scale():
    x, t, start = np.ogrid[:512, :6, :24]
    pulses = np.exp(-(((x - t - 20 * start) % 512 - 256) ** 2) / 4).T[..., None]
    sizes = {"steps": 1, "width": 4, "frames_read": 1, "floor": "none", "verbose": False}
    model = orthosolver.fit(pulses, **sizes).surrogate
    (features,) = model.encode(model.recent(torch.tensor(pulses))).features
    assert 3 < features.abs().max() < 7
    assert "headroom" not in orthosolver.fit(waves(), **sizes).settings


@pytest.mark.parametrize("K", [1, 2, 3, 4, 6])
def test_any_number_of_modes_reads_the_next_point(K):
    features = torch.randn(1, 32, 1, requires_grad=True)
    LeanOrthoSolver(1, 1, [True], K=K, width=8)(features)[0, 16].backward()
    assert features.grad[0, [15, 17]].all()
