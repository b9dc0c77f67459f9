"""Eq. 21 of the paper: the loss terms in one sum, with the CLUB and the DWA that it takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.objective.club import Club
from orthosolver.objective.dwa import DynamicWeights
from orthosolver.objective.information import information_loss, sample_points
from orthosolver.objective.plain import Losses
from orthosolver.support import processes
from orthosolver.support.shapes import Field, Scalar


class Balance(nn.Module):
    """Each of `terms`, times its base weight and its DWA weight. A `shared` one is of a batch that
    is split among processes."""

    def __init__(
        self,
        network: Any,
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
        step: int | None,
        generator: torch.Generator | None = None,
        live: Field | None = None,
    ) -> Losses:
        """`losses` has the prediction's, and all other terms but the information. Without a `step`,
        CLUB and DWA stay as they are."""
        settings, losses = self._settings, dict(losses)
        if "mi" in self._terms:
            samples = sample_points(residuals, settings.club.share_of_points, generator, live)
            with torch.autocast(samples.device.type, enabled=False):
                samples = samples.to(self._dwa.weights.dtype)
                # Every process fits the same estimator to the samples of the whole batch.
                samples = processes.gather(samples, dim=1) if self._shared else samples
                losses["mi"] = information_loss(
                    self._club, samples, settings.club.steps * bool(step)
                )
            self._club.zero_grad()  # or an optimizer that was given these weights would step too
        stacked = torch.stack([*losses.values()]).detach()
        means = dict(zip(losses, processes.mean(stacked) if self._shared else stacked, strict=True))

        # Scaled by the prediction error, the other terms shrink with it and never outweigh it.
        scale = settings.every * (means["prediction"] if settings.scale_by_prediction else 1.0)
        weights, base = dict(zip(self._terms, self._dwa.weights, strict=True)), settings.weights
        weighted = [
            losses[term] * (weight * getattr(base, term)) * (1 if term == "prediction" else scale)
            for term, weight in weights.items()
        ]
        in_order = torch.stack([means[term] for term in self._terms])
        if step:
            self._dwa.observe(in_order, step)
        if settings.every > 1:
            self._latest.terms = in_order
        terms = {"prediction": means["prediction"]} | {term: means[term] for term in self._terms}
        return Losses(torch.stack(weighted).sum(), terms, weights)

    def between(self, prediction: Scalar, step: int) -> Losses:
        """For a step without the modes' terms, which are reported as they last were."""
        mean = processes.mean(prediction.detach()) if self._shared else prediction.detach()
        latest = dict(zip(self._terms, self._latest.get_buffer("terms"), strict=True))
        terms = {"prediction": mean} | {k: v for k, v in latest.items() if k != "prediction"}
        weights = dict(zip(self._terms, self._dwa.weights, strict=True))
        self._dwa.observe(torch.stack([terms[term] for term in self._terms]), step)
        factor = weights.get("prediction", 0) * self._settings.weights.prediction
        return Losses(prediction * factor, terms, weights)
