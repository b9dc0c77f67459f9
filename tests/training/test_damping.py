"""After training, a model takes as much more damping as its validation error allows."""

import pytest
import torch

import orthosolver
from orthosolver.training import stability
from tests.helpers import next_frame, surrogate, waves

SMALL = {"steps": 4, "floor": "none", "verbose": False, "periodic": True}


def damped(share=0.5, **others):
    model = surrogate(frames_read=1, patch=2).double()
    model.configure(damping=share, **others)
    return model


def test_the_extra_damping_takes_its_share_of_a_zigzag():
    history = (-1.0) ** torch.arange(8.0).view(1, 1, 8, 1).expand(1, 1, 8, 2)
    later = next_frame(damped(extra_damping=0.2), history, torch.zeros(1, 4, 4).double())
    torch.testing.assert_close(later, 0.3 * history[0].double())


@pytest.mark.parametrize(
    ("share", "slack", "error", "extra"),
    [
        (0.5, 0.05, lambda extra: 1 + extra, 0.05),
        (0.5, 0.05, lambda extra: 1 + 100 * extra, 0),
        (0.5, 0.05, lambda extra: 1 if extra < 0.1 else float("nan"), 0.08),
        (0.9, 0.05, lambda extra: 1, 0.08),
        (0.5, 0, lambda extra: 1, 0),
        (0, 0.05, lambda extra: 1, 0),
    ],
)
def test_the_most_is_taken_that_the_slack_allows(monkeypatch, share, slack, error, extra):
    monkeypatch.setattr(stability, "rollout_error", lambda m, *_: error(m.config.extra_damping))
    model = damped(share)
    stability.add_damping(model, None, slack)
    assert (model.config.damping, model.config.extra_damping) == (share, extra)


def test_fit_adds_some_and_fine_tuning_does_not_learn_to_undo_it(tmp_path):
    model = orthosolver.fit(waves(), width=8, damping=0.5, **SMALL)
    model.save(tmp_path / "model")
    assert orthosolver.load(tmp_path / "model").config.extra_damping > 0
    tuned = orthosolver.fit(waves(), start_from=model, damping_slack=0, **SMALL)
    assert (tuned.config.damping, tuned.config.extra_damping) == (0.5, 0)
