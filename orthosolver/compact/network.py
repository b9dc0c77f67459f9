"""The compact form's parts, and its settings."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Self, TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.compact.codec import Codec, Scaling
from orthosolver.compact.inputs import InputReader
from orthosolver.compact.shapes import CodeFrames, Codes, Settings
from orthosolver.compact.sharpener import Sharpener
from orthosolver.compact.solver import Solver
from orthosolver.config.parse import Between
from orthosolver.config.schema import FrameCount, ModeCount
from orthosolver.description.dataset import Description
from orthosolver.layers.sharing import sharing
from orthosolver.layers.sizes import Depth, Rank, Width
from orthosolver.support.errors import SettingError

Layers: TypeAlias = Annotated[int, Between(0, 64)]

KEPT_CODES = 1024


class Compact(nn.Module):
    """It is no map between fields, so it has no `forward`, and a trainer of its own."""

    energy: Float[Tensor, " K"]  # each mode's share of the variance
    errors: Float[Tensor, "2 K"]  # ours and POD's by rank, on validation data
    kept: Float[Tensor, "frame K"]  # the codes of some training frames, in random order

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        description: Description,
        frames_read: int,
        patch: int,
        K: ModeCount = 16,
        rank: Rank = 128,
        width: Width = 128,
        depth: Layers = 3,
        local_width: Width = 48,
        local_depth: Layers = 0,
        solver_width: Width = 64,
        solver_depth: Depth = 2,
        leap: FrameCount = 1,
        scaling: Scaling = "auto",
    ) -> None:
        super().__init__()
        data = self._data = description
        if leap > 1 and (frames_read > 1 or len(data.constant_inputs) < len(data.inputs)):
            raise SettingError(
                "leap", "must be 1 beside a forcing, a cycle, or frames_read above 1"
            )
        self.mode_count, self.scaling = K, scaling
        sharpener = Sharpener(data, K, patch, local_width, local_depth) if local_depth else None
        self.codec, self.reader = Codec(data, K, rank, width, depth, sharpener), InputReader(data)
        self.solver = Solver(K, frames_read, self.reader.count, solver_width, solver_depth, leap)
        for name, shape in {"energy": (K,), "errors": (2, K), "kept": (KEPT_CODES, K)}.items():
            self.register_buffer(name, torch.zeros(shape))

    def first(self, count: int) -> Self:
        """One that shares these weights, and decodes only the first modes."""
        return sharing(self, mode_count=count)

    def codes_after(
        self, recent: CodeFrames, inputs: Sequence[Tensor], confined: float | None, every: int = 1
    ) -> Iterator[Codes]:
        """`inputs` are the checked ones of a rollout."""
        changes = len(self._data.constant_inputs) < len(self._data.inputs)

        @functools.lru_cache(maxsize=1)
        def read(step: int) -> Settings:
            values = self.reader.at_step(inputs, step, recent.shape[0])
            settings: Settings = self.reader(values, recent)
            return settings

        confine = (lambda codes: codes) if confined is None else self._confinement(confined)
        return self.solver.codes_after(recent, lambda step: read(step * changes), every, confine)

    def _confinement(self, margin: float) -> Callable[[Codes], Codes]:
        """To the range of each number in training, and to that of their norm."""
        low, high = self.kept.amin(dim=0), self.kept.amax(dim=0)
        low, high = low - margin * (high - low), high + margin * (high - low)
        longest = (1 + margin) * self.kept.norm(dim=1).max()

        def confined(codes: Codes) -> Codes:
            inside = codes.clamp(low, high)
            shrunk: Codes = inside / (inside.norm(dim=1, keepdim=True) / longest).clamp_min(1)
            return shrunk

        return confined
