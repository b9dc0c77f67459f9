"""A few rollouts and their modes, thinned to what a page can show."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.evaluation.canvas import Canvas
from orthosolver.evaluation.scores import bounds
from orthosolver.evaluation.skill import climatology
from orthosolver.nn.pod import Basis
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.inputs import Inputs
from orthosolver.surrogate.scoring import Cases
from orthosolver.utils.shapes import Field, Frames

MOST_FRAMES, MOST_MODES, MOST_CHANNELS, MOST_SLICES = 12, 8, 6, 5
MOST_POINTS: dict[int, float] = {1: 1024, 2: 96, 3: 48}  # along an axis, by dimension

Thin: TypeAlias = Callable[[Field], Field]


class Shown(NamedTuple):
    """One test trajectory, with the model whose rollout of it is shown."""

    model: Surrogate
    cases: Cases
    error: float
    number: int
    seed: int | None
    dates: Sequence[str]  # of all its frames, if it has any


def typical(errors: Mapping[int, float]) -> dict[str, int]:
    """The numbers of the best, median and worst trajectory."""
    order = sorted(errors, key=errors.__getitem__)
    return {"best": order[0], "median": order[len(order) // 2], "worst": order[-1]}


def showcase(
    shown: Mapping[str, Shown], pod: Basis | None = None
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The arrays and the other entries of `report.results.Showcase`."""
    model, (_, truth, _), *_ = shown["median"]
    count = truth.shape[1]
    steps = [int(n) for n in np.linspace(0, count - 1, min(count, MOST_FRAMES)).round()]
    canvas = Canvas.of(model)

    def thin(field: Field) -> Field:
        return _thin(canvas.draw(field))

    arrays = _stack([_rollout(each.model, each.cases, steps, thin) for each in shown.values()])
    pod = pod if "bases" in arrays else None
    if pod is not None:
        arrays["pod"] = thin(pod.modes[: arrays["bases"].shape[2]])[..., :MOST_CHANNELS]
    if pod is not None and model.maps.mask is not None:
        masked = thin(torch.from_numpy(model.maps.mask)[None].float())[..., :MOST_CHANNELS] > 0
        arrays["pod"] = arrays["pod"].masked_fill(masked, torch.nan)
    cases = [
        {"name": name, "error": each.error, "number": each.number, "seed": each.seed}
        | {"dates": [each.dates[step - count] for step in steps if each.dates]}
        for name, each in shown.items()
    ]
    points = [list(each) for each in _kept(canvas.data.grid)]
    entries = {"cases": cases, "frames": [step + 1 for step in steps], "points": points}
    return arrays, entries | ({"canvas": asdict(canvas.data)} if canvas.is_map else {})


def last_frames(models: Mapping[str, Surrogate], cases: Cases) -> dict[str, Tensor]:
    """The truth's, each reference forecast's and each model's, on the whole canvas."""
    history, truth, inputs = cases
    frames = {n: m.rollout(history, truth.shape[1], inputs) for n, m in models.items()}
    first = next(iter(models.values()))
    usual = climatology(first, history, truth.shape[1], inputs)
    frames |= {"persistence": history, "climatology": usual.to(truth), "truth": truth}
    canvas = Canvas.of(first)
    return {name: canvas.draw(values[:1, -1])[0] for name, values in frames.items()}


def _rollout(model: Surrogate, cases: Cases, steps: Sequence[int], thin: Thin) -> dict[str, Tensor]:
    history, truth, inputs = cases
    predicted = model.rollout(history, truth.shape[1], inputs)
    fields = {"truth": truth, "prediction": predicted}
    if model.calibration is not None:
        fields["low"], fields["high"] = bounds(model, cases)
    arrays = {name: thin(each[0, steps])[..., :MOST_CHANNELS] for name, each in fields.items()}
    if not model.mode_count or model.reference_name:
        return arrays
    whole, changing = torch.cat([history, predicted], dim=1), model.config.data.inputs
    frames = []
    for step in steps:
        own = inputs | {e.name: inputs[e.name][:, step:] for e in changing if e.changes}
        frames.append(_modes(model, whole[:, step : step + history.shape[1]], own, thin))
    arrays |= _stack(frames)
    bases = arrays["bases"]
    return arrays | {
        "bases": bases[..., 0] if model.config.is_compact else _leading_component(bases)
    }


def _modes(model: Surrogate, given: Frames, inputs: Inputs, thin: Thin) -> dict[str, Tensor]:
    modes = model.decompose(given, inputs)
    live = model.live_patches(given) if isinstance(model, FieldSurrogate) else None
    hidden = modes.bases[0, :MOST_MODES], modes.coefficients[0, :MOST_MODES, ..., None]
    bases, coefficients = (each if live is None else each.where(live, torch.nan) for each in hidden)
    base = modes.base + modes.contributions[:, MOST_MODES:].sum(dim=1)
    base = base if model.config.is_compact else base - given[:, -1]
    return {
        "base": thin(base)[0, ..., :MOST_CHANNELS],
        "contributions": thin(modes.contributions[0, :MOST_MODES])[..., :MOST_CHANNELS],
        "bases": thin(bases),
        "coefficients": thin(coefficients)[..., 0],
    }


def _leading_component(
    bases: Float[Tensor, "time K *patches width"],
) -> Float[Tensor, "time K *patches"]:
    """Each basis along the one direction of the hidden space in which it varies most."""
    components = []
    for basis in bases.unbind(dim=1):
        rows = basis.flatten(0, -2)
        _, directions = torch.linalg.eigh(rows[~rows.isnan().any(dim=1)].T.cov(correction=0))
        components.append(basis @ directions[:, -1])
    return torch.stack(components, dim=1)


def _kept(grid: Sequence[int]) -> list[range]:
    if not grid:  # as a compact model's coefficients have
        return []
    most = MOST_POINTS[len(grid)]
    # A long, narrow plane gets as many pixels in all as a square one.
    most = most * max(1, math.sqrt(max(grid) / min(grid))) if len(grid) == 2 else most
    kept = [range(0, n, math.ceil(max(grid if len(grid) == 2 else [n]) / most)) for n in grid]
    if len(grid) == 3:
        gap = math.ceil(grid[2] / MOST_SLICES)
        kept[2] = range(grid[2] // 2 % gap, grid[2], gap)
    return kept


def _thin(field: Field) -> Field:
    points = (slice(each.start, each.stop, each.step) for each in _kept(field.shape[1:-1]))
    return field[(slice(None), *points)].cpu().clone()  # a view would keep the whole field alive


def _stack(items: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """The entries that all have, since one seed's model may be a reference forecast."""
    common = (name for name in items[0] if all(name in item for item in items))
    return {name: torch.stack([item[name] for item in items]) for name in common}
