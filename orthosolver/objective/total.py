"""OrthoSolver's objective in the pipeline's trainer, which may run in several processes."""

from collections.abc import Callable, Sequence

import torch

from orthosolver.config import schema
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.club import Club
from orthosolver.objective.dwa import DynamicWeights
from orthosolver.objective.information import information_loss, sample_points
from orthosolver.objective.terms import mode_losses, weighted_sum
from orthosolver.support import processes
from orthosolver.support.shapes import Field, Scalar
from orthosolver.training.objective import Losses, Objective


class OrthoObjective(Objective):
    """The loss terms named in `terms`, each times its base weight and its DWA weight."""

    def __init__(
        self,
        network: OrthoSolver,
        terms: Sequence[str],
        settings: schema.Objective,
        dwa_period: int,
    ) -> None:
        def run(
            features: Field, live: Field | None = None
        ) -> tuple[Field, dict[str, Scalar], list[Field]]:
            modes = network.decompose(features)
            losses = mode_losses(modes, terms, live)
            return network.predict(modes), losses, modes.residuals

        super().__init__(run)
        self._terms, self._settings = tuple(terms), settings
        club, device = settings.club, network.lift.weight.device
        self.dwa = DynamicWeights(len(terms), settings.dwa.temperature, dwa_period).to(device)
        self.club = Club(len(network.solvers), network.lift.out_features, club.width, club.lr)
        self.club.to(device)
        self.settings = (self._terms, settings)
        self.parts = {"dwa": self.dwa, "club": self.club, "club_optimizer": self.club.optimizer}

    def __call__(
        self,
        features: Field,
        prediction_loss: Callable[[Field], Scalar],
        step: int,
        generator: torch.Generator,
        live: Field | None = None,
    ) -> Losses:
        settings = self._settings
        output, of_modes, residuals = self.run(features, live)
        losses = {"prediction": prediction_loss(output), **of_modes}
        if "mi" in self._terms:
            own = sample_points(residuals, settings.club.share_of_points, generator, live)
            # Every process fits the same estimator to the samples of the whole batch.
            samples = processes.gather(own.float(), dim=1)
            losses["mi"] = information_loss(self.club, samples, settings.club.steps)
        means = dict(zip(losses, processes.mean(torch.stack([*losses.values()])), strict=True))

        scale = means["prediction"] if settings.scale_by_prediction else 1.0
        weights = dict(zip(self._terms, self.dwa.weights, strict=True))
        total = weighted_sum(losses, weights, vars(settings.weights), scale)
        self.dwa.observe(torch.stack([means[term] for term in self._terms]), step)
        return Losses(total, means, weights)
