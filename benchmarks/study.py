"""Trainings outside DVC.

The pipeline's own stages do the work, in data/studies/. Data and finished models are kept there
under a digest of their settings and code, and a killed run resumes.
"""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.measure import ROOT
from orthosolver.api.forecaster import load_forecaster
from orthosolver.config.params import load_params, profiles_of, size_in
from orthosolver.config.schema import TRAINING, Form, Objective, Params, for_dataset
from orthosolver.data.prepared import read_split
from orthosolver.data.windows import Window
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.datasets.sources import request_for
from orthosolver.evaluation.summary import summarize
from orthosolver.nn.modules import count_weights
from orthosolver.pipeline.jobs import Job, settings_for
from orthosolver.pipeline.training import run_job
from orthosolver.surrogate.scoring import cases_of
from orthosolver.surrogate.storage import read_model
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.resolving import RunSettings, resolve
from orthosolver.training.checkpoint import TRAINING_CODE
from orthosolver.training.config import RunConfig
from orthosolver.utils import paths
from orthosolver.utils.digests import code_digest, digest
from orthosolver.utils.errors import DivergedError
from orthosolver.utils.files import read_record, write_json
from stages import download, preprocess

WORK = ROOT / "data" / "studies"
PRETRAINED = ROOT / "data" / "pretrained"


@dataclass(frozen=True)
class Trained:
    path: Path
    prepared: Path
    record: dict[str, Any]  # hardware, time, settings and learning curve

    def score(self, split: str) -> dict[str, Any]:
        model = read_model(self.path)
        cases = cases_of(model, read_split(self.prepared, split))
        return summarize(model, cases, f"{self.path}, {split} split")


def full_profile() -> Params:
    return replace(load_params(ROOT / paths.PARAMS), profile="full")


def in_form(params: Params, form: Form, **model: int) -> Params:
    return replace(params, model=replace(params.model, form=form, **model))


def changed(params: Params, architecture: str, changes: Mapping[str, Any]) -> Params:
    """With other values for keys of `train`, `objective` or the network's section."""
    training = {key: value for key, value in changes.items() if key in TRAINING}
    objective = {key: value for key, value in changes.items() if key in Objective.__annotations__}
    others = {key: value for key, value in changes.items() if key not in training | objective}
    network = params.networks.get(architecture, {}) | others
    return replace(
        params,
        train=params.train | training,
        networks=params.networks | {architecture: network},
        objective=params.objective | objective,
    )


def stated_for(params: Params, dataset: str, architecture: str = "orthosolver") -> RunSettings:
    job = Job(dataset, architecture, params.seeds[0])
    return settings_for(params, job, BENCHMARKS[dataset].dimensions)


def run_config(params: Params, dataset: str, architecture: str, prepared: Path) -> RunConfig:
    """With a first guess for all that is `auto`."""
    return resolve(stated_for(params, dataset, architecture), Diagnostics(prepared))


def frames_needed(params: Params, dataset: str) -> int:
    """As many as the `full` profile reads, since one does not hold every benchmark's state."""
    return int(stated_for(replace(params, profile="full"), dataset).encoding["frames_read"])


@contextlib.contextmanager
def workspace(params: Params, dataset: str) -> Iterator[Path]:
    """Work in the folder of this dataset and size, and yield its prepared data."""
    folder = _folder(params, dataset)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        if not (paths.source_folder(dataset) / paths.SOURCE_FILE).exists():
            download.main(params, dataset)
        if not paths.prepared_folder(dataset).exists():
            preprocess.main(params, dataset)
        yield paths.prepared_folder(dataset).absolute()


def data_key(params: Params, dataset: str) -> str:
    return digest([_data_settings(params, dataset), code_digest("data", "datasets")], 8)


def fingerprint(params: Params, dataset: str, architecture: str) -> str:
    """SETTINGS.CODE: of all that decides a run, and of the code that it runs."""
    settings = [_data_settings(params, dataset), stated_for(params, dataset, architecture)]
    code = code_digest("datasets", *TRAINING_CODE)
    return f"{digest(settings, 8)}.{digest(code, 8)}"


def train(params: Params, dataset: str, architecture: str = "orthosolver") -> Trained:
    name = f"{architecture}-{fingerprint(params, dataset, architecture)}"
    job = Job(dataset, architecture, params.seeds[0])
    run = replace(job.run, name=name)
    with workspace(params, dataset) as prepared:
        note = run.folder / "study.json"
        if not note.exists():
            write_json(note, _train(params, job, run, prepared))
        record = json.loads(note.read_text(encoding="utf-8"))
        return Trained((run.folder / paths.MODEL_FILE).absolute(), prepared, record)


def _train(params: Params, job: Job, run: paths.Run, prepared: Path) -> dict[str, Any]:
    resumed = any(paths.CHECKPOINTS.glob(f"{run.dataset}-{run.folder.name}-*"))
    record, began, spent = dict[str, Any](), time.perf_counter(), time.process_time()
    run_job(params, job, run)
    if not resumed:
        record["seconds"] = round(time.perf_counter() - began)
        record["cpu_seconds"] = round(time.process_time() - spent)
    training = read_record(run.folder / paths.TRAINING_FILE, paths.RECORD_VERSION)
    if "diverged" in training:
        raise DivergedError(training["diverged"])
    return record | {
        "hardware": training["hardware"],
        "parameters": count_weights(load_forecaster(run.folder / paths.MODEL_FILE)),
        "params": _described(run_config(params, job.dataset, job.model, prepared)),
        "validation_by_step": training["validation"],
    }


def _described(run: RunConfig) -> dict[str, Any]:
    config = run.model
    network = asdict(config.encoding) | config.settings
    described = {"seed": run.seed, "network": network, "train": asdict(run.training)}
    if run.objective:
        described |= {"objective": asdict(run.objective), "drop": run.dropped}
    return described | {"data": asdict(config.data)}


def _folder(params: Params, dataset: str) -> Path:
    return WORK / f"{dataset}-{data_key(params, dataset)}"


def _data_settings(params: Params, dataset: str) -> list[Any]:
    """Only this dataset's."""
    data, where = params.data, (dataset, BENCHMARKS[dataset].dimensions)
    size = size_in(profiles_of(params), dataset)
    return [
        request_for(params, dataset),
        Window.of(data, *where),
        data.split,
        data.test_files.get(dataset),
        [for_dataset(each, *where) for each in (data.space_stride, *vars(size).values())],
    ]
