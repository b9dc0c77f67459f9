"""The time and the memory of each entry. One machine measures a whole table, an entry at a time,
each in a new process, so the figures compare however the training was spread out."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

import torch

from benchmarks import study
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.runs import Record
from benchmarks.measure import peak_mb, seconds_each
from orthosolver.analysis.scores import persistence
from orthosolver.config.architectures import COMPACT
from orthosolver.config.parse import parse
from orthosolver.data.prepared import read_split
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import stored_cases
from orthosolver.forecast.weights import count_weights
from orthosolver.project.requests import request_of
from orthosolver.support.allocator import keep_freed_memory
from orthosolver.support.device import describe, use_device
from orthosolver.support.files import write_json
from orthosolver.support.pools import workers
from orthosolver.training import run
from orthosolver.training.batches import Batches
from orthosolver.training.closed_form import fit_closed_form
from orthosolver.training.optimizers import Optimizers
from orthosolver.training.plan import make_plan
from orthosolver.training.scales import fit_scales
from orthosolver.training.soap import REFRESH_PERIOD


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
        measured = pool.map(measure, *zip(*records.values(), strict=True))
        models = dict(zip(records, measured, strict=True))
    params = entry.settings()
    with study.workspace(params, entry.dataset):
        request, _ = request_of(params, study.job_for(params, entry.dataset, entry.architecture))
    recipe, data = request.recipe, request.blueprint.data
    counts = ", ".join(f"{n:,} {split}" for split, n in data.trajectories.items())
    about = f"{data.origin}; {' x '.join(f'{n:,}' for n in data.grid)} points; {counts}"
    hardware, steps = (
        describe(use_device(params.device)),
        make_plan(recipe, request.blueprint).steps,
    )
    costs = Costs(fingerprints, hardware, about, steps, recipe.batch_size, models)
    write_json(path, asdict(costs))
    return costs


def measure(entry: Entry, record: Record) -> Cost:
    params = entry.settings(**record.changes)
    device = use_device(params.device)
    keep_freed_memory()  # as a training does
    with study.workspace(params, entry.dataset) as prepared:
        request, _ = request_of(params, study.job_for(params, entry.dataset, entry.architecture))
    recipe, train = request.recipe, read_split(prepared, "train")
    torch.manual_seed(0)
    model = Forecaster(request.blueprint).to(device)
    history, truth, inputs = stored_cases(model, train, slice(recipe.batch_size))
    rollout = persistence if entry.model == "persistence" else model.rollout
    parameters, seconds, share = 0, 0.0, None

    def finished(job: Callable[[], object]) -> Callable[[], None]:
        def to_its_end() -> None:
            job()
            if device.type == "cuda":
                torch.cuda.synchronize()

        return to_its_end

    if entry.model == COMPACT:  # its parts train in turn, so only a whole run gives its time
        began = time.perf_counter()
        model.load_state_dict(run.train(request, prepared, str(entry)).model.state_dict())
        parameters, seconds = count_weights(model), time.perf_counter() - began
        share = Optimizers(model.network, recipe, 1).preconditioned_share
    elif entry.model != "persistence":
        fit_scales(model, train)
        parameters, began = count_weights(model), time.perf_counter()
        finished(lambda: fit_closed_form(model, prepared, recipe, 0))()
        seconds = time.perf_counter() - began
    if entry.has_steps and entry.model != COMPACT:
        plan, batches, steps = (
            make_plan(recipe, request.blueprint),
            Batches(train, model, recipe, 0),
            count(1),
        )
        trainer = run.trainer_for(request, model, plan)
        share = trainer.optimizers.preconditioned_share

        def period() -> None:  # SOAP refreshes its basis once in each
            for _ in range(REFRESH_PERIOD):
                step = min(next(steps), plan.steps)
                trainer.step(step, *batches.draw(step))

        seconds += seconds_each(finished(period)) / REFRESH_PERIOD * plan.steps
    model.eval()
    with torch.no_grad():
        batch = seconds_each(finished(lambda: rollout(history, truth.shape[1], inputs)))
    peak = torch.cuda.max_memory_allocated() / 1e6 if device.type == "cuda" else peak_mb()
    rollout_ms = 1e3 * batch / len(history)
    share = share and round(share, 4)
    return Cost(parameters, round(seconds, 2), round(rollout_ms, 4), math.ceil(peak), share)
