"""Several models of the same data, which forecast as one."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.surrogate.base import State, Surrogate
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, Frames


class EnsembleSurrogate(Surrogate):
    """Its state is those of its members, each of which goes on alone. Its frame is their mean."""

    def __init__(self, members: Sequence[Surrogate]) -> None:
        first, *others = members
        for number, other in enumerate(others, start=2):
            _require_alike(first, other, number)
        super().__init__(replace(first.config, own_class="Ensemble", reference=None))
        self.scaling, self.maps = copy.deepcopy(first.scaling), first.maps
        if self.mesh is not None and first.mesh is not None:
            self.mesh.load_state_dict(first.mesh.state_dict(), strict=False)
        self._members = nn.ModuleList(members)

    @property
    def members(self) -> list[Surrogate]:
        return cast(list[Surrogate], [*self._members])

    def start(self, recent: Frames, inputs: Sequence[Tensor]) -> State:
        physical = self.to_physical(recent)
        return State(
            [each.start(each.recent(physical), inputs) for each in self.members], recent, inputs
        )

    def frame(self, state: State) -> Field:
        return self.frames_of_members(state).mean(dim=0)

    def frames_of_members(self, state: State) -> Float[Tensor, "member batch *space channel"]:
        pairs = zip(self.members, state.values, strict=True)
        return torch.stack([member.frame(own) for member, own in pairs])

    def _advance(self, state: State) -> list[State]:
        return [member.step(own) for member, own in zip(self.members, state.values, strict=True)]


def _require_alike(first: Surrogate, other: Surrogate, number: int) -> None:
    def facts(model: Surrogate) -> dict[str, object]:
        data, encoding = model.config.data, model.config.encoding
        return {
            "the channels": (data.channels, data.units),
            "the grid": (data.grid, data.periodic, [axis.spacing for axis in data.axes]),
            "the time step": (str(data.clock), data.time_stride),
            "the inputs": [(e.name, data.units_of_input(e.name)) for e in data.inputs],
            "the mask": data.mask,
            "the mesh": data.mesh_axes,
            "frames_read": encoding.frames_read,
            "log_channels": encoding.log_channels,
        }

    for (what, wanted), own in zip(facts(first).items(), facts(other).values(), strict=True):
        if own != wanted:
            raise OrthoSolverError(
                f"model {number} of the ensemble has {own} for {what}, and the first has {wanted}"
            )
