"""Score a dataset's trained models, and store all that the report needs."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from orthosolver.analysis.scores import persistence, score_model, score_rollouts
from orthosolver.config.schema import Params
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.networks import own_class
from orthosolver.forecast.scoring import Cases, cases_of, stored_cases
from orthosolver.forecast.storage import load
from orthosolver.prepared import read_split
from orthosolver.support import layout
from orthosolver.support.device import use_device
from orthosolver.support.errors import DivergedError
from orthosolver.support.files import atomic_folder, read_record, write_record
from orthosolver.support.layout import Run


def evaluate(params: Params, dataset: str) -> None:
    """OrthoSolver, the baselines and persistence, and their rollouts of one trajectory."""
    names = ("orthosolver", *params.baselines)
    runs = _score_runs(params, dataset, "main", names)
    diverged = {name: runs.pop(name) for name in names if any("diverged" in s for s in runs[name])}
    models = {name: _load(params, Run(dataset, "main", name, params.seeds[0])) for name in runs}
    ours, test = models["orthosolver"], read_split(layout.prepared_folder(dataset), "test")
    floor = score_rollouts(persistence, cases_of(ours, test), f"persistence on {dataset}")
    runs["persistence"] = [{**floor, "parameters": 0}]

    errors = runs["orthosolver"][0]["by_trajectory"]
    median = int(np.argsort(errors)[len(errors) // 2])
    with atomic_folder(layout.results_folder(dataset, "main")) as draft:
        record = {"data": asdict(ours.blueprint.data), "example": median, "runs": runs}
        record["diverged"] = {
            name: [seed["diverged"] for seed in seeds if "diverged" in seed]
            for name, seeds in diverged.items()
        }
        write_record(draft / layout.SCORES_FILE, layout.RECORD_VERSION, record)
        _save_example(
            draft / layout.EXAMPLE_FILE, models, stored_cases(ours, test, slice(median, median + 1))
        )


def evaluate_ablations(params: Params, dataset: str) -> None:
    names = [*map(layout.with_modes, params.ablate.K), *map(layout.without, params.ablate.drop)]
    record = {"runs": _score_runs(params, dataset, "ablations", names)}
    path = layout.results_folder(dataset, "ablations") / layout.SCORES_FILE
    write_record(path, layout.RECORD_VERSION, record)


def _score_runs(
    params: Params, dataset: str, group: layout.Group, names: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """For each name, one record a seed. Only a baseline's may be that it `diverged`."""
    test = read_split(layout.prepared_folder(dataset), "test")

    def score(run: Run) -> dict[str, Any]:
        training = read_record(run.folder / layout.TRAINING_FILE, layout.RECORD_VERSION)
        if "diverged" in training:
            return training
        model = _load(params, run)
        try:
            return {**score_model(model, cases_of(model, test), str(run)), "training": training}
        except DivergedError as error:
            if model.blueprint.K is not None:
                raise
            return {"diverged": str(error)}

    return {name: [score(Run(dataset, group, name, s)) for s in params.seeds] for name in names}


def _load(params: Params, run: Run) -> Forecaster:
    model = load(run.folder / layout.MODEL_FILE, own_class(params, run.name))
    return model.to(use_device(params.device))


@torch.no_grad()
def _save_example(path: Path, models: dict[str, Forecaster], case: Cases) -> None:
    history, truth, inputs = case
    steps = truth.shape[1]
    frames = {name: model.rollout(history, steps, inputs) for name, model in models.items()}
    frames |= {"persistence": persistence(history, steps, inputs), "truth": truth}
    arrays = {name: np.ascontiguousarray(values[0].cpu()) for name, values in frames.items()}
    path.write_bytes(safetensors.numpy.save(arrays))
