from dataclasses import replace

import numpy as np
import pytest
import torch

from orthosolver.config.load import load_params
from orthosolver.data.prepared import read_split
from orthosolver.description.statistics import Statistics
from orthosolver.simulate import EQUATIONS
from orthosolver.training import batches
from orthosolver.training.symmetry import Symmetries
from tests.helpers import ROOT, forecaster

FULL = load_params(ROOT / "params.yaml").profiles["full"].train


def draws(tmp_path, values, steps, **settings):
    """The helper's model has 3 frames in and 2 out, and reads 2."""
    np.save(tmp_path / "train.npy", values.astype("f4"))
    recipe = replace(
        FULL.resolve("other", 1),
        batch_size=4,
        **{"input_noise": 0, "noisy_share": 1, "targets": "scored"} | settings,
    )
    source = batches.Batches(read_split(tmp_path, "train"), forecaster(), recipe, seed=0)
    return torch.cat([source.draw(step)[0] for step in steps])


def test_an_epoch_has_each_target_once_with_the_frames_before_it(tmp_path):
    values = (10 * np.arange(3)[:, None] + np.arange(5))[..., None, None] * np.ones((8, 2))
    first, second = draws(tmp_path, values, [1, 2, 3])[..., 0, 0].round().split(6)
    for epoch in (first, second):
        assert sorted(epoch.tolist()) == [[t - 2, t - 1, t] for t in (3, 4, 13, 14, 23, 24)]
    assert not torch.equal(first, second)


def test_noise_is_for_each_channel_and_spares_the_target(tmp_path):
    window = draws(tmp_path, np.zeros((2, 5, 2000, 2)), [1], input_noise=2)
    np.testing.assert_allclose(window[:, :-1].std(dim=(0, 1, 2)), [1 / 2, 1 / 3], rtol=0.03)
    assert not window[:, -1].any()


def test_data_resident_on_the_device_gives_the_same_batches(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(5, 5, 8, 2))
    settings = {"input_noise": 0.1, "symmetries": ("shift", "mirror")}
    streamed = draws(tmp_path, values, [1, 2, 3], **settings)
    monkeypatch.setattr(batches, "_fits", lambda *_: True)
    assert torch.equal(draws(tmp_path, values, [3], **settings), streamed[8:])


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("name", [name for name in EQUATIONS if FULL.resolve(name, 1).symmetries])
def test_the_full_profiles_symmetries_map_a_solution_to_a_solution(name):
    equation = EQUATIONS[name]
    axes = len(equation.grid)
    thinned = (slice(None, None, equation.grid[0] // 16),) * axes
    start = torch.from_numpy(equation.random_start(0, 0)[thinned].copy())[None].to(equation.dtype)
    solution = torch.stack([start, next(equation.evolve(start.clone()))], dim=1)
    data = forecaster(periodic=(name != "reaction2d",) * axes).blueprint.data
    scales = Statistics(*[(1.0,) * len(equation.channels)] * 3)
    data = replace(data, channels=equation.channels, grid=(16,) * axes, statistics=scales)
    symmetries, rng = Symmetries(FULL.resolve(name, axes), data), np.random.default_rng(0)

    images = [symmetries.apply(solution, rng) for _ in range(8)]
    assert any(not torch.equal(image, solution) for image in images)
    change = (solution[:, 1] - start).norm()
    # The gas scheme sweeps one axis after the other, so it treats them only nearly alike.
    tolerance = 0.1 if name == "ns2d" else 1e-3
    for image in images:
        assert (
            next(equation.evolve(image[:, 0].clone())) - image[:, 1]
        ).norm() < tolerance * change


def test_noise_goes_to_an_exact_share_of_the_samples(tmp_path):
    window = draws(tmp_path, np.zeros((2, 5, 8, 2)), range(1, 5), input_noise=1, noisy_share=0.125)
    assert window.flatten(1).any(dim=1).nonzero().flatten().tolist() == [7, 15]


def test_all_targets_start_with_the_first_frame_that_can_be_predicted(tmp_path):
    values = np.arange(5)[:, None, None] * np.ones((4, 5, 8, 2))
    targets = draws(tmp_path, values, [1, 2, 3], targets="all", input_noise=0)[:, -1, 0, 0]
    assert sorted(targets.round().tolist()) == [2] * 4 + [3] * 4 + [4] * 4
