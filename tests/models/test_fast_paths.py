"""Each fast path beside the plain one."""

import pytest
import torch

import orthosolver
from orthosolver.models import orthosolver as solver
from orthosolver.models.orthosolver import OrthoSolver
from tests.helpers import waves
from tests.rounding import assert_same


@pytest.mark.parametrize("grid", [(12,), (6, 5), (3, 4, 5)])
@pytest.mark.parametrize(("K", "fourier_modes"), [(3, 2), (8, 0)])
def test_solvers_batched_give_what_they_give_in_turn(monkeypatch, grid, K, fourier_modes):
    periodic = (True, False, True)[: len(grid)]
    sizes = {"K": K, "width": 6, "fourier_modes": fourier_modes, "solver_depth": 2}
    network, features = OrthoSolver(2, 3, periodic, **sizes).double(), torch.randn(2, *grid, 2)

    def output_and_gradients():
        output = network(features.double())
        return output, torch.autograd.grad(output.square().sum(), list(network.parameters()))

    with monkeypatch.context() as patch:
        patch.delattr(solver.ModeSolver, "forward")
        batched = output_and_gradients()
    monkeypatch.setattr(solver, "WIDEST_BATCHED", 0)
    torch.testing.assert_close(batched, output_and_gradients())


def test_leaving_a_mode_out_takes_away_its_term_and_nothing_else():
    network, features = OrthoSolver(2, 2, (True,), K=3, width=6), torch.randn(2, 12, 2)
    whole = network(features)
    assert_same(network.without(2)(features), network.first(2)(features))
    assert torch.equal(network(features), whole)


@pytest.mark.parametrize(("objective", "values"), [({}, 3), ({"every": 1}, 9)])
def test_the_modes_losses_are_taken_on_every_fourth_step_unless_told(objective, values):
    model = orthosolver.fit(waves(), steps=9, width=4, floor="none", objective=objective)
    assert len(model.curves["orthogonality"]) == 9
    assert len(set(model.curves["orthogonality"].values())) == values
