"""From the results of one dataset to places, intervals and ties."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.leaderboard.protocol import CLOSED_FORMS
from benchmarks.leaderboard.runs import Result
from orthosolver.evaluation.intervals import Errors, as_errors, interval_95, ratio_interval_95

IMPROVING = 0.9  # of the trial's validation error, after a quarter of the training


@dataclass(frozen=True)
class Standing:
    place: int  # shared with those that it ties
    error: float  # infinite if a rollout has no finite one
    interval: tuple[float, float] | None
    by_seed: tuple[float, ...]
    beside_ours: tuple[float, float, float] | None  # the ratio of errors, and its interval
    improving: bool
    runaways: int = 0  # at all seeds together


def rank(results: Mapping[str, Result]) -> dict[str, Standing]:
    """Best first, without those that diverged at every seed.

    A model ties with the best of the group above it when the interval of their ratio holds 1. Those
    with blow-ups come after all that have none.
    """
    seeds = {name: [*filter(None, result.seeds.values())] for name, result in results.items()}
    runs = {name: outcomes for name, outcomes in seeds.items() if outcomes}
    errors: dict[str, Errors] = {n: as_errors([r.test for r in own]) for n, own in runs.items()}
    means = {name: float(each.mean()) for name, each in errors.items()}
    lost = {n: sum(max(r.runaways, r.test.count(None)) for r in own) for n, own in runs.items()}
    finite = {name for name, mean in means.items() if np.isfinite(mean)}
    standings, leader, place = dict[str, Standing](), None, 0
    for name in sorted(errors, key=lambda name: (lost[name] > 0, means[name])):
        own, beside_ours = errors[name], None
        if leader is None or bool(lost[leader]) != bool(lost[name]):
            is_behind = True
        elif name in finite:
            is_behind = ratio_interval_95(own, errors[leader])[0] > 1
        else:
            is_behind = leader in finite
        if is_behind:
            leader, place = name, len(standings) + 1
        if name != "orthosolver" and {name, "orthosolver"} <= finite:
            ours = errors["orthosolver"]
            beside_ours = (means[name] / means["orthosolver"], *ratio_interval_95(own, ours))
        standings[name] = Standing(
            place,
            means[name],
            interval_95(own.mean(axis=0).tolist()) if name in finite else None,
            tuple(own.mean(axis=1)),
            beside_ours,
            name not in CLOSED_FORMS and _is_improving(results[name]),
            lost[name],
        )
    return standings


def _is_improving(result: Result) -> bool:
    trial, run = result.trials.get(result.chosen or ""), result.first
    return bool(trial and run and run.validation < IMPROVING * trial.validation)
