"""Long runs outside DVC, and their records in reports/studies/.

The pipeline's own stages do the work, in data/studies/. Data and finished models are kept there
under a digest of their settings, and a killed run resumes. After a change to the code, delete it.
"""

import contextlib
import hashlib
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
from orthosolver.config.load import load_params
from orthosolver.config.schema import Network, Params, Train
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import cases_of
from orthosolver.forecast.storage import load
from orthosolver.prepared import read_split
from orthosolver.sources.benchmarks import BENCHMARKS
from orthosolver.sources.request import request_for
from orthosolver.support import layout
from orthosolver.support.files import read_record, write_json
from orthosolver.train_orthosolver import train_orthosolver
from orthosolver.training.objective import Objective
from orthosolver.training.run import train_network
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
    sections = [own(Train), own(Network), own(type(profile.objective))]
    if unknown := set(changes).difference(*sections):
        raise KeyError(unknown)
    profile = replace(
        profile,
        train=replace(profile.train, values=profile.train.values | sections[0]),
        networks={architecture: replace(network, values=network.values | sections[1])},
        objective=replace(profile.objective, **sections[2]),
    )
    return replace(params, profiles={params.profile: profile})


def settings_of(params: Params, dataset: str, architecture: str) -> tuple[Network, Train]:
    where = (dataset, BENCHMARKS[dataset].dimensions)
    return params.active.networks[architecture].resolve(*where), params.active.train.resolve(*where)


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


def fingerprint(params: Params, dataset: str, architecture: str) -> str:
    """Of every setting that decides a run."""
    return digest([_data_settings(params, dataset), _run_settings(params, dataset, architecture)])


def train(params: Params, dataset: str, architecture: str = "orthosolver") -> Trained:
    settings = _run_settings(params, dataset, architecture)
    run = layout.Run(dataset, "main", f"{architecture}-{digest(settings)}", params.seeds[0])
    with workspace(params, dataset) as prepared:
        note = run.folder / "study.json"
        if not note.exists():
            resumed = any(layout.CHECKPOINTS.glob(f"{dataset}-{run.folder.name}-*"))
            record, began, spent = provenance(), time.perf_counter(), time.process_time()
            _train(params, run, architecture)
            if not resumed:
                record["seconds"] = round(time.perf_counter() - began)
                record["cpu_seconds"] = round(time.process_time() - spent)
            training = read_record(run.folder / layout.TRAINING_FILE, layout.RECORD_VERSION)
            model = load(run.folder / layout.MODEL_FILE)
            record |= {"hardware": training["hardware"], "parameters": count_parameters(model)}
            record["params"] = settings | {"data": asdict(model.blueprint.data)}
            write_json(note, record | {"validation_by_step": training["validation"]})
        record = json.loads(note.read_text(encoding="utf-8"))
        return Trained((run.folder / layout.MODEL_FILE).absolute(), prepared, record)


def count_parameters(model: Forecaster) -> int:
    return sum(p.numel() * (2 if p.is_complex() else 1) for p in model.parameters())


def provenance() -> dict[str, Any]:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    edits = git("status", "--porcelain", "orthosolver", "stages", "benchmarks", "params.yaml")
    commit = git("rev-parse", "--short", "HEAD") + (", edited" if edits else "")
    return {"commit": commit, "torch": torch.__version__}


def keep(study: str, name: str, record: dict[str, Any]) -> None:
    path = ROOT / layout.REPORTS / "studies" / study / f"{name}.json"
    write_json(path, record)
    print(f"Wrote {path.relative_to(ROOT)}")


def _folder(params: Params, dataset: str) -> Path:
    return WORK / f"{dataset}-{digest(_data_settings(params, dataset))}"


def _data_settings(params: Params, dataset: str) -> list[Any]:
    return [asdict(request_for(params, dataset)), asdict(params.data), params.active.size.points]


def _run_settings(params: Params, dataset: str, architecture: str) -> dict[str, Any]:
    network, recipe = settings_of(params, dataset, architecture)
    settings = {"seed": params.seeds[0], "network": asdict(network), "train": asdict(recipe)}
    if architecture == "orthosolver":
        losses = {"objective": asdict(params.active.objective), "drop": params.loss.drop}
        settings |= {"K": params.model.K, **losses}
    return settings


def _train(params: Params, run: layout.Run, architecture: str) -> None:
    if architecture == "orthosolver":
        train_orthosolver(params, run, params.model.K, params.loss.drop)
    else:
        train_network(params, run, architecture, None, lambda network, _: Objective(network))


def digest(settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
