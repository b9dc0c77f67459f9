"""F = D o S o E, between a pointwise lift and a pointwise projection."""

import copy
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Self, cast, get_args

import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.config.schema import ModeCount
from orthosolver.layers.ffno import FFNOLayer, FFNOLayers, Stencil
from orthosolver.layers.pointwise import mlp
from orthosolver.layers.sharing import sharing
from orthosolver.layers.sizes import Depth, Dilations, Taps, Wavenumbers, Width
from orthosolver.model.bounds import Bounded
from orthosolver.model.decomposition import Decomposition, Modes
from orthosolver.model.solver import ModeSolver, evolve
from orthosolver.objective.total import OrthoObjective
from orthosolver.support.errors import OrthoSolverError, suggest
from orthosolver.support.shapes import Field
from orthosolver.training.plan import Plan


class OrthoSolver(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    `periodic` has one entry for each space axis. Mode k's basis takes `dilations[k]` for its
    local kernel, and the list repeats if it is shorter than K. A solver's width or depth of
    None is that of the basis operators. `ordered` has `fit` train each prefix of the modes to
    predict too. The defaults are the `quick` profile's.
    """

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
        local_taps: Taps = 3,
        dilations: Dilations = (4, 2, 1, 1),
        stencil: Stencil = "dense",
        bounded: Bounded = "coefficient",
        solver_width: Width | None = 8,
        solver_depth: Depth | None = 1,
        ordered: bool = False,
    ) -> None:
        super().__init__()
        counts = {"in_channels": in_channels, "out_channels": out_channels, "K": K, "width": width}
        _check(counts | {"depth": depth}, periodic, fourier_modes, local_taps, dilations)
        _check_choice("stencil", stencil, Stencil)
        _check_choice("bounded", bounded, Bounded)
        self._dimensions, self.mode_count, self.ordered = len(periodic), K, ordered

        def ffno(channels: int, layers: int, dilation: int) -> FFNOLayers:
            return FFNOLayers(
                *(
                    FFNOLayer(channels, fourier_modes, periodic, local_taps, dilation, stencil)
                    for _ in range(layers)
                )
            )

        self.lift = nn.Linear(in_channels, width)
        hidden = solver_width or width
        operators = [ffno(width, depth, dilations[k % len(dilations)]) for k in range(K)]
        self.decomposition = Decomposition(width, operators, hidden, bounded)
        self.solvers = nn.ModuleList(
            ModeSolver(width, ffno(hidden, solver_depth or depth, 1), hidden, bounded)
            for _ in range(K)
        )
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field, return_modes: bool = False) -> Field | tuple[Field, Modes]:
        """With `return_modes`, also the modes that `OrthoLoss` takes."""
        modes = self.decompose(features)
        output = self.predict(modes)
        return (output, modes) if return_modes else output

    def objective(
        self, settings: schema.Objective, dropped: Collection[str], plan: Plan
    ) -> OrthoObjective:
        return OrthoObjective(self, settings, dropped, plan)

    def decompose(self, features: Field) -> Modes:
        if features.ndim != self._dimensions + 2 or features.shape[-1] != self.lift.in_features:
            raise OrthoSolverError(
                f"the input has shape {tuple(features.shape)}; this model takes (batch, "
                f"{self._dimensions} space axes, {self.lift.in_features} channels)"
            )
        modes: Modes = self.decomposition(self.lift(features))
        return modes

    def predict(self, modes: Modes) -> Field:
        output: Field = self.project(synthesize(self._evolve(modes), modes.bases))
        return output

    def predict_by_count(self, modes: Modes) -> list[Field]:
        """The output from the first 0, 1, ..., K modes."""
        terms = (a * phi for a, phi in zip(self._evolve(modes), modes.bases, strict=True))
        return list(map(self.project, accumulate(terms, initial=torch.zeros_like(modes.bases[0]))))

    def first(self, count: int) -> Self:
        """One that shares these weights, and computes only the first modes."""
        whole = self.decomposition
        fewer = sharing(whole, bases=whole.bases[:count], coefficients=whole.coefficients[:count])
        return sharing(self, decomposition=fewer, solvers=self.solvers[:count], mode_count=count)

    def without(self, mode: int) -> Self:
        """One whose synthesis leaves that mode out, counting from 0."""
        solvers = copy.deepcopy(self.solvers)
        for parameter in cast(ModeSolver, solvers[mode]).read_out.parameters():
            nn.init.zeros_(parameter)
        return sharing(self, solvers=solvers)

    def _evolve(self, modes: Modes) -> list[Field]:
        return evolve(cast(list[ModeSolver], [*self.solvers]), modes.coefficients, modes.bases)


def synthesize(coefficients: Sequence[Field], bases: Sequence[Field]) -> Field:
    """D: the sum of coefficient times basis, with no parameters (Eq. 19 of the paper)."""
    total = coefficients[0] * bases[0]
    for coefficient, basis in zip(coefficients[1:], bases[1:], strict=True):
        total = total.addcmul(coefficient, basis)
    return total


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
