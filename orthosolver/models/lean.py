"""The lean form of OrthoSolver, in which one layer gives a mode's basis and both its coefficients.

The projection is linear, so the modes add up in physical space as they do inside the network.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import nn

from orthosolver.config.schema import Depth, Dilations, KernelSize, ModeCount, Wavenumbers, Width
from orthosolver.models.modes import ModalNetwork, Modes
from orthosolver.nn.ffno import reach_of, spacings_for
from orthosolver.nn.geometry import Taps
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.modules import sharing
from orthosolver.nn.resnet import StencilLayer, projection, taps_for
from orthosolver.utils.shapes import Field


@dataclass(frozen=True)
class LeanModes(Modes):
    later: list[Field]  # the coefficients a frame later


class LeanOrthoSolver(ModalNetwork):
    """Each mode has `depth` layers, and the modes share out the `dilations` in order."""

    ordering_weight = 2.0  # high, since the last mode would gladly do all the work

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        mesh: MeshGeometry | None = None,
        K: ModeCount = 4,
        width: Width = 40,
        depth: Depth = 1,
        fourier_modes: Wavenumbers = 0,
        local_taps: KernelSize = 3,
        dilations: Dilations = (4, 2, 1, 1),
        ordered: bool = False,
    ) -> None:
        super().__init__(in_channels, len(periodic), K, width, ordered)
        spacings = spacings_for(dilations, K)
        self.reach = None if mesh else reach_of(local_taps, spacings * depth, fourier_modes)
        taps = (taps_for(periodic, local_taps, each, mesh) for each in spacings)
        self.modes = nn.ModuleList(
            Mode(width, own, len(periodic), fourier_modes, depth, is_last=k == K)
            for k, own in enumerate(taps, start=1)
        )
        self.project = projection(width, out_channels)
        self._left_out: int | None = None

    def first(self, count: int) -> Self:
        return sharing(self, modes=self.modes[:count], mode_count=count)

    def without(self, mode: int) -> Self:
        return sharing(self, _left_out=mode)

    def _split(self, lifted: Field) -> Modes:
        found = LeanModes(bases=[], coefficients=[], residuals=[lifted], later=[])
        for mode in self.modes:
            basis, now, later = mode(residual := found.residuals[-1])
            found.bases.append(basis)
            found.coefficients.append(now)
            found.later.append(later)
            found.residuals.append(residual.addcmul(-now, basis))
        return found

    def _evolve(self, modes: Modes) -> list[Field]:
        later = enumerate(cast(LeanModes, modes).later)
        return [torch.zeros_like(each) if k == self._left_out else each for k, each in later]


class Mode(nn.Module):
    def __init__(
        self,
        width: int,
        taps: Taps,
        dimensions: int,
        fourier_modes: int,
        depth: int,
        *,
        is_last: bool,
    ) -> None:
        super().__init__()
        sizes, self._is_last = (width, taps, dimensions, fourier_modes), is_last
        self.earlier = nn.ModuleList(StencilLayer(*sizes) for _ in range(depth - 1))
        self.layer = StencilLayer(*sizes, factors=2)
        if is_last:  # at 1, its residual would cancel the other modes in the output
            nn.init.constant_(self.layer.last.bias[-1], -1)

    def forward(self, residual: Field) -> tuple[Field, Field, Field]:
        """The basis, of the residual's shape, and its coefficient now and a frame later."""
        field = residual
        for layer in self.earlier:
            field = layer(field)
        basis, coefficients = self.layer.with_factors(field)
        # Only the last basis takes in its residual. So the bases start out nearly orthogonal, and
        # what is linear in the input still has a direct way to the output.
        if self._is_last:
            basis = basis + field
        elif self.earlier:
            basis = basis + (field - residual)
        now, later = coefficients.chunk(2, dim=-1)
        return basis, now, later
