"""OrthoSolver's objective, as the trainer calls it."""

from collections.abc import Callable, Collection
from typing import Any

import torch

from orthosolver.config import schema
from orthosolver.objective.balance import Balance
from orthosolver.objective.plain import Losses, Objective
from orthosolver.objective.terms import mode_losses
from orthosolver.support import processes
from orthosolver.support.shapes import Field, Scalar
from orthosolver.training.plan import Plan

FEWEST_DWA_PERIODS = 21  # the first period gives no ratio, so this is 20 updates
ORDERING, SMALLEST_ERROR = 0.3, 1e-20


class OrthoObjective(Objective):
    def __init__(
        self, network: Any, settings: schema.Objective, dropped: Collection[str], plan: Plan
    ) -> None:
        terms = schema.active_terms(network.mode_count, dropped)

        def run(
            features: Field, live: Field | None = None, with_modes: bool = True
        ) -> tuple[list[Field], dict[str, Scalar], list[Field]]:
            modes = network.decompose(features)
            losses = mode_losses(modes, terms, live) if with_modes else {}
            is_ordered = network.ordered and network.mode_count > 1
            outputs = (
                network.predict_by_count(modes)[1:] if is_ordered else [network.predict(modes)]
            )
            return outputs, losses, modes.residuals if with_modes else []

        super().__init__(run)
        # In a period that never ends, the weights stay as they start: equal.
        period = plan.steps + 1 if "dwa" in dropped else dwa_period(settings.dwa, plan)
        self._balance = Balance(network, terms, settings, period, shared=True)
        self.parts, self._every = self._balance.parts, settings.every

    def __call__(
        self,
        features: Field,
        prediction_loss: Callable[[Field], Scalar],
        step: int,
        generator: torch.Generator,
        live: Field | None = None,
    ) -> Losses:
        with_modes = (step - 1) % self._every == 0
        (*of_prefixes, output), of_modes, residuals = self.run(features, live, with_modes)
        losses = {"prediction": prediction_loss(output), **of_modes}
        if with_modes:
            combined = self._balance.combine(losses, residuals, step, generator, live)
        else:
            combined = self._balance.between(losses["prediction"], step)
        if not of_prefixes:
            return combined
        # In logarithms, so that the large errors of the first modes do not drown the others.
        errors = torch.stack([*map(prediction_loss, of_prefixes)]) + SMALLEST_ERROR
        scale = combined.terms["prediction"] * combined.weights.get("prediction", 1)
        total = combined.total + ORDERING * scale * errors.log().sum()
        mean = processes.mean(errors.detach().log().mean().exp())
        return Losses(total, combined.terms | {"ordering": mean}, combined.weights)


def dwa_period(settings: schema.Dwa, plan: Plan) -> int:
    """The period in steps, shortened in a run so short that DWA would hardly act."""
    wanted = plan.steps_per_epoch if settings.period == "epoch" else settings.period
    return max(1, min(wanted, plan.steps // FEWEST_DWA_PERIODS))
