from dataclasses import replace

import numpy as np
import pytest
import torch

from orthosolver.config.params import load_params
from orthosolver.data.metadata.statistics import Statistics
from orthosolver.data.prepared import read_split
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.training import batches
from orthosolver.transforms.symmetry import Augmentation
from tests.devices.pretend import pretend_gpu
from tests.helpers import ROOT, surrogate, training_of

FULL = replace(load_params(ROOT / "params.yaml"), profile="full")


def draws(tmp_path, values, steps, device="cpu", **settings):
    """The helper's model has 3 frames in and 2 out, and reads 2."""
    np.save(tmp_path / "train.npy", values.astype("f4"))
    training = replace(
        training_of(FULL, "other", 1),
        batch_size=4,
        **{"input_noise": 0, "noisy_share": 1, "targets": "scored"} | settings,
    )
    source = batches.Batches(
        read_split(tmp_path, "train"), surrogate().to(device), training, seed=0
    )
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


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU draws other noise")
def test_data_resident_on_the_device_gives_the_same_batches(tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 5, 8, 2))
    settings = {"input_noise": 0.1, "symmetries": ("shift", "mirror")}
    streamed = draws(tmp_path, values, [1, 2, 3], **settings)
    with pretend_gpu():
        resident = draws(tmp_path, values, [3], device="cuda", **settings).cpu()
    assert torch.equal(resident, streamed[8:])


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    "name", [name for name in EQUATIONS if training_of(FULL, name, 1).symmetries]
)
def test_the_full_profiles_symmetries_map_a_solution_to_a_solution(name):
    equation = EQUATIONS[name]
    axes = len(equation.grid)
    thinned = (slice(None, None, equation.grid[0] // 16),) * axes
    start = torch.from_numpy(equation.random_start(0, 0)[thinned].copy())[None].to(equation.dtype)
    solution = torch.stack([start, next(equation.evolve(start.clone()))], dim=1)
    data = surrogate(periodic=(name != "reaction2d",) * axes).config.data
    scales = Statistics(*[(1.0,) * len(equation.channels)] * 3)
    data = replace(data, channels=equation.channels, grid=(16,) * axes, statistics=scales)
    symmetries, rng = Augmentation(training_of(FULL, name, axes), data), np.random.default_rng(0)

    images = [symmetries.drawn(rng).of(solution, symmetries.vectors) for _ in range(8)]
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
