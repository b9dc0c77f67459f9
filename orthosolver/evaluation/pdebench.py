"""PDEBench's metrics, gathered batch by batch. docs/reference/metrics.md defines them."""

import math
from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import without_masked
from orthosolver.utils.shapes import Frames

FOURIER_BANDS = {"fourier_low": (0, 4), "fourier_middle": (4, 12), "fourier_high": (12, None)}


class PdebenchMetrics:
    """Each is taken for every frame and channel, and then averaged over both. If the `model`
    has a mesh, each point counts by its size, and there is no boundary and no spectrum."""

    def __init__(self, model: Surrogate | None = None) -> None:
        self._count = 0
        self._sizes = None if model is None or model.mesh is None else model.maps.weights
        self._sums: dict[str, Float[Tensor, "time channel ..."]] = {}
        self._maximum: Float[Tensor, "time channel"] | None = None

    def add(self, predicted: Frames, truth: Frames) -> None:
        live = ~truth.isnan()
        fields = (*without_masked(predicted - truth, truth), live.to(truth))
        miss, truth, live = (frames.cpu().movedim(-1, 2) for frames in fields)
        sizes = miss.new_tensor(1 if self._sizes is None else self._sizes)
        share = (live * sizes).flatten(3).mean(dim=3)  # since a mean takes only the live points
        rmse = _rms((miss * sizes.sqrt()).flatten(3))
        edge_miss, edge_live = (torch.cat(list(_faces(each)), dim=3) for each in (miss, live))
        terms = {
            "rmse": rmse / share.sqrt(),
            "nrmse": rmse / _rms((truth * sizes.sqrt()).flatten(3)),
            "boundary": _rms(edge_miss) / _rms(edge_live),
            "drift_squared": ((miss * sizes).flatten(3).mean(dim=3) / share).square(),
            "power": _power_by_shell(miss),
        }
        for name, term in terms.items():
            self._sums[name] = self._sums.get(name, 0) + term.sum(dim=0)
        largest = miss.flatten(3).abs().amax(dim=(0, 3))
        self._maximum = largest if self._maximum is None else self._maximum.maximum(largest)
        self._count += len(miss)

    def result(self) -> dict[str, float]:
        """NaN or infinite where undefined: nRMSE of a field of zeros, or a band past the grid."""
        assert self._maximum is not None
        means = {name: total / self._count for name, total in self._sums.items()}
        spectrum = means["power"].sqrt()
        metrics = {
            "rmse": means["rmse"],
            "nrmse": means["nrmse"],
            "conservation": means["drift_squared"].sqrt(),
            "maximum": self._maximum,
            "boundary": means["boundary"],
            **{name: spectrum[..., low:high] for name, (low, high) in FOURIER_BANDS.items()},
        }
        lacking = () if self._sizes is None else ("boundary", *FOURIER_BANDS)
        found = {name: values.mean().item() for name, values in metrics.items()}
        return found | dict.fromkeys(lacking, math.nan)


def _rms(values: Float[Tensor, "batch time channel points"]) -> Float[Tensor, "batch time channel"]:
    return values.square().mean(dim=3).sqrt()


def _faces(
    field: Float[Tensor, "batch time channel *space"],
) -> Iterator[Float[Tensor, "batch time channel points"]]:
    """The first and last layer along each axis. A corner is in every face that it touches."""
    for axis in range(3, field.ndim):
        for end in (0, -1):
            yield field.narrow(axis, end, 1).flatten(3)


def _power_by_shell(
    field: Float[Tensor, "batch time channel *space"],
) -> Float[Tensor, "batch time channel shell"]:
    """As in PDEBench: only nonnegative wavenumbers count, and the Nyquist one only in 1D."""
    grid = field.shape[3:]
    shells = grid[0] // 2 + 1 if len(grid) == 1 else min(grid) // 2
    spectrum = torch.fft.rfftn(field, dim=tuple(range(3, field.ndim)), norm="forward")
    power = spectrum[(..., *[slice(shells)] * len(grid))].abs().square().flatten(3)
    squares = torch.meshgrid([torch.arange(shells).double().square()] * len(grid), indexing="ij")
    shell = torch.stack(squares).sum(dim=0).sqrt().long().flatten()
    corner = math.ceil(shells * math.sqrt(len(grid)))
    summed: Tensor = power.new_zeros((*power.shape[:3], corner)).index_add_(3, shell, power)
    return summed[..., :shells]
