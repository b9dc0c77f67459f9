"""A rollout averages each step over views of the symmetries that it was trained with."""

from dataclasses import replace

import pytest
import torch
from torch import nn

import orthosolver
from orthosolver.data.metadata.dataset import Input
from orthosolver.nn.geometry import Grid
from orthosolver.nn.modules import sharing
from orthosolver.surrogate.calibration import with_spreads
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.transforms.symmetry import group_actions
from tests.helpers import surrogate, waves
from tests.rounding import assert_same

ALL = ("shift", "mirror", "swap")


def averaging(model, symmetries=ALL, **others):
    (averaged := sharing(model)).configure(symmetries=symmetries, **others)
    return averaged


class Lopsided(nn.Module):
    """It should predict no change, but raises the first point of each patch."""

    def __init__(self, in_channels, out_channels, periodic):
        super().__init__()
        self.register_buffer("error", torch.eye(out_channels)[0])

    def forward(self, features):
        return self.error.expand(*features.shape[:-1], -1)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("symmetries", [ALL, ("swap",)])
def test_each_action_is_undone(dimensions, symmetries):
    some = group_actions(
        symmetries,
        [4] * dimensions,
        Grid((8,) * dimensions, (True,) * dimensions),
        every_shift=False,
    )
    frames = torch.randn(2, 2, *[5] * dimensions, dimensions + 1)
    vectors = [{(axis,): axis + 1 for axis in range(dimensions)}]
    assert len(some) == 1 + (symmetries == ALL or dimensions > 1)
    assert torch.equal(some[0].of(frames, vectors), frames)
    for action in some:
        assert torch.equal(action.undone(action.of(frames, vectors), vectors), frames)


def test_shifts_fill_a_patch_and_never_cross_a_wall():
    some = group_actions(["shift"], [8, 8], Grid((8, 8), (True, False)), every_shift=True)
    assert [action.shifts for action in some] == [(shift, 0) for shift in range(8)]


def test_an_error_that_repeats_from_patch_to_patch_does_not_pile_up():
    config = surrogate(frames_read=1, patch=4, predicts="increment").config
    fixed = FieldSurrogate(replace(config, own_class="Lopsided", settings={}), Lopsided)
    history = torch.zeros(1, 1, 8, 2)

    def ripple(model):
        last = model.rollout(history, 200)[0, -1, :, 0]
        return (last.max() - last.min()) / model.scaling.change[0]

    assert ripple(fixed) == pytest.approx(200, rel=1e-3)
    assert ripple(averaging(fixed)) < 0.1
    assert ripple(averaging(fixed, damping=0.5)) == pytest.approx(1, rel=1e-2)


def test_a_step_is_the_mean_of_a_plain_one_and_one_of_the_mirrored_flow():
    plain = surrogate(periodic=(True, True), frames_read=2, patch=2).double()
    model = averaging(plain, ("mirror",), velocity=plain.config.data.channels)
    history = torch.randn(2, 2, 8, 8, 2, dtype=torch.float64)
    mirrored = -plain.rollout(-history.flip(2, 3), 1).flip(2, 3)
    mean = (plain.rollout(history, 1) + mirrored) / 2
    assert_same(model.rollout(history, 1), mean)


@pytest.mark.parametrize("velocity", [(), ("u",)])
def test_an_input_field_moves_with_the_frames(velocity):
    rough = Input("rough", False, low=0, high=1, logarithmic=False, mean=0.5, std=0.3)
    plain = surrogate(channels=1, inputs=(rough,), frames_read=1).double()
    model = averaging(plain, ("mirror",), velocity=velocity)
    history, field = torch.randn(2, 1, 8, 1, dtype=torch.float64), torch.rand(2, 8)
    sign = -1 if velocity else 1
    seen = plain.rollout(sign * history.flip(2), 1, {"rough": field.flip(1)})
    mean = (plain.rollout(history, 1, {"rough": field}) + sign * seen.flip(2)) / 2
    assert_same(model.rollout(history, 1, {"rough": field}), mean)


@pytest.mark.parametrize("given", [1, 3])
def test_a_step_depends_on_the_state_alone(given):
    plain = surrogate(frames_read=3, patch=2).double()
    model = averaging(plain, ALL[:2], damping=0.5, first_change=0.5)
    frames = history = torch.randn(2, given, 8, 2, dtype=torch.float64)
    for _ in range(6):
        frames = torch.cat([frames, model.rollout(frames, 1)], dim=1)
    assert_same(frames[:, given:], model.rollout(history, 6))


def test_the_modes_add_up_to_the_mean_over_the_actions():
    model = averaging(surrogate(patch=2).double(), ALL[:2], damping=0.5)
    history = torch.randn(2, 2, 8, 2, dtype=torch.float64)
    parts = model.decompose(history)
    assert_same(parts.base + parts.contributions.sum(1), model.rollout(history, 1)[:, 0])


def test_error_bars_still_see_the_error_of_a_step_that_is_the_same_from_any_shift():
    model = averaging(surrogate(patch=2), ("shift",))
    recent = torch.randn(2, 2, 8, 2)
    with torch.no_grad():
        _, spreads = next(with_spreads(model, recent, [], ["disagreement"]))
    assert spreads["disagreement"].min() > 1e-3


def test_the_actions_are_those_trained_with_and_stay_in_the_file(tmp_path):
    small = {"steps": 2, "floor": "none", "verbose": False, "periodic": True}
    model = orthosolver.fit(waves(), width=8, symmetries=["shift"], **small)
    model.save(tmp_path / "model")
    assert orthosolver.load(tmp_path / "model").config.symmetries == ("shift",)
    tuned = orthosolver.fit(waves(), start_from=model, symmetries=[], **small)
    assert tuned.config.symmetries == ()
    dmd = orthosolver.fit(waves(), model="dmd", symmetries=["shift"], **small)
    assert dmd.config.symmetries == ()
