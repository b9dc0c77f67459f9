"""Fit a parametric model. The interpolation is tuned by leaving each run out in turn, and a neural
field is kept only if it clearly helps on runs that it did not train on."""

import copy
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config import schema
from orthosolver.config.params import default_settings
from orthosolver.config.parsing import parse
from orthosolver.nn.kernels import KERNELS, Interpolation, Places
from orthosolver.surrogate.calibration import LEVELS
from orthosolver.surrogate.parametric import (
    NeuralField,
    Parameter,
    ParametricConfig,
    ParametricSurrogate,
    places_of,
)
from orthosolver.training.descent import Descent
from orthosolver.training.loop import History, Loop
from orthosolver.training.objective import Losses
from orthosolver.utils.devices import sent
from orthosolver.utils.errors import DivergedError
from orthosolver.utils.shapes import Rows, Scalar

STEPS, BATCH, RATE = 4000, 2048, 0.005  # of the neural field
SEARCH_STEPS, SEARCH_RATE, MOST_SEARCHED = 60, 0.3, 512
ROUNDING = 1e-12  # of the first singular value
WORTH_A_FIELD = 2e-3  # of the runs' deviation; a network would not get below that
CLEAR_GAIN = 0.8
MOST_CALIBRATED = 2**21
SINGULAR = torch.linalg.LinAlgError  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Snapshots:
    values: Float[Tensor, "sample *shape channel"]  # physical, in float64
    channels: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    at: Float[Tensor, "sample component"]  # the parameters' values
    coordinates: Float[Tensor, "point coordinate"]  # with the time, for each point of a run
    sizes: Float[Tensor, " point"]  # that weigh the errors


def train_parametric(
    snapshots: Snapshots, validation: float, steps: int, seed: int, device: torch.device
) -> tuple[ParametricSurrogate, dict[str, float]]:
    """With its errors on the validation runs. In the end it interpolates between those too."""
    values, places = snapshots.values, places_of(snapshots.at, snapshots.parameters)
    mean = values.mean(dim=0)
    scales = (values - mean).flatten(0, -2).square().nanmean(dim=0).sqrt()
    scales = scales.where(scales > 1e-12 * mean.flatten(0, -2).abs().nanmean(dim=0), 1)
    rows = ((values - mean) / scales).flatten(1).nan_to_num_()
    roots = snapshots.sizes.sqrt().repeat_interleave(len(scales))
    is_held = held_out(places, validation, seed)

    def errors(misses: Rows) -> dict[str, float]:
        sizes = values[is_held].flatten(1).nan_to_num() * roots
        physical = (misses.view(-1, len(scales)) * scales).view_as(misses) * roots
        each = physical.norm(dim=1) / sizes.norm(dim=1)
        return {"rel_l2": each.mean().item(), "rel_l2_median": each.quantile(0.5).item()}

    best = _Fit.of(rows, places, roots, is_held, None)
    scores = {"interpolation_rel_l2": errors(best.misses)["rel_l2"]}
    if steps and best.error > WORTH_A_FIELD * (rows * roots).norm(dim=1).mean():
        torch.manual_seed(seed)
        known = snapshots.coordinates
        field = NeuralField(len(known), known.shape[1], places.shape[1], len(scales))
        low, high = known.aminmax(dim=0)
        field.coordinates.copy_((2 * (known - low) / (high - low) - 1).nan_to_num())
        hardness = best.interpolation.left_out(places[~is_held], rows[~is_held])[0].detach()
        whole = rows + ((mean - mean.flatten(0, -2).nanmean(dim=0)) / scales).flatten()
        with suppress(DivergedError):
            _train(field.to(device), whole[~is_held], places[~is_held], hardness, steps, seed)
            with torch.no_grad():
                left = (rows - field.cpu()(places)).masked_fill(mean.flatten().isnan(), 0)
            other = _Fit.of(left, places, roots, is_held, field)
            best = other if other.error < CLEAR_GAIN * best.error else best
    config = ParametricConfig(
        snapshots.parameters,
        snapshots.channels,
        tuple(values.shape[1:-1]),
        snapshots.coordinates.shape[1],
        len(values),
        len(best.modes),
        best.interpolation.kernel,
        best.field is not None,
    )
    model = best.as_model(config, places, is_held)
    model.mean.copy_(mean.flatten())
    model.scales.copy_(scales)
    return model.requires_grad_(False).eval(), errors(best.misses) | scores


def held_out(places: Places, share: float, seed: int) -> Tensor:
    """At random, since runs often come sorted. Those at the ends of a range are trained on."""
    order = torch.randperm(len(places), generator=torch.Generator().manual_seed(seed))
    is_at_an_end = ((places == 0) | (places == 1))[:, places.any(dim=0)].any(dim=1)
    order = order[is_at_an_end[order].int().argsort(stable=True)]
    count = min(max(1, round(share * len(places))), len(places) - 2)
    return torch.zeros(len(places), dtype=torch.bool).index_fill_(0, order[:count], True)


