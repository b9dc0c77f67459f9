"""The training loop. It resumes from a checkpoint, and keeps the weights that validate best."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from torch import nn

from orthosolver.objective.plain import Losses
from orthosolver.support import processes
from orthosolver.support.allocator import keep_freed_memory
from orthosolver.support.progress import progress
from orthosolver.support.shapes import Scalar
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.history import History, LossLog

CURVE_POINTS = 50
READ_BACK_STEPS = 100
CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    step: float
    validation: float


class Descent(Protocol):
    parts: dict[str, Any]  # what a checkpoint holds

    @property
    def step(self) -> Callable[..., tuple[Losses, Scalar]]:
        """It takes the step and its batch, and returns the losses and the gradient's norm."""


class Loop:
    def __init__(
        self, model: nn.Module, trainer: Descent, steps: int, label: str, history: History
    ) -> None:
        """If `history` has a validation at step 0, the weights as they are may stay the best."""
        self._model, self._trainer, self._steps, self._label = model, trainer, steps, label
        self._history, self._log = history, LossLog(label, steps)
        self._best_weights = copy.deepcopy(model.state_dict()) if history.validation else {}
        self._validating: list[float] = []

    def fit(
        self,
        draw: Callable[[int], Sequence[Any]],
        validate: Callable[[], float],
        validations: int,
        checkpoint: Checkpoint | None,
    ) -> tuple[History, Pace]:
        done, saved_at, leads = self._resume(checkpoint), time.monotonic(), processes.rank() == 0
        began = saved_at
        keep_freed_memory()
        label = f"{self._label}, resumed after step {done}" if done else self._label
        with progress(label, self._steps, "step", done, shown=leads) as bar:
            for step in range(done + 1, self._steps + 1):
                losses, gradient_norm = self._trainer.step(step, *draw(step))
                self._log.note(step, losses, gradient_norm)
                bar.update()
                plots, validates = self._is_due(step, CURVE_POINTS), self._is_due(step, validations)
                if not (plots or validates or step % READ_BACK_STEPS == 0):
                    continue
                self._log.read_back()
                if plots:
                    self._log.add_point(self._history, step, losses)
                if validates:
                    error = self._validate(step, validate)
                    bar.set_postfix_str(f"validation {error:.4g}", refresh=False)
                is_due = validates or time.monotonic() - saved_at > CHECKPOINT_SECONDS
                if checkpoint and leads and is_due:
                    checkpoint.write(self._state(step))
                    saved_at = time.monotonic()
        if self._best_weights:
            self._model.load_state_dict(self._best_weights)
        stepping = time.monotonic() - began - sum(self._validating)
        pace = Pace(stepping / max(1, self._steps - done), min(self._validating, default=0))
        return self._history, pace

    def _is_due(self, step: int, times: int) -> bool:
        """True at `times` evenly spaced steps, of which one is the last."""
        return step * times // self._steps > (step - 1) * times // self._steps

    def _validate(self, step: int, validate: Callable[[], float]) -> float:
        began = time.monotonic()
        self._model.eval()
        history, error = self._history, validate()
        self._validating.append(time.monotonic() - began)
        self._model.train()
        # Early weights can blow up in a rollout and still train well; they are passed over.
        if error < history.validation.get(history.best_step, math.inf):
            history.best_step, self._best_weights = step, copy.deepcopy(self._model.state_dict())
        if math.isfinite(error):
            history.validation[step] = error
        return error

    def _state(self, step: int) -> dict[str, Any]:
        return {
            "step": step,
            "parts": {name: part.state_dict() for name, part in self._trainer.parts.items()},
            "best_weights": self._best_weights,
            "history": asdict(self._history),
            "loss_sums": self._log.sums,
        }

    def _resume(self, checkpoint: Checkpoint | None) -> int:
        """The number of steps already taken."""
        state = checkpoint.read() if checkpoint else None
        if state is None:
            return 0
        for name, part in self._trainer.parts.items():
            part.load_state_dict(state["parts"][name])
        self._best_weights, self._history = state["best_weights"], History(**state["history"])
        self._log.sums = state["loss_sums"]
        return int(state["step"])
