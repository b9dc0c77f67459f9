"""Score and analyse the models that the pipeline trained, and store all that the report needs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from orthosolver.config.schema import Params
from orthosolver.data.prepared import StoredSplit, read_split, read_test_dates
from orthosolver.evaluation import mode_analysis
from orthosolver.evaluation.long_run import LongRun
from orthosolver.evaluation.mode_analysis import MOST_ANALYSED, ModeAnalysis
from orthosolver.evaluation.modes import SLICED, slice_correlation
from orthosolver.evaluation.scores import (
    coverage,
    require_some,
    score_model,
    score_reference,
    steady_errors,
)
from orthosolver.evaluation.showcase import Shown, last_frames, showcase, typical
from orthosolver.evaluation.skill import REFERENCES
from orthosolver.pipeline.jobs import own_class
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import cases_of, stored_cases
from orthosolver.surrogate.storage import read_model
from orthosolver.utils import paths
from orthosolver.utils.devices import use_device
from orthosolver.utils.errors import DivergedError
from orthosolver.utils.files import atomic_folder, read_record, write_record
from orthosolver.utils.paths import Run


@torch.no_grad()
def evaluate(params: Params, dataset: str) -> None:
    names, prepared = ("orthosolver", *params.baselines), paths.prepared_folder(dataset)
    runs, test = score_runs(params, dataset, "main", names), read_split(prepared, "test")
    causes = {name: [s["diverged"] for s in runs[name] if "diverged" in s] for name in names}
    runs = {name: seeds for name, seeds in runs.items() if not causes[name]}
    for name in SLICED:
        for seed, scores in zip(params.seeds, runs.get(name, ()), strict=False):
            model = load_run(params, Run(dataset, "main", name, seed))
            if not model.reference_name:
                some = cases_of(model, test, MOST_ANALYSED)
                scores["slice_correlation"] = slice_correlation(model, some)
    models = {name: load_run(params, Run(dataset, "main", name, params.seeds[0])) for name in runs}
    ours = models["orthosolver"]
    # A benchmark's runs have no usual frame, so its climatology is no rival.
    for name in REFERENCES if dataset in params.data.local else REFERENCES[:1]:
        runs[name] = [score_reference(name, ours, cases_of(ours, test))]

    runs["orthosolver"][0]["coverage"] = coverage(ours, cases_of(ours, test, MOST_ANALYSED))
    shown = _shown(params, dataset, ours, test, [*map(steady_errors, runs["orthosolver"])])
    pod = mode_analysis.fit_pod(ours, read_split(prepared, "train"))
    arrays, entries = showcase(shown, pod)
    record = {
        "data": asdict(ours.config.data),
        "runs": runs,
        "diverged": {name: each for name, each in causes.items() if each},
        "analysed": min(len(test), MOST_ANALYSED),
        "pod": mode_analysis.by_pod(pod, ours, cases_of(ours, test, MOST_ANALYSED)),
        "shown": entries,
    }
    with atomic_folder(paths.results_folder(dataset, "main")) as draft:
        write_record(draft / paths.SCORES_FILE, paths.RECORD_VERSION, record)
        _save(draft / paths.EXAMPLE_FILE, last_frames(models, shown["median"].cases))
        _save(draft / paths.SHOWCASE_FILE, arrays)


def _shown(
    params: Params,
    dataset: str,
    first: Surrogate,
    test: StoredSplit,
    errors: Sequence[dict[int, float]],
) -> dict[str, Shown]:
    """The first seed's best and median, and the worst of all seeds."""
    prepared, by_seed = (
        paths.prepared_folder(dataset),
        dict(zip(params.seeds, errors, strict=True)),
    )
    seeds = dict.fromkeys(("best", "median"), params.seeds[0])
    seeds["worst"] = max(by_seed, key=lambda seed: max(by_seed[seed].values()))
    shown = {}
    for name, seed in seeds.items():
        run = Run(dataset, "main", "orthosolver", seed)
        model = first if seed == params.seeds[0] else load_run(params, run)
        number = typical(by_seed[seed])[name]
        cases = stored_cases(model, test, slice(number, number + 1))
        dates = read_test_dates(prepared, number)
        shown[name] = Shown(model, cases, by_seed[seed][number], number, seed, dates)
    return shown


def _save(path: Path, tensors: Mapping[str, Tensor]) -> None:
    arrays = {name: np.ascontiguousarray(values.cpu()) for name, values in tensors.items()}
    path.write_bytes(safetensors.numpy.save(arrays))


def evaluate_ablations(params: Params, dataset: str) -> None:
    names = [*map(paths.with_modes, params.ablate.K), *map(paths.without, params.ablate.drop)]
    record = {"runs": score_runs(params, dataset, "ablations", names)}
    path = paths.results_folder(dataset, "ablations") / paths.SCORES_FILE
    write_record(path, paths.RECORD_VERSION, record)


def score_runs(
    params: Params, dataset: str, group: paths.Group, names: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """For each name, one record a seed. Only a baseline's may be that it `diverged`."""
    test = read_split(paths.prepared_folder(dataset), "test")

    def score(run: Run) -> dict[str, Any]:
        training = read_record(run.folder / paths.TRAINING_FILE, paths.RECORD_VERSION)
        if "diverged" in training:
            return training
        model = load_run(params, run)
        training.pop("identity", None)  # so that code that gives the same model gives the same file
        is_main = run.name == "orthosolver"
        has_modes = is_main and not model.reference_name
        analysis = (
            ModeAnalysis(model, test) if has_modes and isinstance(model, FieldSurrogate) else None
        )
        is_shown = is_main and run.seed == params.seeds[0]
        long_run = LongRun(model) if is_shown else None
        try:
            observe = analysis.observe if analysis else None
            scores = score_model(model, cases_of(model, test), str(run), observe, long_run)
            require_some(scores, str(run))
        except DivergedError as error:
            if model.config.architecture == params.network_of("orthosolver"):
                raise
            return {"diverged": str(error)}
        return (
            scores
            | {"training": training}
            | ({"long_run": long_run.result()} if long_run else {})
            | (analysis.result(scores["by_trajectory"]) if analysis else {})
            | (
                mode_analysis.by_rank(model, test)
                if is_main and isinstance(model, CompactSurrogate)
                else {}
            )
        )

    return {name: [score(Run(dataset, group, name, s)) for s in params.seeds] for name in names}


def load_run(params: Params, run: Run) -> Surrogate:
    model = read_model(run.folder / paths.MODEL_FILE, own_class(params, run.name))
    return model.to(use_device(params.device))
