"""PDEBench's metrics and the relative L2, on arrays small enough to work out by hand."""

from math import isnan, sqrt

import pytest
import torch

from orthosolver.evaluation.pdebench import PdebenchMetrics
from orthosolver.evaluation.scores import persistence, score_rollouts


def metrics_of(miss, truth=None, batch=100):
    miss = torch.as_tensor(miss, dtype=torch.float64)
    truth = torch.full_like(miss, 2) if truth is None else truth
    metrics = PdebenchMetrics()
    for part, true in zip(miss.split(batch), truth.split(batch), strict=True):
        metrics.add(true + part, true)
    return metrics.result()


def wave(grid, *wavenumbers):
    axes = torch.meshgrid([torch.arange(n).double() / n for n in grid], indexing="ij")
    phase = sum(k * x for k, x in zip(wavenumbers, axes, strict=True))
    return torch.cos(2 * torch.pi * phase)[None, None, ..., None]


@pytest.mark.parametrize("batch", [1, 2])
def test_two_trajectories_on_a_line(batch):
    found = metrics_of(torch.tensor([[3, 0, 0, 4], [1, 1, 1, 1]]).view(2, 1, 4, 1), batch=batch)
    assert found["rmse"] == pytest.approx((2.5 + 1) / 2)
    assert found["nrmse"] == pytest.approx((2.5 + 1) / 2 / 2)
    assert found["conservation"] == pytest.approx(sqrt((1.75**2 + 1) / 2))
    assert found["maximum"] == 4
    assert found["boundary"] == pytest.approx((sqrt(12.5) + 1) / 2)
    # The transforms are (7, 3 + 4i, -1) / 4 and (1, 0, 0).
    by_wavenumber = [sqrt((49 / 16 + 1) / 2), sqrt(25 / 16 / 2), sqrt(1 / 16 / 2)]
    assert found["fourier_low"] == pytest.approx(sum(by_wavenumber) / 3)
    assert isnan(found["fourier_middle"])


def test_frames_and_channels_are_averaged_last():
    miss = torch.tensor([[1.0, 2], [3, 6]]).view(1, 2, 1, 2).expand(1, 2, 4, 2)
    found = metrics_of(miss, truth=torch.tensor([1.0, 4]).expand(1, 2, 4, 2))
    assert [found[name] for name in ("rmse", "maximum", "conservation", "boundary")] == [3] * 4
    assert found["nrmse"] == (1 + 0.5 + 3 + 1.5) / 4


@pytest.mark.parametrize(
    ("grid", "place", "mean_square"),
    [
        ((3, 4), (0, 0), 2 / 14),
        ((3, 4), (1, 3), 1 / 14),
        ((3, 4), (1, 1), 0),
        ((3, 3, 4), (0, 2, 3), 3 / 66),
    ],
)
def test_a_boundary_cell_counts_once_for_each_face(grid, place, mean_square):
    miss = torch.zeros(grid)
    miss[place] = 1
    assert metrics_of(miss[None, None, ..., None])["boundary"] == pytest.approx(sqrt(mean_square))


@pytest.mark.parametrize(
    ("grid", "wavenumbers", "bands"),
    [
        ((32,), (3,), (0.5 / 4, 0, 0)),
        ((32,), (4,), (0, 0.5 / 8, 0)),
        ((32,), (11,), (0, 0.5 / 8, 0)),
        ((32,), (12,), (0, 0, 0.5 / 5)),
        ((32, 40), (3, 2), (0.5 / 4, 0, 0)),
        ((32, 40), (3, 3), (0, 0.5 / 8, 0)),
        ((32, 40), (5, 12), (0, 0, 0.5 / 4)),
        ((32, 40), (3, -3), (0, 0, 0)),
        ((32, 40), (12, 12), (0, 0, 0)),
        ((26, 26, 26), (2, 3, 2), (0, 0.5 / 8, 0)),
    ],
)
def test_a_wave_falls_in_one_fourier_band(grid, wavenumbers, bands):
    found = metrics_of(wave(grid, *wavenumbers))
    ours = [found[f"fourier_{band}"] for band in ("low", "middle", "high")]
    assert ours == pytest.approx(bands, abs=1e-12)


def test_relative_l2_by_frame_and_channel_on_predicted_frames_only():
    history = torch.tensor([[99.0, 99, 99], [1, 2, 0]]).view(1, 2, 1, 3)
    truth = torch.tensor([[3.0, 4, 0], [4, 3, 0]]).view(1, 2, 1, 3)
    scores = score_rollouts(persistence, [(history, truth, {})])
    assert scores["by_trajectory"] == pytest.approx([sqrt(18 / 50)])
    assert scores["by_frame"] == pytest.approx([sqrt(8) / 5, sqrt(10) / 5])
    assert scores["by_channel"] == pytest.approx([sqrt(13) / 5, sqrt(5) / 5, None])
    assert scores["pdebench"]["rmse"] == pytest.approx(8 / 6)
    assert scores["pdebench"]["nrmse"] is None  # the last channel is zero
