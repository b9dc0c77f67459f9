"""From each command's flags to its work, which is imported only then: torch takes seconds."""

import argparse
import json
import shlex
from collections.abc import Sequence
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orthosolver.config.parse import parse
from orthosolver.config.schema import LocalFile, Name, Reading
from orthosolver.support.errors import OrthoSolverError, SettingError

if TYPE_CHECKING:
    from orthosolver.commands.outputs import Kind
    from orthosolver.forecast.forecaster import Forecaster

_READING = (*(each.name for each in fields(Reading) if each.name != "glob"), "cycles")


def run_inspect(flags: argparse.Namespace) -> None:
    from orthosolver.commands.inspection import inspect

    for line in inspect(_entry(flags, absolute=True), _dataset_name(flags), flags.periodic):
        print(line)


def run_init(flags: argparse.Namespace) -> None:
    from orthosolver.commands.project import init, upgrade

    if flags.upgrade:
        upgrade(flags.folder)
        print(f"Renewed {flags.folder / 'dvc.yaml'}. Now run `dvc repro`.")
        return
    if given := [key for key in (*_READING, "periodic") if getattr(flags, key) and not flags.file]:
        raise OrthoSolverError(f"--{given[0].replace('_', '-')} needs --data")
    entry = _entry(flags, absolute=True) if flags.file else None
    init(flags.folder, entry, _dataset_name(flags), flags.periodic)
    source = flags.file or "simulated Burgers data"
    print(f"Made a project for {source}. Its settings are in params.yaml. To run it:\n")
    print(f"  cd {shlex.quote(str(flags.folder))}\n  dvc repro")
    if not find_spec("dvc"):
        print("\nFirst install DVC: pip install dvc")


def run_train(flags: argparse.Namespace) -> None:
    from orthosolver.commands.outputs import MODEL
    from orthosolver.config.load import parse_value

    _entry(flags)  # a wrong flag is said before torch is imported
    _require_out(flags, MODEL, data=[flags.file])
    given = _reading(flags) | {key: getattr(flags, key) for key in ("periodic", "K", "steps")}
    given = {key: value for key, value in given.items() if value is not None}
    for text in flags.set:
        key, sign, value = text.partition("=")
        if not sign:
            raise OrthoSolverError(f"--set: must be KEY=VALUE, not {text!r}")
        given[key.strip()] = parse_value(value, f"--set {key}")

    from orthosolver.commands.training import train_to_file

    train_to_file(flags, given)


def run_predict(flags: argparse.Namespace) -> None:
    from orthosolver.commands.outputs import PREDICTION

    entry, models = _entry(flags), [flags.model, *(flags.ensemble or ())]
    if flags.calibrate and flags.interval is None:
        raise OrthoSolverError("--calibrate needs --interval, such as --interval 0.9")
    _require_out(flags, PREDICTION, models=models, data=[flags.file, flags.calibrate])

    from orthosolver.commands.prediction import predict
    from orthosolver.fitting.evaluate import calibrate_on_file

    model = _model(flags)
    model = model.with_first(flags.modes, "--modes") if flags.modes else model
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


def run_evaluate(flags: argparse.Namespace) -> None:
    entry = _entry(flags)

    from orthosolver.analysis.summary import summarize_file
    from orthosolver.commands.score_text import score_lines

    metrics = summarize_file(_model(flags), Path(entry.path), entry, flags.steps)
    print(json.dumps(metrics, indent=2) if flags.json else "\n".join(score_lines(metrics)))


def run_report(flags: argparse.Namespace) -> None:
    from orthosolver.commands.outputs import PAGE

    entry, models = _entry(flags), [flags.model, *(flags.ensemble or ())]
    _require_out(flags, PAGE, models=models, data=[flags.file])

    from orthosolver.commands.reporting import report

    label = " + ".join(each.name for each in models)
    report(_model(flags), label, Path(entry.path), entry, flags.steps, flags.out)
    print(f"Wrote {flags.out}. Open it in a browser.")


def run_export(flags: argparse.Namespace) -> None:
    from orthosolver.commands.outputs import EXPORT

    _require_out(flags, EXPORT, models=[flags.model])

    from orthosolver.commands.exporting import export
    from orthosolver.forecast.loading import load

    print(export(load(flags.model), flags.out, flags.steps))


def run_simulate(flags: argparse.Namespace) -> None:
    from orthosolver.commands.outputs import SIMULATION

    if not (flags.trajectories or flags.start_from):
        raise OrthoSolverError("give --trajectories, or --start-from")
    _require_out(flags, SIMULATION, data=[flags.start_from])

    from orthosolver.simulate.run import simulate, simulate_from
    from orthosolver.support.device import use_device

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
) -> None:
    from orthosolver.commands.outputs import require_free
    from orthosolver.data.readers.folders import files_at, split_glob

    files = [file for each in data if each for file in files_at(*split_glob(each))]
    require_free(flags.out, kind, [*models, *files], force=flags.force)


def _entry(flags: argparse.Namespace, absolute: bool = False) -> LocalFile:
    from orthosolver.data.readers.folders import split_glob

    path, glob = split_glob(flags.file)
    try:
        return parse(
            LocalFile,
            {"path": str(path.absolute() if absolute else path), "glob": glob, **_reading(flags)},
        )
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


def _model(flags: argparse.Namespace) -> "Forecaster":
    from orthosolver.forecast.ensemble import Ensemble
    from orthosolver.forecast.loading import load
    from orthosolver.support.device import use_device

    model = Ensemble([flags.model, *flags.ensemble]) if flags.ensemble else load(flags.model)
    model = model.to(use_device(flags.device, "--device"))
    return model.compile() if flags.compile else model
