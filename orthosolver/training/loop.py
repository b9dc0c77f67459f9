"""Teacher-forced training. The weights that are kept have the best validation rollout."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from orthosolver.config import schema
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import relative_l2, rollout_error
from orthosolver.prepared import read_split
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.progress import progress
from orthosolver.support.shapes import Field, Frames, Scalar
from orthosolver.training.objective import Objective
from orthosolver.training.optimizers import Optimizers
from orthosolver.training.plan import Plan, windows

CURVE_POINTS = 50
_ADVICE = "try a lower train.lr or train.muon_lr in the profile"


@dataclass
class History:
    """Curves by step. A loss is the mean since the point before."""

    losses: dict[int, dict[str, float]] = field(default_factory=dict)
    weights: dict[int, dict[str, float]] = field(default_factory=dict)
    validation: dict[int, float] = field(default_factory=dict)
    best_step: int = 0


def fit(
    model: Forecaster,
    objective: Objective,
    prepared: Path,
    settings: schema.Train,
    plan: Plan,
    seed: int,
    label: str,
) -> History:
    blueprint, validation = model.blueprint, read_split(prepared, "validation")
    batches = windows(
        read_split(prepared, "train"),
        blueprint.data.frames_in,
        blueprint.network.frames_read,
        plan.batch_size,
        settings.input_noise * (model.step / model.std).cpu().numpy(),
        seed,
    )
    optimizers = Optimizers(model.network, settings, plan.steps)
    history, recent, best_weights = History(), [], None
    with progress(label, plan.steps, "step") as bar:
        for step in range(1, plan.steps + 1):
            total, terms = _losses(model, objective, next(batches).to(model.mean.device))
            losses = {term: loss.item() for term, loss in terms.items()}
            place = f"{label}, step {step} of {plan.steps}"
            _require_finite({f"{term} loss": loss for term, loss in losses.items()}, place)
            _require_finite({"gradient": optimizers.step(total)}, place)
            weights = objective.observe(losses)

            recent.append(losses)
            if _is_due(step, plan.steps, CURVE_POINTS):
                history.losses[step] = {term: fmean(r[term] for r in recent) for term in losses}
                history.weights[step] = dict(weights)
                recent.clear()
            if _is_due(step, plan.steps, settings.validations):
                error = rollout_error(model.eval(), validation)
                model.train()
                bar.set_postfix_str(f"validation {error:.4g}", refresh=False)
                # Early weights can blow up in a rollout and still train well; they are passed over.
                if error < history.validation.get(history.best_step, math.inf):
                    history.best_step, best_weights = step, copy.deepcopy(model.state_dict())
                if math.isfinite(error):
                    history.validation[step] = error
            bar.update()
    if best_weights is None:
        raise OrthoSolverError(
            f"{label}: every validation rollout turned NaN or infinite; {_ADVICE}"
        )
    model.load_state_dict(best_weights)
    return history


def _losses(
    model: Forecaster, objective: Objective, window: Frames
) -> tuple[Scalar, dict[str, Scalar]]:
    given, truth = window[:, :-1], model.to_physical(window[:, -1])

    def prediction_loss(output: Field) -> Scalar:
        return relative_l2(model.to_physical(model.next_frame(given, output)), truth).mean()

    return objective(model.features(given), prediction_loss)


def _is_due(step: int, steps: int, times: int) -> bool:
    """True at `times` evenly spaced steps, of which one is the last."""
    return step * times // steps > (step - 1) * times // steps


def _require_finite(values: Mapping[str, float], place: str) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise OrthoSolverError(f"{place}: the {name} is {value}; {_ADVICE}")
