"""Training steps as CUDA graphs: on a real GPU, or else recorded and replayed on the pretend
one."""

import random

import numpy as np
import pytest
import torch
from torch import nn

import orthosolver
from orthosolver.training import descent, optimizers, replay
from tests.helpers import ripples, waves

pytestmark = pytest.mark.usefixtures("gpu")
SMALL = {"verbose": False, "device": "cuda", "frames_read": 1, "frames_in": 2, "frames_out": 1}
SMALL |= {"periodic": True, "floor": "none", "validations": 1, "damping_slack": 0, "steps": 9}
OFTEN = {"width": 4, "K": 2, "objective": {"every": 2}}


def coast():
    values = waves(grid=(64,))
    values[:, :, 20:30] = np.nan
    return values


@pytest.fixture(autouse=True)
def early_captures(monkeypatch):
    monkeypatch.setattr(replay, "PLAIN_CALLS", 1)


def trained(monkeypatch, data, settings, *, replays):
    """The weights after the last step, and how many steps ran their Python."""
    runs, last, descend, take = [], [], optimizers.Optimizers.descend, descent.Descent.take

    def noting(self, *arguments):
        result = take(self, *arguments)
        last[:] = [each.detach().cpu().clone() for each in self._state()]
        return result

    with monkeypatch.context() as patch:
        patch.setattr(optimizers.Optimizers, "descend", lambda *x: runs.append(0) or descend(*x))
        patch.setattr(descent.Descent, "take", noting)
        if not replays:
            patch.setattr(replay, "PLAIN_CALLS", 10**9)
        orthosolver.fit(data, **SMALL | settings)
    return last, len(runs)


@pytest.mark.filterwarnings("error:training goes on")
@pytest.mark.parametrize(
    ("data", "settings", "kinds"),
    [
        (ripples, OFTEN | {"scale_by_activity": True, "conserve": ["u"], "ordered": True}, 2),
        (coast, OFTEN | {"tile": 8, "patch": 2, "dilations": [1], "floor": "linear"}, 2),
        (waves, OFTEN | {"model": "paper", "muon_lr": 0.01, "weight_decay": 0.1}, 2),
        (waves, {"model": "compact", "K": 1, "width": 4, "depth": 1, "local_depth": 1}, 2),
    ],
    ids=["lean", "tiles", "paper", "compact"],
)
def test_replayed_steps_give_the_weights_of_plain_ones(monkeypatch, data, settings, kinds):
    plain, _ = trained(monkeypatch, data(), settings, replays=False)
    replayed, in_python = trained(monkeypatch, data(), settings, replays=True)
    assert in_python == 3 * kinds  # a plain step, and then a capture with the step that checks it
    torch.testing.assert_close(replayed, plain, rtol=1e-5, atol=1e-7)


class Reads(nn.Linear):
    def __init__(self, in_channels, out_channels, periodic):
        super().__init__(in_channels, out_channels)

    def forward(self, features):
        return super().forward(features) / max(1, features.max().item())


class Wanders(Reads):
    def forward(self, features):
        return nn.Linear.forward(self, features) * random.uniform(-1, 1)


@pytest.mark.parametrize(("network", "cause"), [(Reads, "capture failed"), (Wanders, "differs")])
@pytest.mark.usefixtures("eager")
def test_a_step_that_cannot_be_replayed_runs_as_it_is(monkeypatch, network, cause):
    random.seed(0)
    settings = {"model": network, "compile": True}
    with pytest.warns(orthosolver.OrthoSolverWarning, match=f"CUDA graph.*{cause}") as caught:
        weights, in_python = trained(monkeypatch, waves(), settings, replays=True)
    assert sum("CUDA graph" in str(each.message) for each in caught) == 1
    assert in_python >= SMALL["steps"]
    if network is Reads:
        torch.testing.assert_close(
            weights, trained(monkeypatch, waves(), settings, replays=False)[0]
        )


def test_a_class_of_ones_own_is_not_captured_unasked(monkeypatch):
    assert trained(monkeypatch, waves(), {"model": Wanders}, replays=True)[1] == SMALL["steps"]


def test_a_replay_that_gives_nan_does_not_pass_for_the_plain_step():
    before, plain = torch.zeros(3), torch.ones(3)
    assert replay._agrees(plain.clone(), plain, before)
    assert not replay._agrees(torch.tensor([1, torch.nan, 1]), plain, before)
