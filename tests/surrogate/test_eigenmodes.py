import numpy as np
import pytest

import orthosolver

RATES = np.array([-0.05 + 0.6j * np.pi, -0.15 + 1.54j * np.pi])
X, TIMES = np.linspace(0, 1, 48), 0.05 * np.arange(240)
SHAPES = np.exp(2j * np.pi * np.outer((1, 2.5), X)) * [[1], [0.6]]
WAVES = (np.exp(np.outer(TIMES, RATES)) @ SHAPES).real


def fit(run, **settings):
    quick = {"steps": 1, "frames_read": 1, "width": 8, "local_depth": 0, "verbose": False}
    return orthosolver.fit(run, model="compact", axes="time,x", **quick | settings)


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
@pytest.mark.parametrize("stated", [{}, {"noise": 0}])
def test_noise_biases_neither_frequencies_nor_growth_rates(stated):
    noisy = np.random.default_rng(0).normal(WAVES, 0.1 * WAVES.std())
    found = fit(noisy, time_step=0.05, **stated).eigenmodes()
    np.testing.assert_allclose(found.frequencies[:2], [0.3, 0.77], rtol=0.002)
    np.testing.assert_allclose(found.growth_rates[:2], RATES.real, rtol=0.04)


def test_the_modes_are_the_waves_shapes_and_frames_give_their_own_waves():
    model = fit(WAVES)
    found = model.eigenmodes()
    np.testing.assert_allclose(found.frequencies[:2], 0.05 * np.array([0.3, 0.77]), rtol=1e-4)
    np.testing.assert_allclose(found.modes[:2, :, 0], SHAPES, atol=2e-3)
    faster = model.eigenmodes(WAVES[::2]).frequencies[:2]
    np.testing.assert_allclose(faster, 2 * found.frequencies[:2], rtol=1e-4)
