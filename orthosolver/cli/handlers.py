"""From each command's flags to its work, which is imported only then: torch takes seconds."""

import argparse
import json
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orthosolver.config.parsing import parse
from orthosolver.config.schema import LocalFile, Name, Reading
from orthosolver.utils.errors import OrthoSolverError, SettingError

if TYPE_CHECKING:
    from orthosolver.cli.outputs import Kind
    from orthosolver.surrogate.base import Surrogate

_READING = (*(each.name for each in fields(Reading) if each.name != "glob"), "cycles")

MOST_FRAMES_SHOWN = 10
_ONLY_IN_JSON = ("spectrum", "distribution")
_IF_TRAINED = ("trained_on", "unseen_rel_l2", "trained_rel_l2")


def run_inspect(flags: argparse.Namespace) -> None:
    from orthosolver.cli.inspect import inspect

    for line in inspect(_entry(flags, absolute=True), _dataset_name(flags), flags.periodic):
        print(line)


def run_init(flags: argparse.Namespace) -> None:
    from orthosolver.cli.init import init

    if given := [key for key in (*_READING, "periodic") if getattr(flags, key) and not flags.file]:
        raise OrthoSolverError(f"--{given[0].replace('_', '-')} needs --data")
    entry = _entry(flags, absolute=True) if flags.file else None
    init(flags.folder, entry, _dataset_name(flags), flags.periodic)
    source = flags.file or "simulated Burgers data"
    print(f"Made a project for {source}. Its settings are in params.yaml. To run it:\n")
    print(f"  cd {shlex.quote(str(flags.folder))}\n  dvc repro")
    print("\nThen keep the result, and compare a change with it:\n")
    print('  git add dvc.lock reports\n  git commit -m "Run the pipeline"')
    print("  dvc exp run -S model.K=6\n  dvc metrics diff")
    if not find_spec("dvc"):
        print("\nFirst install DVC: pip install dvc")


