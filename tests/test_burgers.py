import h5py
import numpy as np
import pytest
import torch

from orthosolver.simulate.burgers import simulate, solve
from orthosolver.simulate.initial import random_waves
from tests.helpers import sample

SAMPLE = "1D_Burgers_Sols_Nu0.001.hdf5"


def centres(points):
    return (np.arange(points) + 0.5) / points


def starts(count, points):
    rng = np.random.default_rng(0)
    return np.stack([random_waves(centres(points), rng) for _ in range(count)])


def test_second_order_convergence_to_a_cole_hopf_solution():
    nu, diffusivity = 0.1, 0.1 / np.pi

    def exact(x, t):
        decay = np.exp(-4 * np.pi**2 * diffusivity * t)
        wave = 2 * np.pi * x
        return 4 * np.pi * diffusivity * decay * np.sin(wave) / (1.5 + decay * np.cos(wave))

    errors = []
    for x in map(centres, (32, 64, 128)):
        last = solve(torch.from_numpy(exact(x, 0))[None], 11, nu)[0, -1].numpy()
        errors.append(np.abs(last - exact(x, 0.1)).mean())
    assert errors[-1] < 1e-4
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.3)


def test_a_shock_moves_at_the_mean_of_its_two_sides():
    x = centres(512)
    last = solve(torch.from_numpy(np.where(x < 0.5, 1.5, 0.5))[None], 11)[0, -1].numpy()
    assert x[last > 1].max() == pytest.approx(0.5 + 0.1, abs=1 / 512)


def test_the_mean_is_conserved_and_energy_and_peaks_only_fall():
    frames = solve(torch.from_numpy(starts(8, 128)), 20)
    assert frames.mean(dim=2).diff(dim=1).abs().max() < 1e-13
    assert (frames.square().sum(dim=2).diff(dim=1) < 0).all()
    assert (frames.abs().amax(dim=2).diff(dim=1) <= 1e-12).all()


def test_a_field_at_rest_stays_at_rest():
    assert not solve(torch.zeros(1, 16), 3).any()


def test_a_trajectory_depends_on_its_seed_and_index_alone(tmp_path):
    def tensor(count, seed):
        simulate(tmp_path / "file.h5", count, 3, seed)
        with h5py.File(tmp_path / "file.h5") as file:
            return file["tensor"][:]

    few = tensor(2, seed=0)
    np.testing.assert_array_equal(tensor(5, seed=0)[:2], few)
    assert not np.array_equal(few[0], few[1])
    assert not np.array_equal(tensor(2, seed=1)[0], few[0])


def test_it_follows_pdebenchs_generator():
    with h5py.File(sample(SAMPLE)) as file:
        reference = torch.from_numpy(file["tensor"][:16, :20])
    miss = (solve(reference[:, 0], 20) - reference).flatten(1).norm(dim=1)
    assert (miss / reference.flatten(1).norm(dim=1)).max() < 2e-5


def test_it_draws_pdebenchs_initial_conditions():
    with h5py.File(sample(SAMPLE)) as file:
        reference = file["tensor"][:, 0]

    def traits(fields):
        is_windowed = np.abs(fields[:, :20]).max(axis=1) < 1e-5
        return np.column_stack(
            [np.abs(np.fft.rfft(fields))[:, :9], fields.std(axis=1), is_windowed]
        )

    ours = traits(starts(4000, 1024))
    standard_error = ours.std(axis=0) / np.sqrt(len(reference))
    assert (np.abs(ours.mean(axis=0) - traits(reference).mean(axis=0)) < 3 * standard_error).all()
