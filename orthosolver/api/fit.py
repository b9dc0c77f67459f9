"""`orthosolver.fit`."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch

from orthosolver.api import fine_tuning
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.api.keywords import Keywords, named_as_keywords, prepare_for_fit
from orthosolver.api.parametric import fit_parametric
from orthosolver.config import schema
from orthosolver.config.architectures import FORMS, LEAN, PARAMETRIC, SHIPPED, network_in
from orthosolver.config.params import DEFAULT_PROFILE, profiles_named, stated_in
from orthosolver.config.parsing import parse, plain
from orthosolver.config.schema import AUTO
from orthosolver.data.fingerprints import with_earlier
from orthosolver.data.given_inputs import ROLES
from orthosolver.data.io.memory import Source
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.prepared import read_split
from orthosolver.evaluation.summary import summarize
from orthosolver.models.registry import NetworkClass, shipped_class
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import cases_of
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.refitting import TURNS, refitted
from orthosolver.training.auto.resolving import ON_A_MESH, ONLY_FOR_FIELDS, RunSettings
from orthosolver.training.auto.search import within_minutes
from orthosolver.training.auto.selection import Selection
from orthosolver.training.auto.trials import Trials
from orthosolver.training.calibrating import calibrated
from orthosolver.training.checkpoint import Checkpoints
from orthosolver.training.config import RunConfig
from orthosolver.training.loop import Trained
from orthosolver.utils.devices import torch_left_as_found, use_device
from orthosolver.utils.errors import OrthoSolverError, SettingError, suggest
from orthosolver.utils.progress import without_progress
from orthosolver.utils.scratch import temporary_folder


def fit(
    data: Source,
    *,
    model: str | NetworkClass = "orthosolver",
    profile: str = DEFAULT_PROFILE,
    axes: str | Sequence[str] | None = None,
    periodic: bool | str | Sequence[str] | Sequence[bool] | Mapping[str, bool] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    start_from: str | os.PathLike[str] | Forecaster | None = None,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    verbose: bool = True,
    **settings: Any,
) -> Any:
    """Train a model on `data`. It comes back on the CPU, with `curves`, `scores` and `settings`.

    `data` is a path, an array, a dictionary of arrays, an xarray or a pandas object, or a list of
    runs or of frames. Without `axes`, an array is (sample, time, *space, channel), and one channel
    needs no axis. The model remembers the layout, and its methods take the same.

    On a mesh, an array is (sample, time, point, channel). Give its `points` as (point, axis), and
    any `cells` as rows of their points' numbers. A solver's own file has both.

    `model` is a form ("lean", "paper" or "compact"), a baseline's name, or a class of your own, and
    the result is a `Forecaster`. With "parametric", it is a `Parametric`, which takes only
    `parameters`, `steps`, `validation` and the keys that say how to read the data.

    Give the number of `steps`, which is 1,000 by default, or of `minutes`. `start_from` is a model,
    its file or a pretrained one's name, to fine-tune. `parameters`, `static` and `forcing` name
    arrays in `data`, or are dictionaries of arrays, such as `parameters={"nu": viscosities}`.

    `settings` are the keys of params.yaml, such as `K=6`, `lr=0.003` or `variables=["u"]`. What you
    leave out is as the `profile` has it, which may be "quick", "full" or "paper". By default it
    comes from the data, and is printed in a form that repeats the run.
    """
    given = {"axes": axes, "periodic": periodic, "steps": steps} | settings

    def announce(chosen: dict[str, Any]) -> None:
        start = (
            {}
            if start_from is None
            else {
                "start_from": _Literally("model")
                if isinstance(start_from, Forecaster)
                else os.fspath(start_from)
            }
        )
        arrays = {key: _Literally(key) for key in ROLES if isinstance(given.get(key), Mapping)}
        listed = ", ".join(f"{key}={value!r}" for key, value in (start | chosen | arrays).items())
        print(f"To repeat this run: orthosolver.fit(data, {listed})", file=sys.stderr)

    with ExitStack() as stack:
        if not verbose:
            stack.enter_context(without_progress())
        stated = {key: value for key, value in given.items() if value is not None}
        if model == PARAMETRIC:
            others = {"minutes": minutes, "start_from": start_from}
            others |= {} if profile == DEFAULT_PROFILE else {"profile": profile}
            stated |= {key: value for key, value in others.items() if value is not None}
            return fit_parametric(data, stated, seed, device)
        trained = fit_as_told(
            data,
            stated,
            model=model,
            profile=profile,
            minutes=minutes,
            start_from=start_from,
            seed=seed,
            device=device,
            announce=announce if verbose else lambda _: None,
        )
    if verbose:
        print(outcome(trained), file=sys.stderr)
    return trained


def fit_as_told(
    source: Source,
    given: Mapping[str, Any],
    *,
    model: str | NetworkClass,
    profile: str,
    minutes: float | None,
    start_from: str | os.PathLike[str] | Forecaster | None,
    seed: int,
    device: str,
    announce: Callable[[dict[str, Any]], None],
    checkpoints: Checkpoints | None = None,
) -> Forecaster:
    """`announce` gets the settings before the training starts."""
    began = time.monotonic()
    with torch_left_as_found(), named_as_keywords(), temporary_folder() as temporary:
        profiles = profiles_named(parse(str, profile, "profile"))
        start = _start(start_from, model)
        name, own = (start.config.architecture, start.network_class) if start else _network(model)
        name = network_in(LEAN, profile) if name == FORMS[LEAN] and not (start or own) else name
        keywords = Keywords.of(given, own or shipped_class(name))
        _require_one_length(keywords, minutes)
        seed = parse(schema.Seed, plain("seed", seed), "seed")
        choice: schema.Device = parse(schema.Device, str(device), "device")
        use_device(choice, "device")
        if start:
            fine_tuning.require_same_network(keywords, start.config)
        prepared = Path(temporary, "prepared")
        settled = prepare_for_fit(source, keywords, prepared, start.config.data if start else None)
        settled |= {} if profile == DEFAULT_PROFILE else {"profile": profile}
        diagnostics = Diagnostics(prepared)
        stated = replace(
            _stated(name, own, profiles, keywords, diagnostics.data),
            seed=seed,
            device=choice,
            start=fine_tuning.continued(start.config, diagnostics.data) if start else None,
        )
        if minutes:
            searched = within_minutes(Trials(stated, diagnostics, start), began, minutes)
            settled, stated = settled | searched, stated.changed(searched)

        def announce_sizes(run: RunConfig) -> None:
            # What the trained network may yet refute is left open, as it is in this run.
            of_turns = ("velocity", "vectors") if "symmetries" in run.guessed else ()
            of_reach = ("tile", "focus") if "fourier_modes" in run.guessed else ()
            guesses = {*run.guessed, *of_turns, *of_reach} - {"dilations"}
            chosen = _chosen(given, settled, run, stated)
            announce({k: v for k, v in chosen.items() if k in given or k not in guesses})

        selection = Selection(stated, diagnostics, f"train {name}", start, checkpoints)
        best = refitted(selection, selection.best(announce_sizes), 0 if minutes else TURNS)
        chosen = _chosen(given, settled | best.changes, best.run, stated)
        if start:
            best.trained.model.maps = with_earlier(best.trained.model.maps, start.maps)
        return _forecaster(best.trained, prepared, chosen)


def outcome(model: Forecaster) -> str:
    scores = model.scores["validation"]
    if scores["rel_l2"] is None:
        return "A validation rollout turned NaN or infinite."
    return (
        f"Validation error: {scores['rel_l2']:.3g} over {model.config.data.frames_out} frames, "
        f"where persistence has {scores['persistence_rel_l2']:.3g}."
    )


class _Literally:
    """The name of a variable, to print in place of a model or of arrays."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _network(model: str | NetworkClass) -> tuple[str, NetworkClass | None]:
    if isinstance(model, type) and issubclass(model, torch.nn.Module):
        shipped = [n for n, each in SHIPPED.items() if each.name == model.__name__]
        return (
            (shipped[0], None)
            if shipped and model is shipped_class(shipped[0])
            else (model.__name__, model)
        )
    if not isinstance(model, str):
        raise SettingError("model", "must be a name or a class; a trained model goes in start_from")
    if model == PARAMETRIC:
        raise SettingError("model", "parametric makes no forecast; call orthosolver.fit in Python")
    if (model := FORMS.get(model, model)) not in SHIPPED:
        raise SettingError(
            "model", f"cannot be {model!r}; {suggest(model, [*SHIPPED, PARAMETRIC])}"
        )
    return model, None