@dataclass(frozen=True)
class _Fit:
    """Of some rows, which are what any `field` leaves, to the runs that are not held out."""

    rows: Rows  # less their mean
    offset: Float[Tensor, " value"]
    modes: Float[Tensor, "rank value"]
    field: NeuralField | None
    interpolation: Interpolation
    misses: Rows  # of the runs that are held out
    error: float

    @classmethod
    def of(
        cls, rows: Rows, places: Places, roots: Tensor, is_held: Tensor, field: NeuralField | None
    ) -> "_Fit":
        offset = rows[~is_held].mean(dim=0)
        rows = rows - offset
        _, sizes, modes = torch.linalg.svd(rows, full_matrices=False)
        left, weighted, _ = torch.linalg.svd(rows[~is_held] * roots, full_matrices=False)
        # Coefficients whose norms are those of the weighted rows, which is all that tuning needs.
        interpolation = _tuned(places[~is_held], (left * weighted)[:, :MOST_SEARCHED])
        interpolation.fit(places[~is_held], rows[~is_held])
        misses = rows[is_held] - interpolation(places[is_held])
        error = (misses * roots).norm(dim=1).mean().item()
        return cls(
            rows, offset, modes[sizes > ROUNDING * sizes[0]], field, interpolation, misses, error
        )

    @torch.no_grad()
    def as_model(
        self, config: ParametricConfig, places: Places, is_held: Tensor
    ) -> ParametricSurrogate:
        model, interpolation = ParametricSurrogate(config), copy.deepcopy(self.interpolation)
        interpolation.fit(places, self.rows @ self.modes.T)
        model.interpolation, model.field = interpolation, self.field
        model.modes.copy_(self.modes)
        model.offset.copy_(self.offset)
        misses, deviations = interpolation.left_out(places, self.rows)
        misses /= deviations[:, None]
        model.spread.copy_(misses.abs().mean(dim=0))
        # A neural field has seen the other runs, so it errs less on those.
        honest = misses if self.field is None else misses[is_held]
        ratios = (honest.abs() / model.spread)[:, model.spread > 0].flatten()
        if len(ratios):
            some = ratios[:: math.ceil(len(ratios) / MOST_CALIBRATED) | 1]
            model.factors.copy_(some.quantile(some.new_tensor(LEVELS), interpolation="higher"))
        return model


def _tuned(places: Places, values: Rows) -> Interpolation:
    """The kernel and its settings that do best with each run left out. Errors count by their roots,
    so that a few runs at the edges do not decide."""
    some = torch.randperm(len(places), generator=torch.Generator().manual_seed(0))[:MOST_SEARCHED]
    every, places, values, tried = places, places[some], values[some], []
    for kernel in KERNELS:
        interpolation = Interpolation(kernel, 0, places.shape[1], 0)
        optimizer = torch.optim.Adam(interpolation.parameters(), SEARCH_RATE, betas=(0.7, 0.9))
        with suppress(SINGULAR), torch.enable_grad():  # which ends this search
            for step in range(SEARCH_STEPS):
                misses, _ = interpolation.left_out(places, values)
                loss = (misses.square().sum(dim=1) + 1e-40).pow(0.25).mean().log()
                tried.append((loss.nan_to_num(math.inf).item(), copy.deepcopy(interpolation)))
                optimizer.param_groups[0]["lr"] = SEARCH_RATE * min(1, 2 - 2 * step / SEARCH_STEPS)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    for _, interpolation in sorted(tried, key=lambda each: each[0]):
        with suppress(SINGULAR):  # more runs may lie closer than those searched
            interpolation.fit(every, every)
            break
    return interpolation.requires_grad_(False)


def _train(
    field: NeuralField, rows: Rows, places: Places, hardness: Rows, steps: int, seed: int
) -> None:
    """Half of the points are drawn by how much the interpolation misses there."""
    device, channels = field.coordinates.device, field.network.last.out_features
    targets = rows.reshape(-1, channels).float()
    odds = hardness.reshape(-1, channels).norm(dim=1)
    odds = (odds / odds.mean() + 1) * ~targets.isnan().all(dim=1)
    ladder, points = odds.cumsum(dim=0).numpy(), len(field.coordinates)
    targets, places = targets.to(device), places.float().to(device)
    plain = {"batch_size": BATCH, "lr": RATE, "symmetries": (), "scale_by_activity": False}
    plain |= dict.fromkeys(("input_noise", "damping", "tile", "focus"), 0) | {"noisy_share": 1}
    settings = replace(parse(schema.Train, default_settings().training | plain), steps=steps)
    descent = Descent(field, settings, steps, {"model": field})

    def losses(drawn: Tensor) -> Losses:
        misses = (
            field.at(field.coordinates[drawn % points], places[drawn // points]) - targets[drawn]
        )
        loss = misses.where(~targets[drawn].isnan(), 0).square().mean().sqrt()
        return Losses(loss, {"prediction": loss}, {})

    def take(step: int) -> tuple[Losses, Scalar]:
        shares = np.sort(np.random.default_rng([seed, step, 6]).random(BATCH))
        return descent.take(
            step, "field", losses, sent(ladder.searchsorted(shares * ladder[-1]), device)
        )

    Loop(field, descent.parts, steps, "train parametric", History()).fit(take, lambda: 0, 1, None)
