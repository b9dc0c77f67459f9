"""The simulators of the two problems that have few degrees of freedom."""

from itertools import islice

import numpy as np
import pytest
import torch

from orthosolver.cli import main
from orthosolver.data.prepared import read_metadata
from orthosolver.datasets.simulators import cylinder, inflow, wake
from orthosolver.datasets.simulators.lattice import Channel, Lattice
from orthosolver.utils.paths import prepared_folder
from stages import download, preprocess
from tests.helpers import read_all, read_inputs


def test_the_inflow_settles_on_its_closed_form():
    mu1, mu2, start = torch.tensor([4.3]), torch.tensor([0.021]), torch.ones(1, 256, 1)
    frames = torch.cat([*islice(inflow.evolve(start, mu1, mu2), 130)])[..., 0]
    faces = torch.arange(1, 257) * 100 / 256
    expected = (4.3**2 + 0.04 / 0.021 * (torch.exp(0.021 * faces) - 1)).sqrt()
    torch.testing.assert_close(frames[-1], expected, rtol=1e-4, atol=0)
    # Early on, the shock moves at the mean of the speeds on its two sides.
    assert faces[(frames[9] > 2.7).sum() - 1] == pytest.approx(3.5 * (4.32 + 1.04) / 2, abs=0.4)


def test_the_lattice_keeps_poiseuille_flow_with_its_fall_of_pressure():
    channel = Channel(30, 16, (-9, -9), 0, 0.02)
    lattice, parabola = Lattice(channel, torch.tensor([0.1])), channel.inflow(np.arange(16) + 0.5)
    moments = lattice.at_equilibrium(torch.zeros(1, 2, 30, 16))
    for _ in range(2000):
        moments = lattice.step(moments)
    np.testing.assert_allclose(moments[0, 1, 15], parabola, atol=3e-4)
    fall = (moments[0, 0, 10, 8] - moments[0, 0, 20, 8]) / 3 / 10
    assert fall == pytest.approx(12 * 0.1 * 0.02 / 16**2, rel=0.03)


def strouhal(across):
    rises = np.flatnonzero((across[:-1] < 0) & (across[1:] >= 0))
    times = rises + across[rises] / (across[rises] - across[rises + 1])
    return 1 / (np.diff(times).mean() * wake.FRAME_INTERVAL)


@torch.inference_mode()
def test_vortices_shed_at_the_published_strouhal_number():
    """Schäfer and Turek (1996) bound it by 0.295 and 0.305 at a Reynolds number of 100."""
    start = torch.from_numpy(wake.EQUATION.random_start(0, 0))[None].float()
    frames = islice(wake.evolve(start, torch.tensor([100.0]), settling=100), 65)
    assert 0.295 < strouhal(torch.cat([*frames])[:, 40, 20, 1].numpy()) < 0.305


def test_they_do_so_on_the_triangulation_too(monkeypatch):
    monkeypatch.setattr(cylinder, "SETTLING_FRAMES", 50)
    start = torch.from_numpy(cylinder.EQUATION.random_start(0, 0))[None]
    frames = torch.cat([*islice(cylinder.evolve(start, torch.tensor([100.0])), 42)])
    probe = np.linalg.norm(cylinder.VERTICES - (4, 2), axis=1).argmin()
    assert 0.295 < strouhal(frames[:, probe, 1].numpy()) < 0.305


def test_the_parameters_reach_the_file_and_the_pipeline(project):
    main(["simulate", "inflow", "--trajectories", "3", "--frames", "12", "--out", "own.h5"])
    mu1 = read_inputs("own.h5", parameters=["mu1"])["mu1"][:, 0]
    np.testing.assert_allclose(read_all("own.h5")[:, -1, 0, 0], mu1, atol=0.01)
    params = project({"datasets": ["inflow"], "data.local": {}})
    download.main(params, "inflow")
    preprocess.main(params, "inflow")
    data = read_metadata(prepared_folder("inflow"))
    assert [each.name for each in data.inputs] == ["mu1", "mu2"]
    assert data.clock.step == pytest.approx(0.35)
