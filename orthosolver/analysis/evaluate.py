"""Score and analyse a dataset's main models, and store all that the report needs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from orthosolver.analysis import compression
from orthosolver.analysis.coverage import coverage
from orthosolver.analysis.mode_survey import MOST_ANALYSED
from orthosolver.analysis.runs import load_run, score_runs
from orthosolver.analysis.scores import persistence, score_rollouts, steady_errors
from orthosolver.analysis.showcase import Shown, last_frames, showcase, typical
from orthosolver.analysis.slices import SLICED, slice_correlation
from orthosolver.config.schema import Params
from orthosolver.data.prepared import StoredSplit, read_split, read_test_dates
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import cases_of, stored_cases
from orthosolver.support import layout
from orthosolver.support.files import atomic_folder, write_record
from orthosolver.support.layout import Run


@torch.no_grad()
def evaluate(params: Params, dataset: str) -> None:
    names, prepared = ("orthosolver", *params.baselines), layout.prepared_folder(dataset)
    runs, test = score_runs(params, dataset, "main", names), read_split(prepared, "test")
    causes = {name: [s["diverged"] for s in runs[name] if "diverged" in s] for name in names}
    runs = {name: seeds for name, seeds in runs.items() if not causes[name]}
    for name in SLICED:
        for seed, scores in zip(params.seeds, runs.get(name, ()), strict=False):
            model = load_run(params, Run(dataset, "main", name, seed))
            if not model.reference:
                some = cases_of(model, test, MOST_ANALYSED)
                scores["slice_correlation"] = slice_correlation(model, some)
    models = {name: load_run(params, Run(dataset, "main", name, params.seeds[0])) for name in runs}
    ours = models["orthosolver"]
    floor = score_rollouts(persistence, cases_of(ours, test), ours)
    runs["persistence"] = [{**floor, "parameters": 0}]

    runs["orthosolver"][0]["coverage"] = coverage(ours, cases_of(ours, test, MOST_ANALYSED))
    shown = _shown(params, dataset, ours, test, [*map(steady_errors, runs["orthosolver"])])
    pod = compression.fit_pod(ours, read_split(prepared, "train"))
    arrays, entries = showcase(shown, pod)
    record = {
        "data": asdict(ours.blueprint.data),
        "runs": runs,
        "diverged": {name: each for name, each in causes.items() if each},
        "analysed": min(len(test), MOST_ANALYSED),
        "pod": compression.by_pod(pod, ours, cases_of(ours, test, MOST_ANALYSED)),
        "shown": entries,
    }
    with atomic_folder(layout.results_folder(dataset, "main")) as draft:
        write_record(draft / layout.SCORES_FILE, layout.RECORD_VERSION, record)
        _save(draft / layout.EXAMPLE_FILE, last_frames(models, shown["median"].cases))
        _save(draft / layout.SHOWCASE_FILE, arrays)


def _shown(
    params: Params,
    dataset: str,
    first: Forecaster,
    test: StoredSplit,
    errors: Sequence[dict[int, float]],
) -> dict[str, Shown]:
    """The first seed's best and median, and the worst of all seeds."""
    prepared, by_seed = (
        layout.prepared_folder(dataset),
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
