"""Long runs outside DVC, and their records in reports/studies/.

The pipeline's own stages do the work, in data/studies/. Data and finished models are kept there
under a digest of their settings and numerical code, and a killed run resumes.
"""

import contextlib
import json
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.measure import ROOT
from orthosolver.analysis.summary import summarize
from orthosolver.config.by_dataset import AUTO, for_dataset
from orthosolver.config.load import load_params
from orthosolver.config.schema import Objective, Params, Train
from orthosolver.data.prepared import read_split
from orthosolver.data.window import Window
from orthosolver.fitting.resolving import Wishes
from orthosolver.forecast.loading import load
from orthosolver.forecast.networks import defaults_of, shipped_class
from orthosolver.forecast.scoring import cases_of
from orthosolver.forecast.weights import count_weights
from orthosolver.project.code import model_code, source_code
from orthosolver.project.jobs import Job
from orthosolver.project.requests import request_of, wishes_of
from orthosolver.project.training import run_job
from orthosolver.sources.benchmarks import BENCHMARKS
from orthosolver.sources.request import Simulated, request_for
from orthosolver.support import layout
from orthosolver.support.errors import DivergedError
from orthosolver.support.files import read_record, write_json
from orthosolver.support.identity import digest, file_digest
from orthosolver.training.request import Request
from stages import download, preprocess

WORK = ROOT / "data" / "studies"
PRETRAINED = ROOT / "data" / "pretrained"


@dataclass(frozen=True)
class Trained:
    path: Path
    prepared: Path
    record: dict[str, Any]  # commit, hardware, time, settings and learning curve

    def score(self, split: str) -> dict[str, Any]:
        model = load(self.path)
        cases = cases_of(model, read_split(self.prepared, split))
        return summarize(model, cases, f"{self.path}, {split} split")


def full_profile() -> Params:
    return replace(load_params(ROOT / layout.PARAMS), profile="full")


def changed(params: Params, architecture: str, changes: Mapping[str, Any]) -> Params:
    """With other values for keys of the profile's `train`, `objective` or network section."""
    profile = params.active

    def own(kind: type) -> dict[str, Any]:
        return {key: value for key, value in changes.items() if key in kind.__annotations__}

    network = profile.networks[architecture]
    recipe, objective = own(Train), own(Objective)
    others = {key: value for key, value in changes.items() if key not in recipe | objective}
    profile = replace(
        profile,
        train=replace(profile.train, values=profile.train.values | recipe),
        networks=profile.networks
        | {architecture: replace(network, values=network.values | others)},
        objective=replace(profile.objective, **objective),
    )
    return replace(params, profiles={params.profile: profile})


def job_for(params: Params, dataset: str, architecture: str, name: str = "") -> Job:
    return Job("", layout.Run(dataset, "main", name or architecture, params.seeds[0]), architecture)


def wishes_for(params: Params, dataset: str, architecture: str) -> Wishes:
    return wishes_of(params, job_for(params, dataset, architecture), BENCHMARKS[dataset].dimensions)


def frames_needed(params: Params, dataset: str) -> int:
    """As many as the `full` profile reads, since one does not hold every benchmark's state."""
    wishes = wishes_for(replace(params, profile="full"), dataset, "orthosolver")
    return int(wishes.framing["frames_read"])


def recipe_of(params: Params, dataset: str) -> Train:
    return params.active.train.resolve(dataset, BENCHMARKS[dataset].dimensions)


@contextlib.contextmanager
def workspace(params: Params, dataset: str) -> Iterator[Path]:
    """Work in the folder of this dataset and size, and yield its prepared data."""
    folder = _folder(params, dataset)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        if not (layout.source_folder(dataset) / layout.SOURCE_FILE).exists():
            download.main(params, dataset)
        if not layout.prepared_folder(dataset).exists():
            preprocess.main(params, dataset)
        yield layout.prepared_folder(dataset).absolute()


def forget_models(params: Params, dataset: str) -> None:
    for kept in (layout.Run(dataset, "main", "", 0).folder.parent, layout.CHECKPOINTS):
        shutil.rmtree(_folder(params, dataset) / kept, ignore_errors=True)


