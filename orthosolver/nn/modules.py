"""What all networks are made with: pointwise layers, blocks, and shared or counted weights."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias, TypeVar, cast

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.utils.shapes import Field

Module = TypeVar("Module", bound=nn.Module)


class Layer(nn.Module, ABC):
    """A residual layer that keeps the shape of its field."""

    @abstractmethod
    def change(self, field: Field) -> Field:
        """The output less the input."""

    def forward(self, field: Field) -> Field:
        return field + self.change(field)


# It makes a backbone's layer, from its width and the spacing of its local kernel.
Block: TypeAlias = Callable[[int, int], Layer]


class Layers(nn.Sequential):
    @classmethod
    def of(cls, block: Block, width: int, dilations: Iterable[int]) -> Self:
        return cls(*(block(width, dilation) for dilation in dilations))

    def change(self, field: Field) -> Field:
        """The output less the input, in fewer passes over memory."""
        first, *others = cast(list[Layer], [*self])
        total = first.change(field)
        for layer in others:
            total = total + layer.change(field + total)
        return total


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two layers over the last axis: (..., inputs) -> (..., outputs)."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class ResidualMLP(nn.Module):
    """`mlp` with `depth` residual layers in its middle."""

    def __init__(self, inputs: int, hidden: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
        self.middle = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(depth))

    def forward(self, values: Float[Tensor, "... inputs"]) -> Float[Tensor, "... outputs"]:
        state = functional.gelu(self.first(values))
        for layer in self.middle:
            state = state + functional.gelu(layer(state))
        output: Tensor = self.last(state)
        return output


class GatedMLP(nn.Module):
    """`mlp` whose hidden values are each multiplied by a gate."""

    def __init__(self, width: int, hidden: int, gate: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(width, 2 * hidden), nn.Linear(hidden, width)
        self._gate = gate

    def forward(self, values: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        gates, hidden = self.first(values).chunk(2, dim=-1)
        output: Tensor = self.last(self._gate(gates) * hidden)
        return output


def squash(values: Tensor) -> Tensor:
    """Nearly as they are while small, and never past 2, so that a product cannot run away."""
    return 2 * (values / 2).tanh()


def zeroed(layer: nn.Linear) -> nn.Linear:
    """So that a network which ends in it starts by adding nothing."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def sharing(module: Module, **replaced: Any) -> Module:
    other = copy.copy(module)
    other._modules = dict(module._modules)  # or setting a part would change the original too
    for name, value in replaced.items():
        setattr(other, name, value)
    return other


def count_weights(model: nn.Module) -> int:
    """A complex number counts as two."""
    return sum(each.numel() * (2 if each.is_complex() else 1) for each in model.parameters())
