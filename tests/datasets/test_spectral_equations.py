"""Kuramoto-Sivashinsky and Korteweg-de Vries, against closed forms and other solvers."""

from itertools import islice

import numpy as np
import pytest
import torch
from scipy.fftpack import diff
from scipy.integrate import solve_ivp

from orthosolver.datasets.simulators import EQUATIONS, kdv, ks
from orthosolver.datasets.simulators.run import simulate
from tests.helpers import read_all


def after(name, start, frames):
    *_, last = islice(EQUATIONS[name].evolve(torch.tensor(start).view(1, -1, 1)), frames)
    return last.numpy().ravel()


def test_a_soliton_travels_at_its_speed():
    def soliton(time, speed=0.8):
        return 3 * speed / np.cosh(speed**0.5 / 2 * (kdv.EQUATION.centres - 28 - speed * time)) ** 2

    np.testing.assert_allclose(after("kdv", soliton(0), 20), soliton(8), atol=1e-6)


def test_kuramoto_sivashinsky_agrees_with_an_implicit_solver():
    start = 2 * ks.EQUATION.random_start(0, 0)[:, 0]

    def rate(_, u):
        return -u * diff(u, 1, 64) - diff(u, 2, 64) - diff(u, 4, 64)

    expected = solve_ivp(rate, (0, 5), start, method="LSODA", rtol=1e-8, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(after("ks", start, 10), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["ks", "kdv"])
def test_both_agree_with_exponax(name):
    exponax, jax = pytest.importorskip("exponax"), pytest.importorskip("jax")
    equation = EQUATIONS[name]
    start = equation.random_start(0, 1).T
    kind, options = {
        "ks": (exponax.stepper.KuramotoSivashinskyConservative, {}),
        "kdv": (exponax.stepper.KortewegDeVries, {"convection_scale": 1, "hyper_diffusivity": 0}),
    }[name]

    def theirs(steps):
        with jax.enable_x64():
            stepper = kind(1, 64.0, 256, equation.frame_interval / steps, order=4, **options)
            return np.array(exponax.repeat(stepper, 20 * steps)(jax.numpy.asarray(start)))[0]

    # Its KdV is of first order in the step, since it keeps only the real part of its weights.
    np.testing.assert_allclose(after(name, start, 20), 2 * theirs(400) - theirs(200), atol=1e-4)


def test_a_simulated_run_starts_on_the_attractor(tmp_path):
    simulate("ks", tmp_path / "ks.h5", trajectories=4, frames=2, seed=0, device=torch.device("cpu"))
    assert read_all(tmp_path / "ks.h5")[:, 0].std() == pytest.approx(1.3, abs=0.15)
