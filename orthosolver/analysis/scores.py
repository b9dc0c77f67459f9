"""Errors of free rollouts on the test split, in physical units."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.analysis.modes import mode_correlation
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import histories_and_truths, relative_l2
from orthosolver.model.network import OrthoSolver
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Frames


def persistence(history: Frames, steps: int) -> Frames:
    """The floor: repeat the last frame."""
    return history[:, -1:].expand(-1, steps, *history.shape[2:])


@torch.no_grad()
def score_rollouts(
    rollout: Callable[[Frames, int], Frames], batches: Iterable[tuple[Frames, Frames]], label: str
) -> dict[str, list[float]]:
    """The relative L2 of each trajectory, and of each frame as a mean over trajectories."""
    by_trajectory, by_frame = [], []
    for history, truth in batches:
        predicted, truth = rollout(history, truth.shape[1]).double(), truth.double()
        by_trajectory.append(relative_l2(predicted, truth))
        frames = relative_l2(predicted.flatten(0, 1), truth.flatten(0, 1))
        by_frame.append(frames.view(truth.shape[:2]))
    errors = torch.cat(by_frame)
    if blown_up := (~errors.isfinite()).nonzero().tolist():
        trajectory, frame = blown_up[0]
        raise OrthoSolverError(
            f"{label}: the error of test trajectory {trajectory} is NaN or infinite at predicted "
            f"frame {frame + 1}; the rollout blew up, so train for longer or at a lower rate"
        )
    return {
        "by_trajectory": torch.cat(by_trajectory).tolist(),
        "by_frame": errors.mean(dim=0).tolist(),
    }


@torch.no_grad()
def score_model(
    model: Forecaster, test: Float[np.ndarray, "trajectory time *space channel"], label: str
) -> dict[str, Any]:
    scores: dict[str, Any] = score_rollouts(model.rollout, histories_and_truths(model, test), label)
    scores["parameters"] = sum(parameter.numel() for parameter in model.parameters())
    network = model.network
    if isinstance(network, OrthoSolver) and len(network.solvers) > 1:
        correlations = [
            mode_correlation(network.decompose(model.features(model.normalize(history))).bases)
            for history, _ in histories_and_truths(model, test)
        ]
        scores["mode_correlation"] = torch.cat(correlations).mean().item()
    return scores
