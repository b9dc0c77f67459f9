"""One step of gradient descent, for either form. Nothing in it reads a value back from the
device."""

from collections.abc import Callable, Hashable, Mapping

import torch
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.training.objective import Losses
from orthosolver.training.optimizers import Optimizers, OptimizerState
from orthosolver.training.replay import Replay
from orthosolver.utils import processes
from orthosolver.utils.shapes import Scalar


class Descent:
    """It trains `network`. `kept` has it or a model around it, and all else that a step changes."""

    def __init__(
        self,
        network: nn.Module,
        settings: schema.Train,
        steps: int,
        kept: Mapping[str, nn.Module | torch.optim.Optimizer],
        *,
        replays: bool = True,
    ) -> None:
        self.optimizers = Optimizers(network, settings, steps)
        self._kept = {**kept, **self.optimizers.parts}
        # What a checkpoint holds.
        self.parts = {
            name: each if isinstance(each, nn.Module) else OptimizerState(each)
            for name, each in self._kept.items()
        }
        can_replay = next(network.parameters()).is_cuda and processes.count() == 1
        self._replay = Replay(self._state, is_on=replays and can_replay)

    def take(
        self, step: int, kind: Hashable, losses_of: Callable[..., Losses], *batch: Tensor | None
    ) -> tuple[Losses, Scalar]:
        """The losses, and the norm of their gradient. At all steps of one `kind`, `losses_of` has
        to run the same operations on the batch."""

        def descend(*batch: Tensor | None) -> tuple[Losses, Scalar]:
            losses = losses_of(*batch)
            norm = self.optimizers.descend(losses.total)
            return losses.detached(), norm

        self.optimizers.prepare(step)
        result = self._replay(kind, descend, *batch)
        if refresh := self.optimizers.refresh_after(step):
            self._replay("refresh", refresh)
        return result

    def _state(self) -> list[Tensor]:
        state: list[Tensor] = []
        for part in self._kept.values():
            if isinstance(part, nn.Module):
                state += [*part.parameters(), *part.buffers()]
            else:
                state += [each for own in part.state.values() for each in own.values()]
        return state
