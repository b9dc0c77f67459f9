"""The loss terms in one sum (Eq. 21 of the paper), for our trainer and for a user's own loop."""

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.config.params import default_settings
from orthosolver.config.schema import Weights, active_terms
from orthosolver.models.modes import ModalNetwork, Modes
from orthosolver.training.config import Plan
from orthosolver.training.losses import (
    Club,
    DynamicWeights,
    information_loss,
    mode_losses,
    sample_points,
)
from orthosolver.utils import processes
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, Scalar

FEWEST_DWA_PERIODS = 21  # the first period gives no ratio, so this is 20 updates
SMALLEST_ERROR = 1e-20


@dataclass(frozen=True)
class Losses:
    total: Scalar  # to minimize, on this process's part of the batch
    terms: dict[str, Scalar]  # unweighted, over the whole batch
    weights: dict[str, Scalar]  # the dynamic ones that `total` used

    def detached(self) -> "Losses":
        terms = {name: each.detach() for name, each in self.terms.items()}
        return Losses(self.total.detach(), terms, self.weights)


class Objective:
    """The prediction loss alone."""

    def __init__(self, run: Callable[..., Any]) -> None:
        # The pass through the network. It has no side effects, so the trainer may compile it.
        self.run = run
        # What a checkpoint must hold.
        self.parts: dict[str, nn.Module | torch.optim.Optimizer] = {}

    def __call__(
        self,
        features: Field,
        prediction_loss: Callable[[Field], Scalar],
        with_modes: bool,
        chance: Scalar,
        roots: Field | None = None,
    ) -> Losses:
        """`chance` is a random number below 1, and `roots` are those of how much each patch
        counts."""
        loss = prediction_loss(self.run(features))
        return Losses(loss, {"prediction": processes.mean(loss)}, {})

    def takes_modes(self, step: int) -> bool:
        """Whether that step has the losses on the modes."""
        return False

    def finish(self, step: int) -> None:
        """What is done only after some steps, and so is no part of any."""


class Balance(nn.Module):
    """Each of `terms`, times its base weight and its DWA weight. A `shared` one is of a batch that
    is split among processes."""

    def __init__(
        self,
        network: ModalNetwork,
        terms: Sequence[str],
        settings: schema.Objective,
        dwa_period: int,
        *,
        shared: bool,
    ) -> None:
        super().__init__()
        self._terms, self._settings, self._shared = tuple(terms), settings, shared
        self._dwa = DynamicWeights(len(terms), settings.dwa.temperature, dwa_period)
        club = settings.club
        self._club = Club(network.mode_count, network.lift.out_features, club.width, club.lr)
        # Of the last step that had the modes' terms, where not every step has.
        self._latest = nn.Module()
        if settings.every > 1:
            self._latest.register_buffer("terms", torch.zeros(len(terms)))
        self.to(network.lift.weight)

    @property
    def parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        latest = {"latest_terms": self._latest} if self._settings.every > 1 else {}
        club = self._club
        return {"dwa": self._dwa, "club": club, "club_optimizer": club.optimizer, **latest}

    def combine(
        self,
        losses: Mapping[str, Scalar],
        residuals: Sequence[Field],
        chance: Scalar,
        roots: Field | None = None,
        *,
        learns: bool = True,
    ) -> Losses:
        """`losses` has the prediction's, and all other terms but the information. Unless it
        `learns`, CLUB and DWA stay as they are."""
        settings, losses = self._settings, dict(losses)
        if "mi" in self._terms:
            samples = sample_points(residuals, settings.club.share_of_points, chance, roots)
            with torch.autocast(samples.device.type, enabled=False):
                samples = samples.to(self._dwa.weights.dtype)
                # Every process fits the same estimator to the samples of the whole batch.
                samples = processes.gather(samples, dim=1) if self._shared else samples
                losses["mi"] = information_loss(self._club, samples, settings.club.steps * learns)
            self._club.zero_grad()  # or an optimizer that was given these weights would step too
        stacked = torch.stack([*losses.values()]).detach()
        means = dict(zip(losses, processes.mean(stacked) if self._shared else stacked, strict=True))

        # Scaled by the prediction error, the other terms shrink with it and never outweigh it.
        scale = settings.every * (means["prediction"] if settings.scale_by_prediction else 1.0)
        weights = dict(zip(self._terms, self._dwa.weights.clone(), strict=True))
        base = settings.weights
        weighted = [
            losses[term] * (weight * getattr(base, term)) * (1 if term == "prediction" else scale)
            for term, weight in weights.items()
        ]
        in_order = torch.stack([means[term] for term in self._terms])
        if learns:
            self._dwa.observe(in_order)
        if settings.every > 1:
            self._latest.get_buffer("terms").copy_(in_order)
        terms = {"prediction": means["prediction"]} | {term: means[term] for term in self._terms}
        return Losses(torch.stack(weighted).sum(), terms, weights)

    def finish(self, step: int) -> None:
        self._dwa.finish(step)

    def between(self, prediction: Scalar) -> Losses:
        """For a step without the modes' terms, which are reported as they last were."""
        mean = processes.mean(prediction.detach()) if self._shared else prediction.detach()
        latest = dict(zip(self._terms, self._latest.get_buffer("terms"), strict=True))
        terms = {"prediction": mean} | {k: v for k, v in latest.items() if k != "prediction"}
        weights = dict(zip(self._terms, self._dwa.weights.clone(), strict=True))
        self._dwa.observe(torch.stack([terms[term] for term in self._terms]))
        factor = weights.get("prediction", 0) * self._settings.weights.prediction
        return Losses(prediction * factor, terms, weights)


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
        model: ModalNetwork,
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
        settings = replace(
            default_settings().objective, weights=Weights(prediction=1.0, **weights), every=1
        )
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
        chance = torch.rand((), device=error.device)
        combined = self.combine(losses, modes.residuals, chance, learns=learns)
        if learns:
            self.finish(self._steps)
        self.terms = combined.terms
        return combined.total

    def get_extra_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "club_optimizer": self._club.optimizer.state_dict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self._club.optimizer.load_state_dict(copy.deepcopy(state["club_optimizer"]))


