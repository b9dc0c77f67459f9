"""POD and least squares, which are fitted in closed form and not by gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.utils.shapes import Field, Rows

PASSES, SPARE_MODES = 3, 16
ROUNDING = 1e-7  # of the first mode's spread, in float32 data

# Each call goes through the same batches of a network's input, and the output that it should give.
# That output is NaN at masked points.
Examples: TypeAlias = Callable[[], Iterator[tuple[Field, Field]]]

MOST_SNAPSHOTS = 2048
MOST_SNAPSHOT_VALUES = 2**27
LEAST_RIDGE = 1e-10  # only so that constant or repeated inputs leave a solution


class Pod(nn.Module):
    """A NaN counts as the mean at its point. Modes beyond the rank of the snapshots are zero."""

    mean: Float[Tensor, " value"]
    modes: Float[Tensor, "rank value"]
    spread: Float[Tensor, " rank"]  # the RMS of each coefficient
    total: Float[Tensor, ""]  # the RMS norm of a snapshot less the mean

    def __init__(self, values: int, rank: int) -> None:
        super().__init__()
        shapes = {"mean": (values,), "modes": (rank, values), "spread": (rank,), "total": ()}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def anomalies(self, rows: Rows) -> Rows:
        centred = rows - self.mean
        return centred.masked_fill(centred.isnan(), 0)

    def standardized(self, coefficients: Float[Tensor, "... k"]) -> Float[Tensor, "... k"]:
        spread = self.spread[: coefficients.shape[-1]]
        return coefficients / spread.where(spread > 0, 1)

    @torch.no_grad()
    def fit(self, snapshots: Callable[[], Iterator[Rows]]) -> None:
        """By subspace iteration, which goes through the snapshots a few times."""
        sums, counts = (torch.zeros_like(self.mean, dtype=torch.float64) for _ in range(2))
        count = 0
        for rows in snapshots():
            sums += rows.double().nansum(dim=0)
            counts += (~rows.isnan()).sum(dim=0)
            count += len(rows)
        self.mean.copy_(sums / counts.clamp_min(1))
        width = min(len(self.modes) + SPARE_MODES, len(self.mean), count)
        start = torch.randn(len(self.mean), width, generator=torch.Generator().manual_seed(0))
        images = start.to(sums)
        for _ in range(PASSES):
            basis = torch.linalg.qr(images).Q
            images, squares = torch.zeros_like(basis), sums.new_zeros(())
            for rows in snapshots():
                centred = self.anomalies(rows).double()
                images.addmm_(centred.T, centred @ basis)
                squares += centred.square().sum()
        variances, turn = torch.linalg.eigh(basis.T @ images / count)
        spread = variances.flip(0).clamp_min(0).sqrt()[: len(self.modes)]
        kept = int((spread > ROUNDING * spread[0]).sum())
        modes = (basis @ turn.flip(1)[:, :kept]).T
        # The sign is arbitrary, and this one is the same on every machine.
        self.modes[:kept] = modes * modes.gather(1, modes.abs().argmax(1, keepdim=True)).sign()
        self.spread[:kept] = spread[:kept]
        self.total.copy_((squares / count).sqrt())


class ClosedForm(nn.Module, ABC):
    """A network with a part that is fitted before any descent."""

    fits_plain_frames: ClassVar[bool] = False  # with none of the training's noise and symmetries

    @abstractmethod
    def fit_closed_form(self, examples: Examples) -> list[Callable[[], None]] | None:
        """It may offer several fits, each a function that sets its weights, of which the best on
        the validation data is kept."""


class Basis(nn.Module):
    """The mean of some fields, and their `rank` leading POD modes."""

    def __init__(self, shape: tuple[int, ...], rank: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(shape), requires_grad=False)
        self.modes = nn.Parameter(torch.zeros(rank, *shape), requires_grad=False)
        self.scale = nn.Parameter(torch.ones(()), requires_grad=False)

    def fit(self, batches: Iterable[Field]) -> None:
        """Modes beyond the rank of the snapshots stay zero."""
        most, kept = min(MOST_SNAPSHOTS, MOST_SNAPSHOT_VALUES // self.mean.numel()), list[Tensor]()
        for batch in batches:
            kept += batch.flatten(1).unbind()
            if len(kept) >= most:
                break
        snapshots = torch.stack(kept).nan_to_num()
        self.mean.copy_(snapshots.mean(dim=0).view_as(self.mean))
        _, values, modes = torch.linalg.svd(snapshots - self.mean.flatten(), full_matrices=False)
        count = min(len(self.modes), int((values > 1e-6 * values[0]).sum()))
        self.modes.flatten(1)[:count] = modes[:count]
        if count:  # one scale, so that coefficients are near 1 and keep their proportions
            self.scale.copy_((values[:count].square().mean() / len(snapshots)).sqrt())

    def encode(self, field: Field) -> Float[Tensor, "batch rank"]:
        return (field - self.mean).flatten(1) @ self.modes.flatten(1).T / self.scale

    def decode(self, coefficients: Float[Tensor, "batch rank"]) -> Field:
        return torch.add(self.mean, torch.tensordot(coefficients * self.scale, self.modes, dims=1))


def ridge_solve(
    gram: Float[Tensor, "term term"], moments: Float[Tensor, "term output"], ridge: float
) -> Float[Tensor, "term output"]:
    """`ridge` is a share of each term's own sum of squares."""
    solution: Tensor = torch.linalg.solve(gram + (ridge * gram.diagonal() + 1e-20).diag(), moments)
    return solution


class LeastSquares:
    """The normal equations of a linear layer, summed a batch at a time."""

    def __init__(
        self,
        layer: nn.Linear,
        batches: Iterable[tuple[Float[Tensor, "... inputs"], Float[Tensor, "... outputs"]]],
    ) -> None:
        size, self._layer = layer.in_features + 1, layer
        self._gram = layer.weight.new_zeros(size, size, dtype=torch.float64)
        self._moments = self._gram.new_zeros(size, layer.out_features)
        for inputs, outputs in batches:
            rows = nn.functional.pad(inputs.flatten(0, -2).double(), (0, 1), value=1)
            outputs = outputs.flatten(0, -2)
            rows = rows * ~outputs.isnan().all(dim=1, keepdim=True)
            self._gram += rows.T @ rows
            self._moments += rows.T @ outputs.nan_to_num().double()

    def set_layer(self, ridge: float = LEAST_RIDGE) -> None:
        """`ridge` is a share of the inputs' mean square."""
        gram = self._gram.clone()
        gram.diagonal().add_(ridge * gram.diagonal().mean())
        solution = torch.linalg.solve(gram, self._moments)
        self._layer.weight.copy_(solution[:-1].T)
        self._layer.bias.copy_(solution[-1])
