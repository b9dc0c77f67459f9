"""The paper's form of OrthoSolver, F = D o S o E, between a pointwise lift and a projection.

E splits a field into K modes, one after another (Eq. 10 to 12 of the paper). S advances each
mode's coefficient by a frame (Eq. 18), and D sums the modes again (Eq. 19).
"""

import copy
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import Literal, Self, TypeAlias, cast, get_args

import torch
from torch import nn
from torch.nn import functional

from orthosolver.config.schema import Depth, Dilations, KernelSize, ModeCount, Wavenumbers, Width
from orthosolver.models.modes import ModalNetwork, Modes
from orthosolver.nn.ffno import (
    FFNOLayer,
    Stencil,
    batched_ffno,
    batched_linear,
    ffno_block,
    reach_of,
)
from orthosolver.nn.modules import Block, Layers, mlp, sharing, squash, zeroed
from orthosolver.utils.errors import OrthoSolverError, suggest
from orthosolver.utils.shapes import Field

WIDEST_BATCHED = 48  # channels; past that, the zeros of the joint matrices cost more than they save

Bounded: TypeAlias = Literal["basis", "coefficient"]


class OrthoSolver(ModalNetwork):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    `periodic` has one entry for each space axis. Mode k's basis takes `dilations[k]` for its
    local kernel, and the list repeats if it is shorter than K. A solver's width or depth of
    None is that of the basis operators. `ordered` has `fit` train each prefix of the modes to
    predict too.

    `block` gives it another backbone than F-FNO's. It takes a width and a dilation, and returns a
    layer whose method `change` gives what that layer adds to a field.
    """

    ordering_weight = 0.3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        K: ModeCount = 4,
        width: Width = 40,
        depth: Depth = 1,
        fourier_modes: Wavenumbers = 4,
        local_taps: KernelSize = 3,
        dilations: Dilations = (4, 2, 1, 1),
        stencil: Stencil = "dense",
        bounded: Bounded = "coefficient",
        solver_width: Width | None = 8,
        solver_depth: Depth | None = 1,
        ordered: bool = False,
        block: Block | None = None,
    ) -> None:
        counts = {"in_channels": in_channels, "out_channels": out_channels, "K": K, "width": width}
        _check(counts | {"depth": depth}, periodic, fourier_modes, local_taps, dilations)
        _check_choice("stencil", stencil, Stencil)
        _check_choice("bounded", bounded, Bounded)
        super().__init__(in_channels, len(periodic), K, width, ordered)

        spacings, solving = [*islice(cycle(dilations), K)], solver_depth or depth
        layer = block or ffno_block(periodic, fourier_modes, local_taps, stencil)
        is_local = not block and bounded == "coefficient"  # a basis's norm is of the whole field
        reach = reach_of(local_taps, spacings * depth + [1] * solving, fourier_modes)
        self.reach = reach if is_local else None
        hidden = solver_width or width
        operators = [Layers.of(layer, width, [each] * depth) for each in spacings]
        self.decomposition = Decomposition(width, operators, hidden, bounded)
        self.solvers = nn.ModuleList(
            ModeSolver(width, Layers.of(layer, hidden, [1] * solving), hidden, bounded)
            for _ in range(K)
        )
        self.project = mlp(width, 2 * width, out_channels)

    def first(self, count: int) -> Self:
        whole = self.decomposition
        fewer = sharing(whole, bases=whole.bases[:count], coefficients=whole.coefficients[:count])
        return sharing(self, decomposition=fewer, solvers=self.solvers[:count], mode_count=count)

    def without(self, mode: int) -> Self:
        solvers = copy.deepcopy(self.solvers)
        zeroed(cast(ModeSolver, solvers[mode]).read_out)
        return sharing(self, solvers=solvers)

    def _split(self, lifted: Field) -> Modes:
        modes: Modes = self.decomposition(lifted)
        return modes

    def _evolve(self, modes: Modes) -> list[Field]:
        return evolve(cast(list[ModeSolver], [*self.solvers]), modes.coefficients, modes.bases)


def _check(
    counts: dict[str, int],
    periodic: Sequence[bool],
    fourier_modes: int,
    local_taps: int,
    dilations: Sequence[int],
) -> None:
    for name, count in counts.items():
        if count < 1:
            raise OrthoSolverError(f"{name} must be at least 1, not {count}")
    if not (isinstance(periodic, Sequence) and 1 <= len(periodic) <= 3):
        raise OrthoSolverError(f"periodic must list a flag for each of 1 to 3 axes, not {periodic}")
    if local_taps and (local_taps < 0 or local_taps % 2 == 0):
        raise OrthoSolverError(f"local_taps must be odd, or 0 for none, not {local_taps}")
    if fourier_modes < (0 if local_taps else 1):
        raise OrthoSolverError("fourier_modes must be above 0, or 0 beside a local kernel")
    if min(dilations, default=0) < 1:
        raise OrthoSolverError(f"dilations must list spacings of at least 1, not {dilations}")


def _check_choice(name: str, value: str, literal: object) -> None:
    if value not in (choices := get_args(literal)):
        raise OrthoSolverError(f"{name} cannot be {value!r}; {suggest(value, choices)}")


class Decomposition(nn.Module):
    def __init__(
        self, width: int, basis_operators: Iterable[Layers], hidden: int, bounded: Bounded
    ) -> None:
        super().__init__()
        self._bounded = bounded
        self.bases = nn.ModuleList(basis_operators)
        coefficients = [mlp(width, hidden, 1) for _ in self.bases]
        self.coefficients = nn.ModuleList(coefficients)
        if bounded == "coefficient":
            for *_, read_out in coefficients:
                nn.init.ones_(read_out.get_parameter("bias"))  # at 0, a basis gets no gradient

    def forward(self, field: Field) -> Modes:
        modes = Modes(bases=[], coefficients=[], residuals=[field])
        for find_basis, find_coefficient in zip(self.bases, self.coefficients, strict=True):
            residual = modes.residuals[-1]
            coefficient = find_coefficient(residual)
            if self._bounded == "basis":
                basis = unit_rms(find_basis(residual))
            else:
                # Without the operator's skip connection, the bases start out nearly orthogonal.
                basis = cast(Layers, find_basis).change(residual)
                coefficient = squash(coefficient)
            modes.bases.append(basis)
            modes.coefficients.append(coefficient)
            modes.residuals.append(residual.addcmul(-coefficient, basis))
        return modes


class ModeSolver(nn.Module):
    def __init__(self, width: int, operator: Layers, hidden: int, bounded: Bounded) -> None:
        super().__init__()
        self._bounded = bounded
        self.merge = nn.Linear(1 + width, hidden)
        self.operator = operator
        self.read_out = nn.Linear(hidden, 1)
        if bounded == "coefficient":
            nn.init.ones_(self.read_out.bias)

    def forward(self, coefficient: Field, basis: Field) -> Field:
        """(batch, *space, 1) and (batch, *space, width) -> (batch, *space, 1)."""
        return self.bound(self.read_out(self.operator(self.merged(coefficient, basis))))

    def merged(self, coefficient: Field, basis: Field) -> Field:
        """As `merge` of the two side by side, without copying the basis."""
        of_coefficient, of_basis = self.merge.weight.tensor_split([1], dim=1)
        state = functional.linear(basis, of_basis, self.merge.bias)
        return state.addcmul(coefficient, of_coefficient.T)

    def bound(self, coefficient: Field) -> Field:
        return squash(coefficient) if self._bounded == "coefficient" else coefficient


def evolve(
    solvers: Sequence[ModeSolver], coefficients: Sequence[Field], bases: Sequence[Field]
) -> list[Field]:
    """What each solver gives for its own mode. Narrow ones run as one."""
    first, modes = solvers[0], list(zip(solvers, coefficients, bases, strict=True))
    together = WIDEST_BATCHED // first.merge.out_features
    is_dense = isinstance(first.operator[0], FFNOLayer) and first.operator[0].is_dense
    if min(together, len(solvers)) < 2 or not is_dense:
        return [solver(coefficient, basis) for solver, coefficient, basis in modes]
    evolved: list[Field] = []
    for start in range(0, len(solvers), together):
        group = solvers[start : start + together]
        state = torch.cat([s.merged(a, phi) for s, a, phi in modes[start : start + together]], -1)
        for layers in zip(*(solver.operator for solver in group), strict=True):
            state = batched_ffno(cast(Sequence[FFNOLayer], layers), state)
        read = batched_linear([solver.read_out for solver in group], state)
        evolved += first.bound(read).split(1, dim=-1)
    return evolved


def unit_rms(basis: Field) -> Field:
    mean_square = (basis * basis).mean(dim=tuple(range(1, basis.ndim)), keepdim=True)
    return basis * (mean_square + 1e-12).rsqrt()
