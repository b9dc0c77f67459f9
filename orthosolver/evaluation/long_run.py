"""Whether a rollout still behaves as the truth does, once it no longer follows it."""

from itertools import takewhile
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import Cases
from orthosolver.utils.shapes import Frames

CORRELATED = 0.8
SMALLEST_SHARE = 1e-6  # of the truth's energy, for a wavenumber to count
EDGES = 41  # over the training range. A further bin on each side takes all that lies beyond it.
SIDES = ("predicted", "truth")


class LongRun:
    """docs/reference/metrics.md defines its entries. It keeps only sums."""

    def __init__(self, model: Surrogate) -> None:
        self._data = data = model.config.data
        self._count, self._sums, sizes = 0, dict[str, Tensor](), model.maps.weights
        self._sizes = torch.tensor(1 if sizes is None else sizes, dtype=torch.float64)
        self._edges = torch.stack(
            [torch.linspace(*ends, EDGES, dtype=torch.float64) for ends in data.ranges]
        )

    def add(self, predicted: Frames, cases: Cases) -> None:
        history, truth, _ = cases
        start, *both = (
            each.double().cpu().movedim(-1, 2) for each in (history[:, -1:], predicted, truth)
        )
        means = [self._means(each) for each in both]
        waves = [(each - mean).nan_to_num() for each, mean in zip(both, means, strict=True)]
        first, second = ((each * self._sizes.sqrt()).flatten(3) for each in waves)
        sizes = first.norm(dim=3) * second.norm(dim=3)
        varies = second.norm(dim=3) > 1e-12 * both[1].nan_to_num().flatten(3).norm(dim=3)
        correlations = ((first * second).sum(dim=3) / sizes).nan_to_num() * varies
        later = slice(truth.shape[1] // 2, None)
        drifts = [(each[:, -1:] - self._means(start)).flatten(1).square() for each in means]
        parts = {
            "correlation": correlations.sum(dim=(0, 2)),
            "varying": varies.sum(dim=(0, 2)),
            "spectrum": torch.stack([self._spectrum(each[:, later]) for each in waves]),
            "counts": torch.stack([self._counts(each[:, later]) for each in both]),
            "drift": torch.stack(drifts).sum(dim=1),
        }
        self._sums = {name: self._sums.get(name, 0) + each for name, each in parts.items()}
        self._count += len(truth)

    def result(self) -> dict[str, Any]:
        sums = self._sums
        correlations = (
            (sums["correlation"] / sums["varying"]).where(sums["varying"] > 0, 1).tolist()
        )
        spectra, counts = sums["spectrum"] / self._count, sums["counts"].double()
        shares = counts / counts.sum(dim=-1, keepdim=True).clamp_min(1)
        matters = spectra[1] > SMALLEST_SHARE * spectra[1].sum(dim=-1, keepdim=True)
        misses = (spectra[0] / spectra[1] - 1).abs().where(matters, 0)
        drifts = (sums["drift"] / self._count).sqrt().nan_to_num()
        found = {
            "correlation_by_frame": dict(enumerate(correlations, start=1)),
            "correlated_frames": len([*takewhile(lambda each: each >= CORRELATED, correlations)]),
            "spectrum_error": self._by_channel(misses.amax(dim=-1)),
            "distribution_error": self._by_channel(shares.diff(dim=0)[0].abs().sum(dim=-1) / 2),
            "mean_drift": self._by_channel(drifts[0]),
            "true_mean_drift": self._by_channel(drifts[1]),
            "spectrum": self._side_by_side(dict(zip(SIDES, spectra, strict=True))),
            "distribution": self._side_by_side(
                {"edges": self._edges, **dict(zip(SIDES, shares, strict=True))}
            ),
        }
        on_a_mesh = {"spectrum": None, "spectrum_error": dict.fromkeys(self._data.channels)}
        return found | on_a_mesh if self._data.mesh_axes else found

    def _means(self, values: Float[Tensor, "batch time channel *space"]) -> Tensor:
        space = tuple(range(3, values.ndim))
        total = (~values.isnan() * self._sizes).sum(dim=space, keepdim=True)
        return (values * self._sizes).nansum(dim=space, keepdim=True) / total

    def _spectrum(
        self, waves: Float[Tensor, "batch time channel *space"]
    ) -> Float[Tensor, "channel wavenumber"]:
        """Summed over the batch. Without the taper, a jump between the walls would fill it."""
        grid = waves.shape[3:]
        for axis, is_periodic in enumerate(self._data.periodic):
            if not is_periodic:
                taper = torch.hann_window(grid[axis] + 2, periodic=False).double()[1:-1]
                taper = taper / taper.square().mean().sqrt()
                waves = waves * taper.view(-1, *[1] * (len(grid) - axis - 1))
        transform = torch.fft.fftn(waves, dim=tuple(range(3, waves.ndim)), norm="forward")
        power = transform.abs().square().mean(dim=1).sum(dim=0).flatten(1)
        lines = torch.meshgrid([torch.fft.fftfreq(n, 1 / n) for n in grid], indexing="ij")
        shells = torch.stack(lines).norm(dim=0).round().long().flatten()
        summed: Tensor = power.new_zeros(len(power), int(shells.max()) + 1).index_add_(
            1, shells, power
        )
        return summed

    def _counts(
        self, values: Float[Tensor, "batch time channel *space"]
    ) -> Float[Tensor, "channel bin"]:
        counts = []
        for own, edges in zip(values.unbind(2), self._edges, strict=True):
            sizes = self._sizes.expand_as(own)[live := ~own.isnan()]
            counts.append(torch.bucketize(own[live], edges).bincount(sizes, EDGES + 1))
        return torch.stack(counts)

    def _by_channel(self, values: Tensor) -> dict[str, Any]:
        return dict(zip(self._data.channels, values.tolist(), strict=True))

    def _side_by_side(self, parts: dict[str, Tensor]) -> dict[str, Any]:
        return {
            channel: {name: values[number].tolist() for name, values in parts.items()}
            for number, channel in enumerate(self._data.channels)
        }
