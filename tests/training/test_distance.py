from unittest import mock

import numpy as np
import pytest

import orthosolver
from orthosolver.training.auto import selection

SMALL = {"periodic": True, "frames_read": 1, "floor": "none", "width": 16, "patch": 2}
SMALL |= {"dilations": [1], "K": 2, "steps": 150, "symmetries": ["shift"], "verbose": False}


def runs_of(pull):
    """A field that diffuses and reacts. With a `pull`, it also drifts up its own potential."""
    k = np.fft.rfftfreq(128, 1 / 128)
    rng = np.random.default_rng(0)
    frames = [np.fft.irfft((k > 0) * (k < 9) * (rng.normal(size=(24, 65, 2)) @ [16, 16j]))]
    for _ in range(11):
        u = frames[-1]
        force = np.fft.irfft(np.fft.rfft(u) * 1j / k.clip(1))
        left, right = np.roll(u, 1, 1), np.roll(u, -1, 1)
        change = 0.3 * (left - 2 * u + right) + 0.02 * np.sin(u) + pull * force * (right - left)
        frames.append(u + change)
    return np.stack(frames, axis=1)[..., None]


@pytest.mark.parametrize(("pull", "wavenumbers"), [(0, 0), (0.5, 4)])
def test_only_a_law_that_acts_at_a_distance_gets_a_global_term(pull, wavenumbers):
    with mock.patch.object(selection, "train", wraps=selection.train) as train:
        model = orthosolver.fit(runs_of(pull), **SMALL)
    assert model.settings["fourier_modes"] == wavenumbers
    assert train.call_count == 1 + bool(pull)
    if pull:
        local = orthosolver.fit(runs_of(pull), fourier_modes=0, **SMALL)
        assert model.scores["validation"]["rel_l2"] < 0.7 * local.scores["validation"]["rel_l2"]
