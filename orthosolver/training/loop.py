"""The training loop. It resumes from a checkpoint, and keeps the weights that validate best."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from orthosolver.surrogate.base import Surrogate
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.objective import Losses
from orthosolver.utils import processes
from orthosolver.utils.errors import DivergedError
from orthosolver.utils.memory import keep_freed_memory
from orthosolver.utils.progress import progress
from orthosolver.utils.shapes import Scalar

CURVE_POINTS = 50
READ_BACK_STEPS = 100
CHECKPOINT_SECONDS = 30

ADVICE = "try a lower train.lr or train.muon_lr"


@dataclass
class History:
    """Curves by step. A loss is the mean since the point before."""

    losses: dict[int, dict[str, float]] = field(default_factory=dict)
    weights: dict[int, dict[str, float]] = field(default_factory=dict)
    validation: dict[int, float] = field(default_factory=dict)
    best_step: int = 0


class LossLog:
    """Keeps each step's losses on the device, and reads many steps back at once."""

    def __init__(self, label: str, steps: int) -> None:
        self._label, self._steps = label, steps
        self._unread: dict[int, Tensor] = {}
        self._terms: list[str] = []
        self.sums: dict[str, float] = {}  # since the last point of the curves

    def note(self, step: int, losses: Losses, gradient_norm: Scalar) -> None:
        self._terms = list(losses.terms)
        self._unread[step] = torch.stack([*losses.terms.values(), gradient_norm])

    def read_back(self) -> None:
        names = [*(f"{term} loss" for term in self._terms), "gradient"]
        rows = torch.stack([*self._unread.values()]).tolist()
        for step, row in zip(self._unread, rows, strict=True):
            for name, value in zip(names, row, strict=True):
                if not math.isfinite(value):
                    place = f"{self._label}, step {step} of {self._steps}"
                    raise DivergedError(f"{place}: the {name} is {value}; {ADVICE}")
            for term, value in zip(self._terms, row, strict=False):
                self.sums[term] = self.sums.get(term, 0.0) + value
        self._unread.clear()

    def add_point(self, history: History, step: int, losses: Losses) -> None:
        count = step - max(history.losses, default=0)
        history.losses[step] = {term: total / count for term, total in self.sums.items()}
        history.weights[step] = {term: weight.item() for term, weight in losses.weights.items()}
        self.sums = {}


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    step: float
    validation: float


class Loop:
    def __init__(
        self, model: nn.Module, parts: Mapping[str, Any], steps: int, label: str, history: History
    ) -> None:
        """`parts` are what a checkpoint holds. If `history` has a validation at step 0, the weights
        as they are may stay the best."""
        self._model, self._parts, self._steps, self._label = model, parts, steps, label
        self._history, self._log = history, LossLog(label, steps)
        self._best_weights = copy.deepcopy(model.state_dict()) if history.validation else {}
        self._validating: list[float] = []

    def fit(
        self,
        take: Callable[[int], tuple[Losses, Scalar]],
        validate: Callable[[], float],
        validations: int,
        checkpoint: Checkpoint | None,
    ) -> tuple[History, Pace]:
        """`take` takes a step, from 1, and gives its losses and the norm of their gradient."""
        done, saved_at, leads = self._resume(checkpoint), time.monotonic(), processes.rank() == 0
        began = saved_at
        keep_freed_memory()
        label = f"{self._label}, resumed after step {done}" if done else self._label
        with progress(label, self._steps, "step", done, shown=leads) as bar:
            for step in range(done + 1, self._steps + 1):
                losses, gradient_norm = take(step)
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
            "parts": {name: part.state_dict() for name, part in self._parts.items()},
            "best_weights": self._best_weights,
            "history": asdict(self._history),
            "loss_sums": self._log.sums,
        }

    def _resume(self, checkpoint: Checkpoint | None) -> int:
        """The number of steps already taken."""
        state = checkpoint.read() if checkpoint else None
        if state is None:
            return 0
        for name, part in self._parts.items():
            part.load_state_dict(state["parts"][name])
        self._best_weights, self._history = state["best_weights"], History(**state["history"])
        self._log.sums = state["loss_sums"]
        return int(state["step"])


@dataclass(frozen=True)
class Trained:
    model: Surrogate
    record: dict[str, Any]  # the same whenever the run is repeated
    error: float  # on validation data; infinite if no validation rollout stayed finite
    pace: Pace
