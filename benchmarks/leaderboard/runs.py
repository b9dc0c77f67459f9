"""Tune, train and test one entry. A run that diverges is recorded as None."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from statistics import fmean
from time import process_time
from timeit import repeat
from typing import Any

import torch

from benchmarks import records, study
from benchmarks.leaderboard.clock import train_by_the_clock
from benchmarks.leaderboard.protocol import CLOSED_FORMS, LEADERS, SEEDS, TRIAL_SHARE, Entry
from benchmarks.leaderboard.tuning import best_of, full_runs, rate_trials, size_trials
from benchmarks.records import Record
from orthosolver.config.parsing import parse
from orthosolver.data.prepared import read_split
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.evaluation.scores import persistence, score_model, score_rollouts
from orthosolver.nn.modules import count_weights
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import cases_of, rollout_error, stored_cases
from orthosolver.surrogate.storage import read_model
from orthosolver.training.samples import scaled_only
from orthosolver.utils.errors import DivergedError, TooLargeError, one_line

TIMED_RUNS = 4  # in the batch whose rollout is timed


@dataclass(frozen=True)
class Outcome:
    validation: float
    test: tuple[float | None, ...] = ()  # by trajectory, and None for one with no finite error
    runaways: int = 0
    steps: int = 0
    seconds: float = 0  # of processor time
    weights: int = 0
    rollout_ms: float = 0  # for one trajectory, on one core


@dataclass(frozen=True)
class Result:
    tuned: str | None  # the setting that the trials chose
    trials: dict[str, Outcome | None]  # by its value
    seeds: dict[str, Outcome | None]
    too_large: str | None = None  # why it cannot fit in memory
    # The validation error of each full run at the first seed, where it took more than one.
    attempts: dict[str, float | None] = field(default_factory=dict)

    @property
    def chosen(self) -> str | None:
        return best_of(self.attempts) or best_of(errors_of(self.trials))

    @property
    def changes(self) -> dict[str, Any]:
        return {self.tuned: json.loads(self.chosen)} if self.tuned and self.chosen else {}

    @property
    def first(self) -> Outcome | None:
        return self.seeds[str(SEEDS[0])]


def errors_of(runs: dict[str, Outcome | None]) -> dict[str, float | None]:
    return {value: run.validation if run else None for value, run in runs.items()}


def read_table(board: str, table: list[Entry]) -> dict[str, Result]:
    """Of the entries that have run, by model, with any later seeds."""
    results = {}
    for entry in table:
        if record := records.read(board, str(entry)):
            later = records.read(board, later_part(entry))
            record["seeds"] |= later["seeds"] if later.get("code") == record["code"] else {}
            results[entry.model] = parse(Result, {f.name: record[f.name] for f in fields(Result)})
    return results


def later_part(entry: Entry) -> str:
    return f"{entry}-seeds"


def first_seed(entry: Entry) -> Record:
    if entry.model == "persistence":
        return asdict(Result(None, {}, {str(SEEDS[0]): _persistence(entry)}))
    try:
        return asdict(_tuned(entry))
    except (TooLargeError, torch.OutOfMemoryError) as error:
        return asdict(Result(None, {}, {str(SEEDS[0]): None}, one_line(error)))


def later_seeds(entry: Entry, changes: dict[str, Any]) -> Record:
    outcomes = {seed: _run(entry, seed, False, changes) for seed in SEEDS[1:]}
    return {"seeds": {seed: each and asdict(each) for seed, each in outcomes.items()}}


def leaders(results: dict[str, Result]) -> list[str]:
    errors = {n: r.first.validation for n, r in results.items() if r.tuned == "lr" and r.first}
    return sorted(errors, key=errors.__getitem__)[:LEADERS]


def _tuned(entry: Entry) -> Result:
    trials: dict[str, Outcome | None] = {}
    finals: dict[str, Outcome | None] = {}
    key, sizes = CLOSED_FORMS.get(entry.model, ("lr", {}))

    def error(value: float, trial: bool) -> float | None:
        outcome = _run(entry, SEEDS[0], trial, {key: value})
        (trials if trial else finals)[str(value)] = outcome
        return outcome.validation if outcome else None

    if entry.has_steps:
        by_step = rate_trials(lambda step: error(entry.rate(step), trial=True))
        full_runs(by_step, lambda step: error(entry.rate(step), trial=False))
    else:
        by_size = size_trials(
            sizes[BENCHMARKS[entry.dataset].dimensions], lambda size: error(size, trial=True)
        )
        if size := best_of(by_size):
            error(size, trial=False)
    attempts = errors_of(finals)
    seeds = {str(SEEDS[0]): finals.get(best_of(attempts) or "")}
    return Result(key, trials, seeds, None, attempts if len(finals) > 1 else {})


def _run(entry: Entry, seed: int, trial: bool, changes: dict[str, Any]) -> Outcome | None:
    """A trial never sees the test split."""
    settings = entry.settings(seed, trial, **changes)
    model: Surrogate
    with study.workspace(settings, entry.dataset) as prepared:
        run = study.run_config(settings, entry.dataset, entry.architecture, prepared)
    if entry.seconds:
        timed = train_by_the_clock(run, prepared, entry.seconds, TRIAL_SHARE if trial else 1)
        model, steps, seconds = timed.model, timed.steps, timed.seconds
    else:
        try:
            trained = study.train(settings, entry.dataset, entry.architecture)
        except DivergedError:
            return None
        model, seconds = read_model(trained.path), trained.record.get("cpu_seconds", 0)
        steps = max(map(int, trained.record["validation_by_step"]))
    if not math.isfinite(error := rollout_error(model, read_split(prepared, "validation"))):
        return None
    outcome = Outcome(error, steps=steps, seconds=round(seconds, 2), weights=count_weights(model))
    return outcome if trial else _tested(outcome, model, prepared, str(entry))


@torch.no_grad()
def _tested(outcome: Outcome, model: Surrogate, prepared: Path, label: str) -> Outcome:
    test = read_split(prepared, "test")
    scores = score_model(model, cases_of(model, test), label)
    history, truth, _ = stored_cases(model, test, slice(TIMED_RUNS))
    times = repeat(
        lambda: model.rollout(history, truth.shape[1]), timer=process_time, repeat=3, number=1
    )
    return replace(
        outcome,
        test=_rounded(scores["by_trajectory"]),
        runaways=len(scores["runaways"]),
        rollout_ms=round(1e3 * min(times) / len(history), 3),
    )


def _persistence(entry: Entry) -> Outcome:
    with study.workspace(entry.settings(), entry.dataset) as prepared:
        shape = scaled_only(prepared, 1, ())
        validation, test = (
            score_rollouts(persistence, cases_of(shape, read_split(prepared, split)))
            for split in ("validation", "test")
        )
    return Outcome(fmean(validation["by_trajectory"]), _rounded(test["by_trajectory"]))


def _rounded(errors: list[float | None]) -> tuple[float | None, ...]:
    return tuple(error and float(f"{error:.5g}") for error in errors)