def _start(
    start_from: str | os.PathLike[str] | Forecaster | None, model: str | NetworkClass
) -> FieldSurrogate | None:
    if start_from is None:
        return None
    name, own = _network(model)
    start = (
        start_from if isinstance(start_from, Forecaster) else load_forecaster(start_from, own)
    ).surrogate
    if not own and name not in ("orthosolver", start.config.architecture):
        raise SettingError("model", f"is {name}, but start_from is {start.config.architecture}")
    if isinstance(start, EnsembleSurrogate):
        raise SettingError("start_from", "is an ensemble; fine-tune each of its members")
    if not isinstance(start, FieldSurrogate):
        raise SettingError(
            "start_from", "is compact, and such a model cannot be fine-tuned; train a new one"
        )
    return start


def _require_one_length(keywords: Keywords, minutes: float | None) -> None:
    lengths: list[str] = [key for key in ("steps", "epochs") if key in keywords.training]
    if minutes is not None:
        parse(schema.Positive, plain("minutes", minutes), "minutes")
        lengths.append("minutes")
    if len(lengths) > 1:
        raise OrthoSolverError(f"give {lengths[0]} or {lengths[1]}, and not both")


def _stated(
    name: str,
    own: NetworkClass | None,
    profiles: Sequence[schema.Profile],
    keywords: Keywords,
    data: Metadata,
) -> RunSettings:
    section = f"own {name}" if own else name  # so that no profile's section is taken for a user's
    found = stated_in([*profiles, keywords.as_profile(section)], section, "", len(data.grid))
    stated = RunSettings(name, *found, network_class=own, dropped=keywords.dropped)
    asked = keywords.settings | keywords.encoding | keywords.training
    for key, only in ON_A_MESH.items() if data.mesh_axes and not own else ():
        if asked.get(key, AUTO) not in (AUTO, plain(key, only)):
            raise SettingError(key, f"needs a grid, and must be {plain(key, only)} on a mesh")
    for key in ONLY_FOR_FIELDS if stated.is_compact else ():
        if keywords.training.get(key, AUTO) not in (AUTO, 0):
            raise SettingError(key, "acts on frames, and the compact form evolves only coordinates")
    return stated