def run_train(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import MODEL
    from orthosolver.config.params import read_yaml

    _entry(flags)  # a wrong flag is said before torch is imported
    _require_out(flags, MODEL, data=[flags.file])
    given = _reading(flags) | {key: getattr(flags, key) for key in ("periodic", "K", "steps")}
    given = {key: value for key, value in given.items() if value is not None}
    for text in flags.set:
        key, sign, value = text.partition("=")
        if not sign:
            raise OrthoSolverError(f"--set: must be KEY=VALUE, not {text!r}")
        given[key.strip()] = read_yaml(value, f"--set {key}")

    from orthosolver.cli.train import train_to_file

    train_to_file(flags, given)


def run_predict(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import PREDICTION, SERIES, require_free_series
    from orthosolver.data import paraview

    entry, models = _entry(flags), [flags.model, *(flags.ensemble or ())]
    if flags.calibrate and flags.interval is None:
        raise OrthoSolverError("--calibrate needs --interval, such as --interval 0.9")
    is_series = flags.out.suffix.lower() == paraview.SUFFIX
    kind = SERIES if is_series else PREDICTION
    inputs = _require_out(flags, kind, models=models, data=[flags.file, flags.calibrate])
    if is_series:
        require_free_series(paraview.folder_of(flags.out), inputs, force=flags.force)

    from orthosolver.api.evaluate import calibrate_on_file
    from orthosolver.api.forecaster import with_first
    from orthosolver.cli.predict import predict

    model = _model(flags)
    model = with_first(model, flags.modes, "--modes") if flags.modes else model
    if flags.calibrate:
        held_out = _entry(argparse.Namespace(**vars(flags) | {"file": flags.calibrate}))
        calibrate_on_file(model, Path(held_out.path), held_out, flags.steps)
    predict(
        model,
        Path(entry.path),
        entry,
        flags.out,
        steps=flags.steps,
        after=flags.after,
        as_source=flags.as_source,
        interval=flags.interval,
    )


def run_assimilate(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import PREDICTION

    _require_out(
        flags, PREDICTION, models=[flags.model], data=[flags.file, flags.at, flags.calibrate]
    )
    if isinstance(flags.inputs, float):
        raise OrthoSolverError("--inputs: must be NAME=VALUE, with commas between")

    from orthosolver.cli.assimilate import assimilate_to_file

    assimilate_to_file(flags)


def run_evaluate(flags: argparse.Namespace) -> None:
    entry = _entry(flags)

    from orthosolver.evaluation.summary import summarize_file

    metrics = summarize_file(_model(flags), Path(entry.path), entry, flags.steps)
    print(json.dumps(metrics, indent=2) if flags.json else "\n".join(score_lines(metrics)))


def run_report(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import PAGE

    entry, models = _entry(flags), [flags.model, *(flags.ensemble or ())]
    _require_out(flags, PAGE, models=models, data=[flags.file])

    from orthosolver.cli.report import report

    label = " + ".join(each.name for each in models)
    report(_model(flags), label, Path(entry.path), entry, flags.steps, flags.out)
    print(f"Wrote {flags.out}. Open it in a browser.")


def run_export(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import EXPORT, require_free

    _require_out(flags, EXPORT, models=[flags.model])

    from orthosolver.api.forecaster import load_forecaster
    from orthosolver.cli.export import export, files_for

    model = load_forecaster(flags.model).surrogate
    for path in files_for(model, flags.out):
        require_free(path, EXPORT, [flags.model], force=flags.force)
    print(export(model, flags.out, flags.steps))


def run_simulate(flags: argparse.Namespace) -> None:
    from orthosolver.cli.outputs import SIMULATION

    if not (flags.trajectories or flags.start_from):
        raise OrthoSolverError("give --trajectories, or --start-from")
    _require_out(flags, SIMULATION, data=[flags.start_from])

    from orthosolver.datasets.simulators.run import simulate, simulate_from
    from orthosolver.utils.devices import use_device

    device = use_device(flags.device, "--device")
    size = {"trajectories": flags.trajectories, "frames": flags.frames}
    if flags.start_from:
        simulate_from(flags.name, flags.out, flags.start_from, **size, device=device)
    else:
        simulate(flags.name, flags.out, **size, seed=flags.seed or 0, device=device)


def _require_out(
    flags: argparse.Namespace,
    kind: "Kind",
    *,
    models: Sequence[Path] = (),
    data: Sequence[Path | None] = (),
) -> list[Path]:
    """Returns all the inputs."""
    from orthosolver.cli.outputs import require_free
    from orthosolver.data.io.folders import files_at, split_glob

    files = [file for each in data if each for file in files_at(*split_glob(each))]
    inputs = [*models, *files, *_mesh_files(flags).values()]
    require_free(flags.out, kind, inputs, force=flags.force)
    return inputs


def _mesh_files(flags: argparse.Namespace) -> dict[str, Path]:
    named = {key: getattr(flags, key, None) for key in ("points", "cells")}
    return {key: Path(name) for key, name in named.items() if name and Path(name).is_file()}


def _entry(flags: argparse.Namespace, absolute: bool = False) -> LocalFile:
    from orthosolver.data.io.folders import split_glob

    path, glob = split_glob(flags.file)
    paths = {"path": path} | _mesh_files(flags)
    named = {key: str(each.absolute() if absolute else each) for key, each in paths.items()}
    try:
        return parse(LocalFile, {"glob": glob} | _reading(flags) | named)
    except SettingError as error:
        raise OrthoSolverError(f"{flags.file}: {error}") from None


def _reading(flags: argparse.Namespace) -> dict[str, Any]:
    given = {key: value for key in _READING if (value := getattr(flags, key, None)) is not None}
    if "vectors" in given:  # --vectors '' says that there is none
        given["vectors"] = list(filter(None, given["vectors"]))
    return given


def _dataset_name(flags: argparse.Namespace) -> str:
    try:
        return str(parse(Name, flags.name))
    except SettingError as error:
        raise OrthoSolverError(f"--name: {error}") from None


def _model(flags: argparse.Namespace) -> "Surrogate":
    from orthosolver.api.forecaster import Ensemble, load_forecaster
    from orthosolver.utils.devices import use_device

    model = (
        Ensemble([flags.model, *flags.ensemble]) if flags.ensemble else load_forecaster(flags.model)
    )
    model = model.to(use_device(flags.device, "--device"))
    return (model.compile() if flags.compile else model).surrogate


def score_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    if scores["reference"]:
        yield f"This model is only a reference forecast, {scores['reference']}. Its network is off."
    if trained := scores["trained_on"]:
        count, unseen = scores["trajectories"], _show(scores["unseen_rel_l2"])
        yield (
            f"The model trained on {trained:,} of these {count:,} trajectories, and the scores "
            "below include them." + f" On the others, rel_l2 is {unseen}." * (trained < count)
        )
    skipped = (*_ONLY_IN_JSON, "reference", *_IF_TRAINED * (not trained))
    for name, value in scores.items():
        if name.endswith("_by_frame"):
            stride = math.ceil(len(value) / MOST_FRAMES_SHOWN)
            value = {n: v for n, v in value.items() if n in (1, len(value)) or n % stride == 0}
        if name not in skipped and value != {}:
            yield f"{name:<20} {_show(value)}"


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_show(each)}" for name, each in value.items())
    if isinstance(value, tuple):
        return " to ".join(map(_show, value))
    return "n/a" if value is None else format(value, ".3g" if isinstance(value, float) else "")
