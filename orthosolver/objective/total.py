"""The weighted sum that OrthoSolver minimizes (Eq. 21 of the paper)."""

from collections.abc import Callable, Sequence

import torch

from orthosolver.config import schema
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.club import Club, Samples
from orthosolver.objective.dwa import DynamicWeights
from orthosolver.objective.terms import orthogonality_loss, reconstruction_loss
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
        super().__init__(network)
        self._ortho, self._terms, self._settings = network, tuple(terms), settings
        club, device = settings.club, network.lift.weight.device
        self.dwa = DynamicWeights(len(terms), settings.dwa.temperature, dwa_period).to(device)
        self.club = Club(len(network.solvers), network.lift.out_features, club.width, club.lr)
        self.club.to(device)
        self.settings = (self._terms, settings)
        self.parts = {"dwa": self.dwa, "club": self.club, "club_optimizer": self.club.optimizer}
        self.run = self._run

    def __call__(
        self,
        features: Field,
        prediction_loss: Callable[[Field], Scalar],
        step: int,
        generator: torch.Generator,
    ) -> Losses:
        output, mode_losses, residuals = self.run(features)
        losses = {"prediction": prediction_loss(output), **mode_losses}
        if "mi" in self._terms:
            losses["mi"] = self._information_loss(residuals, generator)
        means = dict(zip(losses, processes.mean(torch.stack([*losses.values()])), strict=True))

        # Scaled so, the other terms shrink with the error and never come to outweigh it.
        scale = means["prediction"] if self._settings.scale_by_prediction else 1.0
        weights = dict(zip(self._terms, self.dwa.weights, strict=True))
        weighted = [
            losses[term]
            * (weight * getattr(self._settings.weights, term))
            * (1 if term == "prediction" else scale)
            for term, weight in weights.items()
        ]
        self.dwa.observe(torch.stack([means[term] for term in self._terms]), step)
        return Losses(torch.stack(weighted).sum(), means, weights)

    def _run(self, features: Field) -> tuple[Field, dict[str, Scalar], list[Field]]:
        modes, losses = self._ortho.decompose(features), {}
        if "reconstruction" in self._terms:
            losses["reconstruction"] = reconstruction_loss(modes.residuals[0], modes.residuals[-1])
        if "orthogonality" in self._terms:
            losses["orthogonality"] = orthogonality_loss(modes.bases)
        return self._ortho.predict(modes), losses, modes.residuals

    def _information_loss(self, residuals: Sequence[Field], generator: torch.Generator) -> Scalar:
        """Eq. 14: CLUB between consecutive residuals, with grid points as the samples."""
        rows = [residual.flatten(1, -2) for residual in residuals]
        points = rows[0].shape[1]
        count = max(2, round(self._settings.club.share_of_points * points))
        chosen = torch.randperm(points, generator=generator, device=rows[0].device)[:count]
        own = torch.stack([row.index_select(1, chosen).flatten(0, 1) for row in rows])
        # Every process fits the same estimator to the samples of the whole batch.
        samples: Samples = processes.gather(own.float(), dim=1)
        # Information does not depend on scale, so shrinking a residual must not lower the bound.
        samples = samples - samples.mean(dim=1, keepdim=True)
        samples = samples * (samples.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()
        before, after = samples[:-1], samples[1:]
        for _ in range(self._settings.club.steps):
            self.club.fit(before, after)
        return self.club.bound(before, after)
