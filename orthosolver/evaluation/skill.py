"""Scores that a large mean cannot flatter: in physical units, on anomalies, and as skill."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.metadata.climatology import terms
from orthosolver.data.metadata.dataset import CYCLES
from orthosolver.evaluation.intervals import defined
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import Inputs, as_tensor
from orthosolver.surrogate.scoring import Cases, relative_l2
from orthosolver.utils.errors import warn
from orthosolver.utils.shapes import Frames

REFERENCES = ("persistence", "climatology")
# Of a channel's deviation. A reference that misses by less has only rounding, and nothing to beat.
SMALLEST_MISS = 1e-6


def climatology(model: Surrogate, history: Frames, steps: int, inputs: Inputs) -> Frames:
    """The usual frame for each date. A model that stores no map has one value for each channel."""
    data, stored = model.config.data, model.maps.climatology
    usual = history.new_zeros((), dtype=torch.float64)
    if stored is not None:
        seasons, maps = data.seasons, torch.from_numpy(stored).to(usual)
        if seasons and not set(CYCLES) <= set(inputs):
            warn("the frames have no dates, so their climatology is the mean over all seasons")
            shares = np.linspace(0, 1, 48, endpoint=False) + 1 / 96
            weights = terms(np.stack([shares, shares], -1), seasons).mean(axis=0)
        elif seasons:
            weights = terms(
                np.stack([as_tensor(inputs[c]).cpu()[:, :steps] for c in CYCLES], -1), seasons
            )
        else:
            weights = np.ones(1)
        usual = torch.tensordot(torch.from_numpy(weights).to(usual), maps, dims=1)
    mean, std = usual.new_tensor([data.statistics.mean, data.statistics.std])
    return torch.addcmul(mean, usual, std).expand(len(history), steps, *history.shape[2:])


class Skill:
    """Means over space are weighted by the cells' sizes, and leave the masked points out."""

    def __init__(self, model: Surrogate) -> None:
        self._model = model
        self._parts: dict[str, list[Tensor]] = {}

    def add(self, predicted: Frames, cases: Cases) -> None:
        history, truth, inputs = cases
        predicted, truth, steps = predicted.double(), truth.double(), truth.shape[1]
        live, sizes = ~truth.isnan(), self._model.maps.weights
        weights = live * (1.0 if sizes is None else truth.new_tensor(sizes)[..., None])
        totals = weights.flatten(2, -2).sum(dim=2)

        def mean(values: Frames) -> Float[Tensor, "batch time channel"]:
            weighted = values.where(live, 0) * weights
            return (weighted.flatten(2, -2).sum(dim=2) / totals).cpu()

        usual = climatology(self._model, history, steps, inputs)
        references = dict(zip(REFERENCES, (history[:, -1:].double(), usual), strict=True))
        parts = {name: mean((own - truth).square()) for name, own in references.items()}
        parts |= {
            f"{name}_rel_l2": relative_l2(own.expand_as(truth), truth, self._model).cpu()
            for name, own in references.items()
        }
        parts["model"] = mean((predicted - truth).square())
        parts["variance"] = mean((predicted - usual).square())
        parts["covariance"] = mean((predicted - usual) * (truth - usual))
        for name, values in parts.items():
            self._parts.setdefault(name, []).append(values)

    def result(self) -> dict[str, Any]:
        """As in docs/reference/metrics.md. One that is undefined for every channel is None."""
        data, parts = self._model.config.data, {n: torch.cat(p) for n, p in self._parts.items()}
        mean, std = torch.tensor([data.statistics.mean, data.statistics.std], dtype=torch.float64)
        rounding = (
            SMALLEST_MISS * std + torch.finfo(self._model.scaling.mean.dtype).eps * mean.abs()
        ).square()

        def over(values: Tensor, reference: Tensor) -> float | None:
            # A blow-up leaves no figure, even where its reference is 0 or NaN.
            return defined((values / reference)[(reference > 0) | ~values.isfinite()].mean().item())

        def real(squares: Tensor) -> Tensor:
            return squares.where(squares > rounding, 0)

        pooled = {name: parts[name].mean(dim=(0, 1)) for name in ("model", *REFERENCES)}
        references = {name: real(pooled[name]) for name in REFERENCES}
        anomaly = real(parts["climatology"].mean(dim=1)).sqrt()
        deviations = (real(parts["variance"]) * real(parts["climatology"])).sqrt()
        rmse = map(defined, pooled["model"].sqrt().tolist())
        return {
            **{f"{name}_rel_l2": parts[f"{name}_rel_l2"].mean().item() for name in REFERENCES},
            **{
                f"skill_{name}": over(each - pooled["model"], each)
                for name, each in references.items()
            },
            "anomaly_rel_l2": over(parts["model"].mean(dim=1).sqrt(), anomaly),
            "anomaly_correlation": over(parts["covariance"], deviations),
            "physical_rmse": dict(zip(data.channels, rmse, strict=True)),
        }
