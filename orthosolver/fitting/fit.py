"""`orthosolver.fit`."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch

from orthosolver.analysis.summary import summarize
from orthosolver.config import schema
from orthosolver.config.architectures import COMPACT, SHIPPED
from orthosolver.config.by_dataset import AUTO
from orthosolver.config.defaults import EVEN_NOISE, RECIPE
from orthosolver.config.parse import parse, plain
from orthosolver.data.given_inputs import ROLES
from orthosolver.data.prepared import read_description, read_split
from orthosolver.data.readers.memory import Source
from orthosolver.data.trained_on import with_earlier
from orthosolver.fitting import fine_tuning
from orthosolver.fitting.calibrating import calibrated
from orthosolver.fitting.keywords import Keywords, named_as_keywords
from orthosolver.fitting.preparing import prepare_for_fit
from orthosolver.fitting.resolving import NOT_FOR_CODES, Wishes
from orthosolver.fitting.search import within_minutes
from orthosolver.fitting.selection import Selection
from orthosolver.fitting.traits import Traits
from orthosolver.fitting.trials import Trials
from orthosolver.forecast.ensemble import Ensemble
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.loading import load
from orthosolver.forecast.networks import NetworkClass, settings_of, shipped_class
from orthosolver.forecast.scoring import cases_of
from orthosolver.support.device import torch_left_as_found, use_device
from orthosolver.support.errors import OrthoSolverError, SettingError, suggest
from orthosolver.support.progress import without_progress
from orthosolver.support.scratch import temporary_folder
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.request import Request
from orthosolver.training.run import Trained


def fit(
    data: Source,
    *,
    model: str | NetworkClass = "orthosolver",
    axes: str | Sequence[str] | None = None,
    periodic: bool | str | Sequence[str] | Sequence[bool] | Mapping[str, bool] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    start_from: str | os.PathLike[str] | Forecaster | None = None,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    verbose: bool = True,
    **settings: Any,
) -> Forecaster:
    """Train a model on `data`. It comes back on the CPU, with `curves`, `scores` and `settings`.

    `data` is a path, an array, a dictionary of arrays, an xarray or a pandas object, or a list of
    runs or of frames. Without `axes`, an array is (sample, time, *space, channel), and one channel
    needs no axis. The model remembers the layout, and its methods take the same.

    `model` is a network's name, or a class of your own. Give the number of `steps`, which is 1,000
    by default, or of `minutes`. `start_from` is a model, its file or a pretrained one's name, to
    fine-tune. `parameters`, `static` and `forcing` name arrays in `data`, or are dictionaries of
    arrays, such as `parameters={"nu": viscosities}`.

    `settings` are the keys of params.yaml, such as `K=6`, `lr=0.003` or `variables=["u"]`. What you
    leave out comes from the data, and is printed in a form that repeats the run.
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
        trained = fit_as_told(
            data,
            {key: value for key, value in given.items() if value is not None},
            model=model,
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
    minutes: float | None,
    start_from: str | os.PathLike[str] | Forecaster | None,
    seed: int,
    device: str,
    announce: Callable[[dict[str, Any]], None],
    checkpoint_for: Callable[[Path, Request], Checkpoint] | None = None,
) -> Forecaster:
    """`announce` gets the settings before the training starts."""
    began = time.monotonic()
    with torch_left_as_found(), named_as_keywords(), temporary_folder() as temporary:
        start = _start(start_from, model)
        name, own = (start.blueprint.architecture, start.own_class) if start else _network(model)
        keywords = Keywords.of(given, own or shipped_class(name))
        _require_one_length(keywords, minutes)
        seed = parse(schema.Seed, plain("seed", seed), "seed")
        choice: schema.Device = parse(schema.Device, str(device), "device")
        use_device(choice, "device")
        if start:
            fine_tuning.require_same_network(keywords, start.blueprint)
        prepared = Path(temporary, "prepared")
        settled = prepare_for_fit(
            source, keywords, prepared, start.blueprint.data if start else None
        )
        wishes = replace(_wishes(name, own, keywords, prepared, start), seed=seed, device=choice)
        traits = Traits(prepared)
        if minutes:
            searched = within_minutes(Trials(wishes, traits, start), began, minutes)
            settled, wishes = settled | searched, wishes.changed(searched)

        def announce_sizes(request: Request) -> None:
            # What the trained network may yet refute is left open, as it is in this run.
            of_turns = ("velocity", "vectors") if "symmetries" in request.guessed else ()
            guesses = {*request.guessed, *of_turns}
            chosen = _chosen(given, settled, request, wishes)
            announce({k: v for k, v in chosen.items() if k in given or k not in guesses})

        for_request = partial(checkpoint_for, prepared) if checkpoint_for else None
        best = Selection(wishes, traits, f"train {name}", start, for_request).best(announce_sizes)
        chosen = _chosen(given, settled | best.changes, best.request, wishes)
        fitted = _forecaster(best.trained, own, prepared, chosen)
        fitted.maps = with_earlier(fitted.maps, start.maps) if start else fitted.maps
        return fitted


