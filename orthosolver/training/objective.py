"""What the loop asks of an objective, and the one that any network can use."""

from collections.abc import Callable, Mapping
from typing import Protocol

from torch import nn

from orthosolver.support.shapes import Field, Scalar


class Objective(Protocol):
    def __call__(
        self, features: Field, prediction_loss: Callable[[Field], Scalar]
    ) -> tuple[Scalar, dict[str, Scalar]]:
        """Run the network, and return the loss to minimize and its unweighted terms."""

    def observe(self, losses: Mapping[str, float]) -> Mapping[str, float]:
        """Take note of a step's terms, and return the dynamic weights that the step used."""


class PredictionOnly:
    def __init__(self, network: nn.Module) -> None:
        self._network = network

    def __call__(
        self, features: Field, prediction_loss: Callable[[Field], Scalar]
    ) -> tuple[Scalar, dict[str, Scalar]]:
        loss = prediction_loss(self._network(features))
        return loss, {"prediction": loss}

    def observe(self, losses: Mapping[str, float]) -> Mapping[str, float]:
        return {}
