"""A training run of OrthoSolver under its own objective."""

from collections.abc import Collection

from orthosolver.config.schema import Dwa, Params, active_terms
from orthosolver.model.network import OrthoSolver
from orthosolver.objective.total import OrthoObjective
from orthosolver.support.layout import Run
from orthosolver.training.plan import Plan
from orthosolver.training.run import train_network

FEWEST_DWA_PERIODS = 21  # the first period gives no ratio, so this is 20 updates


def train_orthosolver(params: Params, run: Run, K: int, dropped: Collection[str]) -> None:
    settings, terms = params.active.objective, active_terms(K, dropped)

    def make_objective(network: OrthoSolver, plan: Plan) -> OrthoObjective:
        # In a period that never ends, the weights stay as they start: equal.
        period = plan.steps + 1 if "dwa" in dropped else dwa_period(settings.dwa, plan)
        return OrthoObjective(network, terms, settings, period)

    train_network(params, run, "orthosolver", K, make_objective)


def dwa_period(settings: Dwa, plan: Plan) -> int:
    """The period in steps, shortened in a run so short that DWA would hardly act."""
    wanted = plan.steps_per_epoch if settings.period == "epoch" else settings.period
    return max(1, min(wanted, plan.steps // FEWEST_DWA_PERIODS))
