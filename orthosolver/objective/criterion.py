"""OrthoSolver's objective as a module, for a training loop of the user's own."""

import copy
import math
from typing import Any

import torch
from torch import nn

from orthosolver.model.decomposition import Modes
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.club import Club
from orthosolver.objective.dwa import DynamicWeights
from orthosolver.objective.information import information_loss, sample_points
from orthosolver.objective.terms import mode_losses, weighted_sum
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Scalar

# As in the `quick` and `full` profiles.
CLUB_WIDTH, CLUB_LR, CLUB_SHARE_OF_POINTS = 32, 0.001, 0.0625
DWA_TEMPERATURE = 1.0


class OrthoLoss(nn.Module):
    """The caller's prediction error plus the paper's three losses on the modes (Eq. 21).

    A weight of 0 drops a term. In training mode, with gradients on, each call also fits the
    module's own estimator of mutual information, and the weights shift every `dwa_period` calls.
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
        super().__init__()
        weights = {"reconstruction": reconstruction, "orthogonality": orthogonality, "mi": mi}
        for term, weight in weights.items():
            if not 0 <= weight < math.inf:
                raise OrthoSolverError(f"{term} must be a weight of 0 or more, not {weight}")
        if dwa_period < 1:
            raise OrthoSolverError(f"dwa_period must be at least 1, not {dwa_period}")
        K = len(model.solvers)
        if K == 1:  # a single basis has no other to be orthogonal to
            del weights["orthogonality"]
        self._weights = {"prediction": 1.0} | {term: w for term, w in weights.items() if w}
        self._steps = 0
        self._dwa = DynamicWeights(len(self._weights), DWA_TEMPERATURE, dwa_period)
        self._club = Club(K, model.lift.out_features, CLUB_WIDTH, CLUB_LR)
        self.terms: dict[str, Scalar] = {}  # of the latest call, unweighted and detached
        self.to(model.lift.weight)

    def forward(self, error: Scalar, modes: Modes) -> Scalar:
        """`error` is any loss of the model's output, and `modes` come from the same pass."""
        if error.ndim:
            raise OrthoSolverError(f"error has shape {tuple(error.shape)}; take its mean first")
        learns = self.training and torch.is_grad_enabled()
        losses = {"prediction": error, **mode_losses(modes, self._weights)}
        if "mi" in self._weights:
            samples = sample_points(modes.residuals, CLUB_SHARE_OF_POINTS, None)
            with torch.autocast(samples.device.type, enabled=False):
                samples = samples.to(self._dwa.weights.dtype)
                losses["mi"] = information_loss(self._club, samples, fitting_steps=int(learns))
            self._club.zero_grad()  # or an optimizer that was given these weights would step too
        self.terms = {term: loss.detach() for term, loss in losses.items()}
        dynamic = dict(zip(self._weights, self._dwa.weights, strict=True))
        total = weighted_sum(losses, dynamic, self._weights, error.detach())
        if learns:
            self._steps += 1
            self._dwa.observe(torch.stack([*self.terms.values()]), self._steps)
        return total

    def get_extra_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "club_optimizer": self._club.optimizer.state_dict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self._club.optimizer.load_state_dict(copy.deepcopy(state["club_optimizer"]))
