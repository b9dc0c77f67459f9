"""The time and the memory of each entry. One machine measures a whole table, so the figures compare
however the training was spread out."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from benchmarks import study
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.runs import Record
from benchmarks.leaderboard.timing import in_rounds, timers_of
from benchmarks.measure import peak_mb
from orthosolver.config.parsing import parse
from orthosolver.nn.modules import count_weights
from orthosolver.training.config import make_plan
from orthosolver.training.optimizers import Optimizers
from orthosolver.utils.devices import describe, use_device
from orthosolver.utils.files import write_json
from orthosolver.utils.processes import workers


@dataclass(frozen=True)
class Cost:
    parameters: int
    training_seconds: float  # any closed-form fit, and the steps at the pace of a few dozen
    rollout_ms: float  # for one trajectory, in a batch of the training's size
    peak_mb: float  # of the whole process, or of torch's tensors on a GPU
    preconditioned: float | None = None  # the share of the trained weights, if it has any


@dataclass(frozen=True)
class Costs:
    fingerprints: dict[str, str]
    hardware: str
    data: str
    steps: int
    batch_size: int
    models: dict[str, Cost]

    def steps_in_our_time(self, name: str) -> int:
        ours, own = (self.models[each].training_seconds for each in ("orthosolver", name))
        return max(1, round(self.steps * ours / own))


def costs_of(records: dict[str, tuple[Entry, Record]], folder: Path) -> Costs:
    """Those of one dataset's entries, which are measured again if any of them has changed."""
    entry, _ = records["orthosolver"]
    path = folder / "costs" / f"{entry.dataset}.json"
    fingerprints = {name: record.fingerprint for name, (_, record) in records.items()}
    if path.exists():
        costs = parse(Costs, json.loads(path.read_text(encoding="utf-8")))
        if costs.fingerprints == fingerprints:
            return costs
    records = {name: each for name, each in records.items() if not each[1].too_large}
    with workers(1, tasks_each=1) as pool:
        alone = pool.map(measure_alone, *zip(*records.values(), strict=True))
        models = pool.submit(with_paces, dict(zip(records, alone, strict=True)), records).result()
    params = entry.settings()
    with study.workspace(params, entry.dataset) as prepared:
        run = study.run_config(params, entry.dataset, entry.architecture, prepared)
    training, data = run.training, run.model.data
    counts = ", ".join(f"{n:,} {split}" for split, n in data.trajectories.items())
    about = f"{data.origin}; {' x '.join(f'{n:,}' for n in data.grid)} points; {counts}"
    hardware, steps = (
        describe(use_device(params.device)),
        make_plan(training, run.model).steps,
    )
    costs = Costs(fingerprints, hardware, about, steps, training.batch_size, models)
    write_json(path, asdict(costs))
    return costs


def measure_alone(entry: Entry, record: Record) -> Cost:
    """What needs a process of its own. The times lack the steps and the rollout."""
    timers = timers_of(entry, record)
    model, seconds = timers.model, timers.fit()
    timers.training()
    timers.rollout()
    peak = torch.cuda.max_memory_allocated() / 1e6 if model.device.type == "cuda" else peak_mb()
    cost = Cost(
        0 if entry.model == "persistence" else count_weights(model), seconds, 0, math.ceil(peak)
    )
    if not entry.has_steps:
        return cost
    optimizers = Optimizers(model, timers.settings, 1)
    return replace(cost, preconditioned=round(optimizers.preconditioned_share, 4))


def with_paces(costs: dict[str, Cost], records: dict[str, tuple[Entry, Record]]) -> dict[str, Cost]:
    timers = {name: timers_of(*each) for name, each in records.items()}
    training = in_rounds({name: each.training for name, each in timers.items()})
    rollout = in_rounds({name: each.rollout for name, each in timers.items()})
    return {
        name: replace(
            cost,
            training_seconds=round(cost.training_seconds + training[name], 2),
            rollout_ms=round(1e3 * rollout[name], 4),
        )
        for name, cost in costs.items()
    }
