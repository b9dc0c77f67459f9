"""POD and least squares, which are fitted in closed form and not by gradients."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.support.shapes import Field

# Each call goes through the same batches of a network's input, and the output that it should give.
# That output is NaN at masked points.
Examples: TypeAlias = Callable[[], Iterator[tuple[Field, Field]]]

MOST_SNAPSHOTS = 2048
MOST_SNAPSHOT_VALUES = 2**27
LEAST_RIDGE = 1e-10  # only so that constant or repeated inputs leave a solution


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
