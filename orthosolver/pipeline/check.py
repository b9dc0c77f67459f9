"""The checks of params.yaml that need more than one key, or a table of what exists."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from orthosolver.config.architectures import ARCHITECTURES, FORMS, SHIPPED
from orthosolver.config.params import profiles_of, read_yaml, stated_in
from orthosolver.config.parsing import parse
from orthosolver.config.schema import (
    AUTO,
    AUTOMATIC,
    DIMENSIONS,
    ENCODING,
    OTHERS,
    Ablation,
    Params,
    Profile,
    Train,
    active_terms,
    without_auto,
)
from orthosolver.data.io.folders import split_glob
from orthosolver.data.windows import Window
from orthosolver.datasets.benchmarks import BENCHMARKS, PUBLISHED
from orthosolver.datasets.simulators.run import too_many
from orthosolver.datasets.sources import Simulated, request_for
from orthosolver.models.registry import checked_setting, checked_settings, shipped_class
from orthosolver.utils.devices import use_device
from orthosolver.utils.errors import OrthoSolverError, SettingError, suggest, within
from orthosolver.utils.files import write_text
from orthosolver.utils.paths import PARAMS

# They name rows and metrics.
_RESERVED = "|".join(
    [
        *ARCHITECTURES,
        "persistence",
        "climatology",
        "truth",
        *get_args(Ablation),
        r"K\d+",
        "without_.*",
    ]
)

_BETWEEN = re.compile(
    r"^(?P<indent> *)(?P<key>[^\s#-][^#\n]*:)(?P<comments>(?: +#.*| *)\n(?: *(?:#.*)?\n)*)(?= *- )",
    re.MULTILINE,
)


def check_params(params: Params) -> None:
    """Raise with every problem found, one a line."""
    problems = [*_datasets(params), *_networks(params), *_terms(params)]
    strides = {key: getattr(params.data, key) for key in ("time_stride", "space_stride")}
    problems += [*_dataset_names(params, "data", strides), *_keys(params, params)]
    for name, profile in params.profiles.items():
        problems += (f"profiles.{name}.{problem}" for problem in _keys(params, profile))
    if not problems:
        problems += (f"{problem}, for {dataset}" for dataset, problem in _by_dataset(params))
    if problems:
        raise OrthoSolverError(
            "\n".join(f"{PARAMS}: {problem}" for problem in dict.fromkeys(problems))
        )
    use_device(params.device)


def _datasets(params: Params) -> Iterator[str]:
    local = params.data.local
    for name, entry in local.items():
        yield from _path(f"data.local.{name}.path", entry.path, name)
    for name, path in params.data.test_files.items():
        if name not in (known := [*BENCHMARKS, *local]):
            yield f"data.test_files.{name}: unknown key; {suggest(name, known)}"
        yield from _path(f"data.test_files.{name}", path, name)
    for name in params.datasets:
        if name in local:
            continue
        if name not in BENCHMARKS:
            yield (
                f"datasets: {name} is neither a benchmark nor in data.local; "
                f"{suggest(name, [*BENCHMARKS, *local])}"
            )
        else:
            yield from _benchmark(params, name)
    folder = params.data.download.folder
    if (
        folder is not None
        and params.data.source == "pdebench"
        and not Path(folder).expanduser().is_dir()
    ):
        yield f"data.download.folder: no such folder: {folder}"


def _path(key: str, path: str, dataset: str) -> Iterator[str]:
    folder, pattern = split_glob(Path(path))
    if pattern:
        yield (
            f"{key}: DVC cannot watch a pattern; give the folder {folder} here, and add "
            f"glob: {pattern!r} to data.local.{dataset}"
        )
    elif path.startswith("~") and not Path(path).exists():
        yield f"{key}: DVC does not expand ~; write {path} in full, or in a command, with $HOME"
    elif not Path(path).exists():
        yield f"{key}: no such file or folder: {path}"


def _benchmark(params: Params, name: str) -> Iterator[str]:
    """What would otherwise fail only after a long download or simulation."""
    benchmark, request = BENCHMARKS[name], request_for(params, name)
    if not isinstance(request, Simulated) and name not in PUBLISHED:
        yield f"datasets: {name} has no published file; set data.source to simulate"
    frames = request.frames if isinstance(request, Simulated) else benchmark.frames
    try:
        Window.of(params.data, name, benchmark.dimensions).frames(frames, f"datasets: {name}")
    except OrthoSolverError as error:
        yield str(error)
    if isinstance(request, Simulated) and (excess := too_many(name, request.trajectories * frames)):
        yield f"size.trajectories: {excess}"


def _networks(params: Params) -> Iterator[str]:
    baselines = [name for name in ARCHITECTURES if name != "orthosolver"]
    baselines += params.own_models
    for name in params.baselines:
        if name in FORMS and name not in baselines:
            yield f"baselines: {name} is a form of OrthoSolver; set model.form to {name}"
        elif name not in baselines:
            yield f"baselines: {name} is not a baseline to train; {suggest(name, baselines)}"
    for name, model in params.own_models.items():
        if re.fullmatch(_RESERVED, name, re.IGNORECASE) or name == params.network_of("orthosolver"):
            yield f"own_models.{name}: the pipeline has its own use for this name; choose another"
        if not Path(model.source).is_file():
            yield f"own_models.{name}.source: no such file: {model.source}"


def _terms(params: Params) -> Iterator[str]:
    K, dropped = params.model.K, params.loss.drop
    if not active_terms(K, dropped):
        yield "loss.drop: leaves no loss to train on"
    elif not all(active_terms(count, dropped) for count in params.ablate.K):
        yield "ablate.K: with loss.drop, K = 1 leaves no loss to train on"
    elif not all(active_terms(K, (*dropped, term)) for term in params.ablate.drop):
        yield "ablate.drop: with loss.drop, leaves no loss to train on"


def _by_dataset(params: Params) -> Iterator[tuple[str, str | None]]:
    """What depends on the values that each dataset in use gets."""
    for dataset in params.datasets:
        # A local file's dimension is not known yet, so it is enough that one would do.
        known = dataset in BENCHMARKS and dataset not in params.data.local
        options = [BENCHMARKS[dataset].dimensions] if known else [1, 2, 3]
        problems = [_problem(params, dataset, dimensions) for dimensions in options]
        if all(problems):
            yield dataset, problems[0]


def _problem(params: Params, dataset: str, dimensions: int) -> str | None:
    given = params.data.frames_in
    try:
        for name in (params.network_of("orthosolver"), *params.baselines):
            stated = stated_in(profiles_of(params), name, dataset, dimensions)
            if without_auto(stated.encoding).get("frames_read", 1) > given:
                return f"networks.{name}.frames_read: is more than data.frames_in ({given})"
            if name not in params.own_models:
                with within(f"networks.{name}"):
                    checked_settings(
                        shipped_class(name), without_auto(stated.network), is_own=False
                    )
        # Any valid values will do for those that are left to the data.
        left = dict.fromkeys(AUTOMATIC, 1) | {
            "batch_size": stated.training["processes"],
            "symmetries": (),
        }
        parse(Train, left | without_auto(stated.training) | {"floor": "none"}, "train")
    except SettingError as error:
        return str(error)
    return None


def _keys(params: Params, profile: Profile) -> Iterator[str]:
    """Keys that nothing would ever read, and values that a model does not take."""
    sections = {"size": profile.size, "encoding": profile.encoding, "train": profile.train}
    for name, network in profile.networks.items():
        is_ours = profile is params and name == params.network_of("orthosolver")
        sections[section := "model" if is_ours else f"networks.{name}"] = network
        if name in params.own_models:
            continue
        if name not in SHIPPED:
            yield f"{section}: unknown key; {suggest(name, [*SHIPPED, *params.own_models])}"
            continue
        for key, setting in network.items():
            if key == "K":
                yield f"networks.{name}.K: unknown key; set model.K"
            for value in setting.values() if isinstance(setting, dict) else [setting]:
                try:
                    if key not in ENCODING and value != AUTO:
                        checked_setting(shipped_class(name), key, value, is_own=False)
                except SettingError as error:
                    yield f"{section}.{error}"
    for section, settings in sections.items():
        yield from _dataset_names(params, section, settings)


def _dataset_names(params: Params, section: str, settings: dict[str, object]) -> Iterator[str]:
    """In settings that take a value for each dataset."""
    known = [
        *(key for keys in DIMENSIONS.values() for key in keys),
        OTHERS,
        *BENCHMARKS,
        *params.data.local,
    ]
    for key, setting in settings.items():
        for name in setting if isinstance(setting, dict) else ():
            if name not in known:
                yield f"{section}.{key}.{name}: unknown key; {suggest(name, known)}"


def lift_comments(path: Path) -> None:
    """To the lines above their list's key, after each rewrite by DVC.

    DVC writes every list with an item on each line, and a comment on the list then stands between
    the key and the items. If a later experiment empties that list, ruamel.yaml joins the lines that
    follow.
    """

    def lifted(found: re.Match[str]) -> str:
        lines = [*re.findall("#.*", found["comments"]), found["key"]]
        return "".join(f"{found['indent']}{line}\n" for line in lines)

    before = path.read_text(encoding="utf-8")
    after = _BETWEEN.sub(lifted, before)
    if after != before and read_yaml(after, path) == read_yaml(before, path):
        write_text(path.resolve(), after)
