"""Tune, train and test one entry, and keep its record. A run that diverges is recorded as None."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks import study
from benchmarks.leaderboard.protocol import CLOSED_FORMS, LEADERS, SEEDS, Entry
from benchmarks.leaderboard.tuning import best_of, full_runs, rate_trials, size_trials
from orthosolver.config.parsing import parse
from orthosolver.config.schema import Params
from orthosolver.data.prepared import read_split
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.evaluation.scores import persistence, require_some, score_model, score_rollouts
from orthosolver.surrogate.scoring import cases_of
from orthosolver.surrogate.storage import read_model
from orthosolver.training.samples import scaled_only
from orthosolver.utils.errors import DivergedError, TooLargeError, one_line
from orthosolver.utils.files import write_json


@dataclass(frozen=True)
class Outcome:
    validation: float
    test: tuple[float | None, ...] = ()  # by trajectory, and None for one with no finite error
    cpu_seconds: int | None = None
    commit: str | None = None
    runaways: int = 0


@dataclass(frozen=True)
class EqualTime:
    """The first seed again, for the steps that fit in OrthoSolver's training time."""

    steps: int
    outcome: Outcome | None


@dataclass(frozen=True)
class Record:
    fingerprint: str
    tuned: str | None  # the setting that the trials chose
    trials: dict[str, Outcome | None]  # by its value
    seeds: dict[str, Outcome | None]
    too_large: str | None = None  # why it cannot fit in memory
    # The validation error of each full run at the first seed, where it took more than one.
    attempts: dict[str, float | None] = field(default_factory=dict)
    equal_time: EqualTime | None = None

    @property
    def chosen(self) -> str | None:
        return best_of(self.attempts) or best_of(errors_of(self.trials))

    @property
    def has_rate(self) -> bool:
        """Whether it trains in steps, and some learning rate did not diverge."""
        return self.tuned == "lr" and self.chosen is not None

    @property
    def changes(self) -> dict[str, Any]:
        return {self.tuned: json.loads(self.chosen)} if self.tuned and self.chosen else {}

    @property
    def first(self) -> Outcome | None:
        return self.seeds[str(SEEDS[0])]


def errors_of(runs: dict[str, Outcome | None]) -> dict[str, float | None]:
    return {value: run.validation if run else None for value, run in runs.items()}


def read(entry: Entry, folder: Path) -> Record | None:
    """None if it is yet to run with today's settings."""
    if not entry.path(folder).exists():
        return None
    record = parse(Record, json.loads(entry.path(folder).read_text(encoding="utf-8")))
    return record if record.fingerprint == entry.fingerprint() else None


def tune_and_train(entry: Entry, folder: Path) -> None:
    if read(entry, folder):
        return
    if entry.model == "persistence":
        record = Record(entry.fingerprint(), None, {}, {str(SEEDS[0]): _persistence(entry)})
    else:
        try:
            record = _tuned(entry)
        except (TooLargeError, torch.OutOfMemoryError) as error:
            print(f"warning: {entry}: {one_line(error)}")
            record = Record(entry.fingerprint(), None, {}, {str(SEEDS[0]): None}, one_line(error))
    write_json(entry.path(folder), asdict(record))


def add_seeds(entry: Entry, folder: Path) -> None:
    record = read(entry, folder)
    assert record is not None
    for seed in (seed for seed in SEEDS if str(seed) not in record.seeds):
        record.seeds[str(seed)] = _run(entry, entry.settings(seed, **record.changes), test=True)
        write_json(entry.path(folder), asdict(record))


def add_equal_time(entry: Entry, steps: int, folder: Path) -> None:
    record = read(entry, folder)
    assert record is not None
    if record.equal_time is None or record.equal_time.steps != steps:
        settings = entry.settings(steps=steps, epochs=None, **record.changes)
        equal_time = EqualTime(steps, _run(entry, settings, test=True))
        write_json(entry.path(folder), asdict(replace(record, equal_time=equal_time)))


def leaders(entries: list[Entry], folder: Path) -> list[Entry]:
    def validation(entry: Entry) -> float:
        record = read(entry, folder)
        return record.first.validation if record and record.tuned and record.first else math.inf

    return [e for e in sorted(entries, key=validation)[:LEADERS] if validation(e) < math.inf]


def _tuned(entry: Entry) -> Record:
    trials: dict[str, Outcome | None] = {}
    finals: dict[str, Outcome | None] = {}
    key, sizes = CLOSED_FORMS.get(entry.model, ("lr", {}))

    def error(value: float, trial: bool) -> float | None:
        outcome = _run(entry, entry.settings(SEEDS[0], trial, **{key: value}), test=not trial)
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
    return Record(
        entry.fingerprint(), key, trials, seeds, None, attempts if len(finals) > 1 else {}
    )


def _run(entry: Entry, settings: Params, test: bool = False) -> Outcome | None:
    try:
        trained, errors = study.train(settings, entry.dataset, entry.architecture), []
        runaways = 0
        if test:
            model = read_model(trained.path)
            cases = cases_of(model, read_split(trained.prepared, "test"))
            require_some(scores := score_model(model, cases, str(entry)), str(entry))
            errors, runaways = scores["by_trajectory"], len(scores["runaways"])
    except DivergedError as error:
        print(f"warning: {error}")
        return None
    record = trained.record
    validation = min(record["validation_by_step"].values())
    return Outcome(
        validation, _rounded(errors), record.get("cpu_seconds"), record["commit"], runaways
    )


def _persistence(entry: Entry) -> Outcome:
    settings = entry.settings()
    with study.workspace(settings, entry.dataset) as prepared:
        shape = scaled_only(prepared, 1, ())
        validation, test = (
            score_rollouts(persistence, cases_of(shape, read_split(prepared, split)))
            for split in ("validation", "test")
        )
    return Outcome(fmean(validation["by_trajectory"]), _rounded(test["by_trajectory"]))


def _rounded(errors: list[float | None]) -> tuple[float | None, ...]:
    return tuple(error and float(f"{error:.5g}") for error in errors)
