"""The weighted sum that OrthoSolver minimizes (Eq. 21 of the paper)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

import torch

from orthosolver.config import schema
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.club import Club
from orthosolver.objective.dwa import DynamicWeights
from orthosolver.objective.terms import orthogonality_loss, reconstruction_loss
from orthosolver.support.shapes import Field, Scalar


class OrthoObjective:
    """The loss terms named in `terms`, each times its base weight and its DWA weight."""

    def __init__(
        self,
        network: OrthoSolver,
        terms: Sequence[str],
        settings: schema.Objective,
        dwa_period: int,
    ) -> None:
        self._network, self._terms, self._settings = network, tuple(terms), settings
        self._base_weights: dict[str, float] = asdict(settings.weights)
        self._dwa = DynamicWeights(terms, settings.dwa.temperature, dwa_period)
        club, lift = settings.club, network.lift
        self.club = Club(len(network.solvers), lift.out_features, club.width, club.lr)
        self.club.to(lift.weight.device)

    def __call__(
        self, features: Field, prediction_loss: Callable[[Field], Scalar]
    ) -> tuple[Scalar, dict[str, Scalar]]:
        modes = self._network.decompose(features)
        losses = {"prediction": prediction_loss(self._network.predict(modes))}
        if "reconstruction" in self._terms:
            losses["reconstruction"] = reconstruction_loss(modes.residuals[0], modes.residuals[-1])
        if "orthogonality" in self._terms:
            losses["orthogonality"] = orthogonality_loss(modes.bases)
        if "mi" in self._terms:
            losses["mi"] = self._information_loss(modes.residuals)

        # Scaled so, the other terms shrink with the error and never come to outweigh it.
        scale = losses["prediction"].detach() if self._settings.scale_by_prediction else 1.0
        weighted = [
            losses[term]
            * (weight * self._base_weights[term])
            * (1 if term == "prediction" else scale)
            for term, weight in self._dwa.weights.items()
        ]
        return torch.stack(weighted).sum(), losses

    def observe(self, losses: Mapping[str, float]) -> Mapping[str, float]:
        used = self._dwa.weights
        self._dwa.observe(losses)
        return used

    def _information_loss(self, residuals: Sequence[Field]) -> Scalar:
        """Eq. 14: CLUB between consecutive residuals, with grid points as the samples."""
        rows = [residual.flatten(0, -2) for residual in residuals]
        count = max(2, round(self._settings.club.share_of_points * len(rows[0])))
        chosen = torch.randperm(len(rows[0]), device=rows[0].device)[:count]
        samples = torch.stack([row.index_select(0, chosen) for row in rows])
        # Information does not depend on scale, so shrinking a residual must not lower the bound.
        samples = samples - samples.mean(dim=1, keepdim=True)
        samples = samples * (samples.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()
        before, after = samples[:-1], samples[1:]
        for _ in range(self._settings.club.steps):
            self.club.fit(before, after)
        return self.club.bound(before, after)