def data_key(params: Params, dataset: str) -> str:
    return digest([_data_settings(params, dataset), _data_code(params, dataset)], 8)


def fingerprint(params: Params, dataset: str, architecture: str) -> str:
    """SETTINGS.CODE: of all that decides a run, and of the numerical code that it runs."""
    settings = [_data_settings(params, dataset), _run_settings(params, dataset, architecture)]
    code = [_data_code(params, dataset), model_code(params, architecture)]
    return f"{digest(settings, 8)}.{digest(code, 8)}"


def train(params: Params, dataset: str, architecture: str = "orthosolver") -> Trained:
    name = f"{architecture}-{fingerprint(params, dataset, architecture)}"
    job = job_for(params, dataset, architecture, name)
    with workspace(params, dataset) as prepared:
        note = job.run.folder / "study.json"
        if not note.exists():
            write_json(note, _train(params, job))
        record = json.loads(note.read_text(encoding="utf-8"))
        return Trained((job.run.folder / layout.MODEL_FILE).absolute(), prepared, record)


def provenance() -> dict[str, Any]:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    edits = git("status", "--porcelain", "orthosolver", "stages", "benchmarks", "params.yaml")
    commit = git("rev-parse", "--short", "HEAD") + (", edited" if edits else "")
    return {"commit": commit, "torch": torch.__version__}


def record_path(study: str, name: str) -> Path:
    return ROOT / layout.REPORTS / "studies" / study / f"{name}.json"


def keep(study: str, name: str, record: dict[str, Any]) -> None:
    write_json(path := record_path(study, name), record)
    print(f"Wrote {path.relative_to(ROOT)}")


def _train(params: Params, job: Job) -> dict[str, Any]:
    run = job.run
    resumed = any(layout.CHECKPOINTS.glob(f"{run.dataset}-{run.folder.name}-*"))
    record, began, spent = provenance(), time.perf_counter(), time.process_time()
    run_job(params, job)
    if not resumed:
        record["seconds"] = round(time.perf_counter() - began)
        record["cpu_seconds"] = round(time.process_time() - spent)
    training = read_record(run.folder / layout.TRAINING_FILE, layout.RECORD_VERSION)
    if "diverged" in training:
        raise DivergedError(training["diverged"])
    return record | {
        "hardware": training["hardware"],
        "parameters": count_weights(load(run.folder / layout.MODEL_FILE)),
        "params": _described(request_of(params, job)[0]),
        "validation_by_step": training["validation"],
    }


def _described(request: Request) -> dict[str, Any]:
    blueprint = request.blueprint
    network = asdict(blueprint.framing) | blueprint.settings
    described = {"seed": request.seed, "network": network, "train": asdict(request.recipe)}
    if request.objective:
        described |= {"objective": asdict(request.objective), "drop": request.dropped}
    return described | {"data": asdict(blueprint.data)}


def _folder(params: Params, dataset: str) -> Path:
    return WORK / f"{dataset}-{data_key(params, dataset)}"


def _data_settings(params: Params, dataset: str) -> list[Any]:
    """Only this dataset's."""
    data, where = params.data, (dataset, BENCHMARKS[dataset].dimensions)
    return [
        request_for(params, dataset),
        Window.of(data, *where),
        data.split,
        data.test_files.get(dataset),
        [
            for_dataset(each, *where)
            for each in (data.space_stride, *vars(params.active.size).values())
        ],
    ]


def _data_code(params: Params, dataset: str) -> list[str]:
    is_simulated = isinstance(request_for(params, dataset), Simulated)
    return [source_code(dataset if is_simulated else None), file_digest(Path(preprocess.__file__))]


def _run_settings(params: Params, dataset: str, architecture: str) -> list[Any]:
    """Those that are not at their default."""
    wishes, kind = wishes_for(params, dataset, architecture), shipped_class(architecture)
    settings = {k: v for k, v in wishes.settings.items() if (k, v) not in defaults_of(kind).items()}
    losses = [wishes.objective, wishes.dropped] if hasattr(kind, "objective") else []
    recipe = [recipe_of(params, dataset), wishes.recipe.get("symmetries") == AUTO]
    return [architecture, wishes.seed, wishes.framing, settings, *recipe, *losses]
