"""A step in proportion to how strongly the frame fluctuates."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.evaluation.mode_analysis import frame_behind
from orthosolver.nn.geometry import Grid
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.transforms.amplitude import Amplitude
from tests.helpers import next_frame, ripples, surrogate, waves

SMALL = {"width": 8, "steps": 4, "floor": "none", "verbose": False, "periodic": True}


@pytest.fixture
def model():
    plain = surrogate(frames_read=1, patch=2).config
    scaled = {"amplitude": Amplitude((0.5, 2.0), (True, False)), "damping": 0.5}
    return FieldSurrogate(ModelConfig(**vars(plain) | scaled)).double()


def test_the_amplitude_is_the_rms_fluctuation_of_the_driving_channels():
    wave = torch.sin(2 * torch.pi * torch.arange(16) / 16)
    frame = torch.stack([7 + 3 * wave, 100 * wave], dim=-1)[None]
    found = Amplitude((0.5, 2.0), (True, False)).of(frame, Grid((16,), (True,)))
    assert found.item() == pytest.approx(3 / 2**0.5 / 0.5, rel=1e-5)


def test_a_frame_at_rest_stays_at_rest(model):
    history = torch.rand(2, 1, 8, 2, dtype=torch.float64)
    history[..., 0] = 1.7
    torch.testing.assert_close(model.rollout(history, 1), history, atol=1e-4, rtol=0)
    history[..., 0] += torch.rand(8)
    assert (model.rollout(history, 1) - history).abs().max() > 0.01


def test_the_output_for_a_frame_gives_that_frame(model):
    history, frame = torch.randn(2, 2, 8, 2, dtype=torch.float64).tensor_split([1], dim=1)
    output = model.output_for(frame[:, 0], model.encode(history))
    torch.testing.assert_close(next_frame(model, history, output), frame[:, 0])


def test_fit_scales_by_faint_ripples_and_keeps_that_in_the_file(tmp_path):
    fitted = orthosolver.fit(ripples(), **SMALL)
    assert fitted.config.amplitude.drives == (True,)
    fitted.save(tmp_path / "model")
    assert torch.equal(
        orthosolver.load(tmp_path / "model").rollout(ripples(), 2), fitted.rollout(ripples(), 2)
    )
    assert orthosolver.fit(waves(), **SMALL).config.amplitude is None
    assert orthosolver.fit(ripples(), **SMALL | {"periodic": False}).config.amplitude is None


def test_fine_tuning_keeps_the_scaling():
    start, tuning = orthosolver.fit(ripples(), **SMALL), {"steps": 2, "verbose": False}
    tuned = orthosolver.fit(ripples(), start_from=start, **tuning)
    assert tuned.config.amplitude == start.config.amplitude
    with pytest.raises(OrthoSolverError, match="scale_by_activity: is True in start_from"):
        orthosolver.fit(ripples(), start_from=start, scale_by_activity=False, **tuning)


def test_what_cannot_be_scaled_is_refused():
    with pytest.raises(OrthoSolverError, match="scale_by_activity: needs `predicts: increment`"):
        orthosolver.fit(ripples(), predicts="frame", scale_by_activity=True, **SMALL)
    drifting = ripples()[:, :1] + np.arange(5, dtype=np.float32)[:, None, None]
    with pytest.raises(OrthoSolverError, match="follows no channel's fluctuations"):
        orthosolver.fit(drifting, scale_by_activity=True, **SMALL)


@pytest.mark.parametrize("stated", [{"conserve": True}, {"damping": 0.5}])
def test_the_compact_form_refuses_what_acts_on_frames(stated):
    with pytest.raises(OrthoSolverError, match=f"{next(iter(stated))}.*compact form"):
        orthosolver.fit(waves(), model="compact", **stated)


@pytest.mark.parametrize(("damps_at_rest", "left"), [(True, 0.5), (False, 1)])
def test_near_rest_only_a_driving_channel_loses_its_detail(model, damps_at_rest, left):
    amplitude = replace(model.config.amplitude, damps_at_rest=damps_at_rest)
    model.configure(amplitude=amplitude)
    zigzag = (-1.0) ** torch.arange(8, dtype=torch.float64)
    history = torch.stack([1e-4 * zigzag, zigzag], dim=-1)[None, None]
    later = next_frame(model, history, history.new_zeros(1, 4, 4))
    torch.testing.assert_close(later, history[0] * torch.tensor([left, 1]), rtol=1e-3, atol=0)


def test_the_frame_behind_a_lift_is_the_frame_that_was_read():
    wide = surrogate(frames_read=2, patch=2, width=16).config
    model = FieldSurrogate(replace(wide, amplitude=Amplitude((0.5, 2.0), (True, False)))).double()
    history = torch.randn(3, 2, 8, 2, dtype=torch.float64)
    lifted = model.network.lift(*model.encode(model.normalize(history)).features)
    torch.testing.assert_close(frame_behind(model, lifted), history[:, -1])
