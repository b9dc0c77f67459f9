"""From the records of one dataset to places, intervals and ties."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.leaderboard.protocol import CLOSED_FORMS
from benchmarks.leaderboard.runs import Record
from orthosolver.analysis.intervals import Errors, interval_95, ratio_interval_95

IMPROVING = 0.9  # of the trial's validation error, at a quarter of the steps


@dataclass(frozen=True)
class Standing:
    place: int  # shared with those that it ties
    error: float
    interval: tuple[float, float] | None
    by_seed: tuple[float, ...]
    beside_ours: tuple[float, float, float] | None  # the ratio of errors, and its interval
    improving: bool


def rank(records: Mapping[str, Record]) -> dict[str, Standing]:
    """Best first, without those that diverged at every seed.

    A model ties with the best of the group above it when the interval of their ratio holds 1.
    """
    tests = {n: [run.test for run in r.seeds.values() if run] for n, r in records.items()}
    errors: dict[str, Errors] = {name: np.array(runs) for name, runs in tests.items() if runs}
    standings, leader, place = dict[str, Standing](), None, 0
    for name in sorted(errors, key=lambda name: errors[name].mean()):
        own, beside_ours = errors[name], None
        if leader is None or ratio_interval_95(own, leader)[0] > 1:
            leader, place = own, len(standings) + 1
        if name != "orthosolver" and (ours := errors.get("orthosolver")) is not None:
            beside_ours = (own.mean() / ours.mean(), *ratio_interval_95(own, ours))
        standings[name] = Standing(
            place,
            own.mean(),
            interval_95(own.mean(axis=0).tolist()),
            tuple(own.mean(axis=1)),
            beside_ours,
            name not in CLOSED_FORMS and _is_improving(records[name]),
        )
    return standings


def _is_improving(record: Record) -> bool:
    trial, run = record.trials.get(record.chosen or ""), record.first
    return bool(trial and run and run.validation < IMPROVING * trial.validation)