def outcome(model: Forecaster) -> str:
    scores = model.scores["validation"]
    if scores["rel_l2"] is None:
        return "A validation rollout turned NaN or infinite."
    return (
        f"Validation error: {scores['rel_l2']:.3g} over {model.blueprint.data.frames_out} frames, "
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
    if model not in SHIPPED:
        raise SettingError("model", f"cannot be {model!r}; {suggest(model, SHIPPED)}")
    return model, None


def _start(
    start_from: str | os.PathLike[str] | Forecaster | None, model: str | NetworkClass
) -> Forecaster | None:
    if start_from is None:
        return None
    name, own = _network(model)
    start = start_from if isinstance(start_from, Forecaster) else load(start_from, own)
    if not own and name not in ("orthosolver", start.blueprint.architecture):
        raise SettingError("model", f"is {name}, but start_from is {start.blueprint.architecture}")
    if isinstance(start, Ensemble):
        raise SettingError("start_from", "is an ensemble; fine-tune each of its members")
    if start.is_compact:
        raise SettingError(
            "start_from", "is compact, and such a model cannot be fine-tuned; train a new one"
        )
    return start


def _require_one_length(keywords: Keywords, minutes: float | None) -> None:
    lengths: list[str] = [key for key in ("steps", "epochs") if key in keywords.recipe]
    if minutes is not None:
        parse(schema.Positive, plain("minutes", minutes), "minutes")
        lengths.append("minutes")
    if len(lengths) > 1:
        raise OrthoSolverError(f"give {lengths[0]} or {lengths[1]}, and not both")


def _wishes(
    name: str,
    own: NetworkClass | None,
    keywords: Keywords,
    prepared: Path,
    start: Forecaster | None,
) -> Wishes:
    for key in NOT_FOR_CODES if name == COMPACT and not own else ():
        if keywords.recipe.get(key, AUTO) not in (AUTO, 0):
            raise SettingError(key, "acts on frames, and the compact form evolves only numbers")
    data = read_description(prepared)
    recipe = RECIPE | ({"steps": None} if "epochs" in keywords.recipe else {})
    recipe |= EVEN_NOISE if name == COMPACT or "input_noise" in keywords.recipe else {}
    recipe |= {"lr": fine_tuning.LEARNING_RATE} if start else {}
    has_stencil = not own and "dilations" in settings_of(shipped_class(name))
    return Wishes(
        architecture=name,
        kind=own,
        framing=dict.fromkeys(("predicts", *schema.Section.automatic), AUTO) | keywords.framing,
        settings=({"dilations": AUTO} if has_stencil else {}) | keywords.settings,
        recipe=recipe | keywords.recipe,
        objective=keywords.objective,
        dropped=keywords.dropped,
        start=fine_tuning.continued(start.blueprint, data) if start else None,
    )


def _chosen(
    given: Mapping[str, Any], settled: dict[str, Any], request: Request, wishes: Wishes
) -> dict[str, Any]:
    """The keywords that repeat the run: those given, and those from the data or the clock."""
    blueprint, data = request.blueprint, request.blueprint.data
    wrapping = [axis.role for axis, on in zip(data.meaning.axes, data.periodic, strict=True) if on]
    chosen: dict[str, Any] = (
        {}
        if wishes.architecture == "orthosolver"
        else {"model": wishes.kind or wishes.architecture}
    )
    chosen |= {**given, **settled, "periodic": wrapping}
    left_open = {key: wishes.recipe[key] for key in schema.Train.automatic} | (
        {} if wishes.start else wishes.framing | wishes.settings
    )
    values = vars(request.recipe) | vars(blueprint.framing) | blueprint.settings
    chosen |= {
        key: values[key] for key, wish in left_open.items() if wish == AUTO and key in values
    }
    if not blueprint.framing.log_channels and "positive" not in given:
        chosen.pop("positive", None)
    if request.recipe.velocity:
        chosen["velocity"] = request.recipe.velocity
    elif left_open["symmetries"] == AUTO and {"mirror", "swap"} & set(request.recipe.symmetries):
        chosen["vectors"] = data.meaning.vectors or ()
    chosen |= {"steps": request.recipe.steps} if request.recipe.steps else {}
    chosen["seed"] = request.seed
    is_arrays = {key: key in ROLES and isinstance(value, Mapping) for key, value in chosen.items()}
    return {key: value if is_arrays[key] else plain(key, value) for key, value in chosen.items()}


def _forecaster(
    trained: Trained, own: NetworkClass | None, prepared: Path, chosen: dict[str, Any]
) -> Forecaster:
    model, record = calibrated(trained.model, own, prepared), trained.record
    model.settings = chosen
    terms: dict[str, float] = next(iter(record["losses"].values()), {})
    model.curves = {t: {step: row[t] for step, row in record["losses"].items()} for t in terms}
    model.curves["validation"] = dict(sorted(record["validation"].items()))
    for split in model.blueprint.data.trajectories.keys() - {"train"}:
        cases = cases_of(model, read_split(prepared, split))
        model.scores[split] = summarize(model, cases, f"the {split} split")
    return model.cpu()
