"""OrthoSolver's objective as a module, for a training loop of the user's own."""

import copy
import math
from dataclasses import replace
from typing import Any

import torch

from orthosolver.config.defaults import OBJECTIVE
from orthosolver.config.schema import Weights, active_terms
from orthosolver.model.decomposition import Modes
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.balance import Balance
from orthosolver.objective.terms import mode_losses
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Scalar


class OrthoLoss(Balance):
    """The caller's prediction error plus the paper's three losses on the modes (Eq. 21).

    Each loss is multiplied by its weight and by the detached error, so the defaults suit an error
    of any scale. A weight of 0 drops a loss, and `terms` has the latest values, for logging.

    In training mode, with gradients on, each call also fits the module's own estimator of mutual
    information, and the weights shift every `dwa_period` calls. So call `eval()` to validate, give
    your optimizer only the network's parameters, and save this module's `state_dict()` to resume.
    """

    def __init__(
        self,
        model: OrthoSolver,
        *,
        reconstruction: float = 0.1,
        orthogonality: float = 0.1,
        mi: float = 0.01,
        dwa_period: int = 40,
    ) -> None:
        weights = {"reconstruction": reconstruction, "orthogonality": orthogonality, "mi": mi}
        for term, weight in weights.items():
            if not 0 <= weight < math.inf:
                raise OrthoSolverError(f"{term} must be a weight of 0 or more, not {weight}")
        if dwa_period < 1:
            raise OrthoSolverError(f"dwa_period must be at least 1, not {dwa_period}")
        terms = active_terms(model.mode_count, [term for term in weights if not weights[term]])
        settings = replace(OBJECTIVE, weights=Weights(prediction=1.0, **weights), every=1)
        super().__init__(model, terms, settings, dwa_period, shared=False)
        self._steps = 0
        self.terms: dict[str, Scalar] = {}  # of the latest call, unweighted and detached

    def forward(self, error: Scalar, modes: Modes) -> Scalar:
        """`error` is any loss of the model's output, and `modes` come from the same pass."""
        if error.ndim:
            raise OrthoSolverError(f"error has shape {tuple(error.shape)}; take its mean first")
        learns = self.training and torch.is_grad_enabled()
        self._steps += learns
        losses = {"prediction": error, **mode_losses(modes, self._terms)}
        combined = self.combine(losses, modes.residuals, self._steps if learns else None)
        self.terms = combined.terms
        return combined.total

    def get_extra_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "club_optimizer": self._club.optimizer.state_dict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self._club.optimizer.load_state_dict(copy.deepcopy(state["club_optimizer"]))
