"""A rollout takes its steps from changing views of the symmetries that it was trained with."""

from dataclasses import replace
from itertools import islice

import pytest
import torch
from torch import nn

import orthosolver
from orthosolver.description.dataset import Input
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.views import views
from tests.helpers import forecaster, waves

ALL = ("shift", "mirror", "swap")


def with_views(model, symmetries=ALL, **others):
    viewing = Forecaster(replace(model.blueprint, symmetries=symmetries, **others), model.own_class)
    viewing.load_state_dict(model.state_dict())
    return viewing.to(model.mean.dtype)


class Lopsided(nn.Module):
    """It should predict no change, but raises the first point of each patch."""

    def __init__(self, in_channels, out_channels, periodic):
        super().__init__()
        self.register_buffer("error", torch.eye(out_channels)[0])

    def forward(self, features):
        return self.error.expand(*features.shape[:-1], -1)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_each_turn_comes_up_and_is_undone(dimensions):
    count = {1: 2, 2: 8, 3: 48}[dimensions]
    some = list(islice(views(ALL, [4] * dimensions, [True] * dimensions), count))
    frames = torch.randn(2, 2, *[5] * dimensions, dimensions + 1)
    vectors = [{(axis,): axis + 1 for axis in range(dimensions)}]
    assert len({(view.order, view.mirrored) for view in some}) == count
    assert torch.equal(some[0].of(frames, vectors), frames)
    for view in some:
        assert torch.equal(view.undone(view.of(frames, vectors), vectors), frames)


def test_shifts_fill_a_patch_evenly_and_never_cross_a_wall():
    shifts = torch.tensor([v.shifts for v in islice(views(["shift"], [8, 8], [True, False]), 800)])
    assert (shifts[:, 0].bincount() - 100).abs().max() <= 2
    assert not shifts[:, 1].any()


def test_an_error_that_repeats_from_patch_to_patch_does_not_pile_up():
    blueprint = forecaster(frames_read=1, patch=4, predicts="increment").blueprint
    fixed = Forecaster(replace(blueprint, own_class="Lopsided", settings={}), Lopsided)
    history = torch.zeros(1, 1, 8, 2)

    def ripple(model):
        last = model.unchecked_rollout(history, 200)[0, -1, :, 0]
        return (last.max() - last.min()) / model.step[0]

    assert ripple(fixed) == pytest.approx(200, rel=1e-3)
    assert ripple(with_views(fixed)) < 4


def test_the_second_step_is_a_plain_step_of_the_mirrored_flow():
    plain = forecaster(periodic=(True, True), frames_read=2, patch=2).double()
    model = with_views(plain, ("mirror",), velocity=plain.blueprint.data.channels)
    history = torch.randn(2, 2, 8, 8, 2, dtype=torch.float64)
    first, second = model.unchecked_rollout(history, 2).split(1, dim=1)
    torch.testing.assert_close(first, plain.unchecked_rollout(history, 1))

    def mirrored(frames):
        return frames.flip(2) * frames.new_tensor([-1, 1])

    later = torch.cat([history[:, 1:], first], dim=1)
    torch.testing.assert_close(second, mirrored(plain.unchecked_rollout(mirrored(later), 1)))


@pytest.mark.parametrize("velocity", [(), ("u",)])
def test_an_input_field_moves_with_the_frames(velocity):
    rough = Input("rough", False, low=0, high=1, logarithmic=False, mean=0.5, std=0.3)
    plain = forecaster(channels=1, inputs=(rough,), frames_read=1).double()
    model = with_views(plain, ("mirror",), velocity=velocity)
    history, field = torch.randn(2, 1, 8, 1, dtype=torch.float64), torch.rand(2, 8)
    first, second = model.unchecked_rollout(history, 2, {"rough": field}).split(1, dim=1)
    sign = -1 if velocity else 1
    seen = plain.unchecked_rollout(sign * first.flip(2), 1, {"rough": field.flip(1)})
    torch.testing.assert_close(second, sign * seen.flip(2))


def test_the_views_are_those_trained_with_and_stay_in_the_file(tmp_path):
    small = {"steps": 2, "floor": "none", "verbose": False, "periodic": True}
    model = orthosolver.fit(waves(), width=8, symmetries=["shift"], **small)
    model.save(tmp_path / "model")
    assert orthosolver.load(tmp_path / "model").blueprint.symmetries == ("shift",)
    tuned = orthosolver.fit(waves(), start_from=model, symmetries=[], **small)
    assert tuned.blueprint.symmetries == ()
    dmd = orthosolver.fit(waves(), model="dmd", symmetries=["shift"], **small)
    assert dmd.blueprint.symmetries == ()