class OrthoObjective(Objective):
    """OrthoSolver's, as our trainer calls it."""

    def __init__(
        self,
        network: ModalNetwork,
        settings: schema.Objective,
        dropped: Collection[str],
        plan: Plan,
    ) -> None:
        terms = schema.active_terms(network.mode_count, dropped)

        def run(
            features: Field, roots: Field | None = None, with_modes: bool = True
        ) -> tuple[list[Field], dict[str, Scalar], list[Field]]:
            modes = network.decompose(features)
            losses = mode_losses(modes, terms, roots) if with_modes else {}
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
        self._ordering = network.ordering_weight

    def __call__(
        self,
        features: Field,
        prediction_loss: Callable[[Field], Scalar],
        with_modes: bool,
        chance: Scalar,
        roots: Field | None = None,
    ) -> Losses:
        (*of_prefixes, output), of_modes, residuals = self.run(features, roots, with_modes)
        losses = {"prediction": prediction_loss(output), **of_modes}
        if with_modes:
            combined = self._balance.combine(losses, residuals, chance, roots)
        else:
            combined = self._balance.between(losses["prediction"])
        if not of_prefixes:
            return combined
        # In logarithms, so that the large errors of the first modes do not drown the others.
        errors = torch.stack([*map(prediction_loss, of_prefixes)]) + SMALLEST_ERROR
        scale = combined.terms["prediction"] * combined.weights.get("prediction", 1)
        total = combined.total + self._ordering * scale * errors.log().sum()
        mean = processes.mean(errors.detach().log().mean().exp())
        return Losses(total, combined.terms | {"ordering": mean}, combined.weights)

    def takes_modes(self, step: int) -> bool:
        return (step - 1) % self._every == 0

    def finish(self, step: int) -> None:
        self._balance.finish(step)


def dwa_period(settings: schema.Dwa, plan: Plan) -> int:
    """The period in steps, shortened in a run so short that DWA would hardly act."""
    wanted = plan.steps_per_epoch if settings.period == "epoch" else settings.period
    return max(1, min(wanted, plan.steps // FEWEST_DWA_PERIODS))