def _chosen(
    given: Mapping[str, Any], settled: dict[str, Any], run: RunConfig, stated: RunSettings
) -> dict[str, Any]:
    """The keywords that repeat the run: those given, and those from the data or the clock."""
    config, data = run.model, run.model.data
    wrapping = [axis.role for axis, on in zip(data.axes, data.periodic, strict=True) if on]
    chosen: dict[str, Any] = (
        {}
        if stated.architecture == "orthosolver"
        else {"model": stated.network_class or stated.architecture}
    )
    chosen |= {**given, **settled, "periodic": wrapping}
    left_open = {key: stated.training[key] for key in schema.FROM_THE_DATA} | (
        {} if stated.start else stated.encoding | stated.network
    )
    values = vars(run.training) | vars(config.encoding) | config.settings
    chosen |= {
        key: values[key] for key, wanted in left_open.items() if wanted == AUTO and key in values
    }
    if not config.encoding.log_channels and "positive" not in given:
        chosen.pop("positive", None)
    for key, usual in {"headroom": 1, "tile": 0, "focus": 0}.items():  # which most runs have
        if chosen.get(key) == usual and key not in given:
            del chosen[key]
    if run.training.velocity:
        chosen["velocity"] = run.training.velocity
    elif left_open["symmetries"] == AUTO and {"mirror", "swap"} & set(run.training.symmetries):
        chosen["vectors"] = data.vectors or ()
    chosen |= {"steps": run.training.steps} if run.training.steps else {}
    chosen["seed"] = run.seed
    is_arrays = {key: key in ROLES and isinstance(value, Mapping) for key, value in chosen.items()}
    return {key: value if is_arrays[key] else plain(key, value) for key, value in chosen.items()}


def _forecaster(trained: Trained, prepared: Path, chosen: dict[str, Any]) -> Forecaster:
    model, record = Forecaster(calibrated(trained.model, prepared)), trained.record
    model.settings = chosen
    terms: dict[str, float] = next(iter(record["losses"].values()), {})
    model.curves = {t: {step: row[t] for step, row in record["losses"].items()} for t in terms}
    model.curves["validation"] = dict(sorted(record["validation"].items()))
    for split in model.config.data.trajectories.keys() - {"train"}:
        cases = cases_of(model.surrogate, read_split(prepared, split).as_recorded())
        model.scores[split] = summarize(model.surrogate, cases, f"the {split} split")
    return model.cpu()
