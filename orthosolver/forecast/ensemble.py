"""Several models of the same data, which forecast as one."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.loading import load
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames


class Ensemble(Forecaster):
    """Each member rolls out alone, and the forecast is their mean. Once it is calibrated, their
    disagreement gives its intervals. `members` are models, files or pretrained names."""

    def __init__(self, members: Sequence[Forecaster | str | os.PathLike[str]]) -> None:
        if isinstance(members, str | os.PathLike | Forecaster) or len(members) < 2:
            raise OrthoSolverError("an ensemble needs a list of two or more models")
        first, *others = models = [m if isinstance(m, Forecaster) else load(m) for m in members]
        for number, other in enumerate(others, start=2):
            _require_alike(first, other, number)
        blueprint = replace(first.blueprint, own_class=type(self).__name__, floor=None)
        super().__init__(blueprint, nn.Identity)
        self.members, self.maps = nn.ModuleList(models), first.maps
        for name, values in first.named_buffers(recurse=False):
            self.register_buffer(name, values.clone())
        self.eval()

    def members_after(
        self, recent: Frames, inputs: Sequence[Tensor], every: int = 1
    ) -> Iterator[Float[Tensor, "member batch *space channel"]]:
        physical, models = (
            self.to_physical(recent),
            (m for m in self.members if isinstance(m, Forecaster)),
        )
        rollouts = [each.frames_after(each.recent(physical), inputs, every) for each in models]
        return map(torch.stack, zip(*rollouts, strict=True))

    def frames_after(
        self, recent: Frames, inputs: Sequence[Tensor], every: int = 1
    ) -> Iterator[Field]:
        return (each.mean(dim=0) for each in self.members_after(recent, inputs, every))

    def save(self, path: str | os.PathLike[str]) -> None:
        raise OrthoSolverError(f"{path}: not written; save each of the ensemble's members")


def _require_alike(first: Forecaster, other: Forecaster, number: int) -> None:
    def traits(model: Forecaster) -> dict[str, object]:
        data, framing = model.blueprint.data, model.blueprint.framing
        return {
            "the channels": (data.channels, data.meaning.units),
            "the grid": (data.grid, data.periodic, [axis.spacing for axis in data.meaning.axes]),
            "the time step": (str(data.meaning.clock), data.time_stride),
            "the inputs": [(e.name, data.meaning.units_of_input(e.name)) for e in data.inputs],
            "the mask": data.mask,
            "frames_read": framing.frames_read,
            "log_channels": framing.log_channels,
        }

    for (what, wanted), own in zip(traits(first).items(), traits(other).values(), strict=True):
        if own != wanted:
            raise OrthoSolverError(
                f"model {number} of the ensemble has {own} for {what}, and the first has {wanted}"
            )
