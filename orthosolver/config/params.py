"""Read params.yaml, and lay its settings over those of its profile."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orthosolver.config.architectures import FORMS, LEAN, network_in
from orthosolver.config.parsing import parse
from orthosolver.config.schema import (
    DIMENSIONS,
    ENCODING,
    Model,
    Objective,
    Params,
    Profile,
    Size,
    for_dataset,
    keys_for,
)
from orthosolver.utils.errors import OrthoSolverError, SettingError, one_line, suggest

DEFAULT_PROFILE = "auto"
_LENGTHS = ("steps", "epochs")


class Stated(NamedTuple):
    """The settings of one network on one dataset. Some may still be `auto`."""

    encoding: dict[str, Any]
    network: dict[str, Any]
    training: dict[str, Any]
    objective: Objective


def load_params(path: Path) -> Params:
    content = read_yaml(path.read_bytes(), path)
    if isinstance(content, dict) and content.get("profiles") and "train" not in content:
        raise OrthoSolverError(
            f"{path}: has no `train` at its top level, so it is from an earlier release; follow "
            '"Upgrade a project" in CHANGELOG.md'
        )
    try:
        params = parse(Params, _as_a_profile(content) if isinstance(content, dict) else content)
        profiles_of(params)
    except SettingError as error:
        raise OrthoSolverError(f"{path}: {_as_typed(error, content)}") from None
    return params


def read_yaml(text: str | bytes, place: object) -> Any:
    """With DVC's own reader, for which 1e-3 is a number and `no` is text."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise OrthoSolverError(f"{place}: {one_line(error)}") from None


@functools.cache
def shipped_profiles() -> dict[str, Profile]:
    path = Path(__file__).with_name("profiles.yaml")
    return parse(dict[str, Profile], read_yaml(path.read_bytes(), path))


def profiles_named(name: str, own: Mapping[str, Profile] | None = None) -> list[Profile]:
    """The default, the package's of that name, and the user's `own`, of which the later win."""
    shipped, own = shipped_profiles(), own or {}
    if name not in shipped and name not in own:
        advice = suggest(name, [*shipped, *own])
        raise SettingError("profile", f"no profile is named {name}; {advice}")
    return [shipped[DEFAULT_PROFILE], *(each[name] for each in (shipped, own) if name in each)]


def profiles_of(params: Params) -> list[Profile]:
    return [*profiles_named(params.profile, params.profiles), params]


def stated_in(profiles: Sequence[Profile], network: str, dataset: str, dimensions: int) -> Stated:
    where = (dataset, dimensions)
    sections = (s for each in profiles for s in (each.encoding, each.networks.get(network, {})))
    own = _overlaid(sections, *where)
    objective: Any = functools.reduce(_merged, (each.objective for each in profiles))
    return Stated(
        {key: value for key, value in own.items() if key in ENCODING},
        {key: value for key, value in own.items() if key not in ENCODING},
        _overlaid((each.train for each in profiles), *where),
        parse(Objective, objective, "objective"),
    )


def default_settings() -> Stated:
    return stated_in(profiles_named(DEFAULT_PROFILE), "orthosolver", "", 1)


def size_in(profiles: Sequence[Profile], dataset: str) -> Size:
    """For each number of dimensions, since that of a user's file is not known yet."""
    by_dimension = {
        keys[0]: _overlaid((each.size for each in profiles), dataset, dimensions)
        for dimensions, keys in DIMENSIONS.items()
    }
    return Size(*({k: v[each.name] for k, v in by_dimension.items()} for each in fields(Size)))


def _overlaid(sections: Iterable[dict[str, Any]], dataset: str, dimensions: int) -> dict[str, Any]:
    """A mapping that says nothing of this dataset leaves a key as it was."""
    values: dict[str, Any] = {}
    for section in sections:
        given = {
            key: for_dataset(setting, dataset, dimensions)
            for key, setting in section.items()
            if not isinstance(setting, dict) or keys_for(setting, dataset, dimensions)
        }
        is_a_length = any(given.get(key) and key in values for key in _LENGTHS)
        values |= dict.fromkeys(_LENGTHS * is_a_length) | given
    return values


def _merged(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: _merged(lower.get(key), value) for key, value in upper.items()}


def _as_a_profile(content: dict[str, Any]) -> dict[str, Any]:
    """At the top level, null leaves a key to the profile, and `model` has the settings of
    OrthoSolver's section of `networks` too."""
    content = dict(content)
    for name in ("size", "encoding", "train", "objective"):
        if isinstance(section := content.get(name) or {}, dict):
            content[name] = {key: value for key, value in section.items() if value is not None}
    if settings := _network_keys(content):
        model = content["model"]
        form = model["form"] if model.get("form") in [*FORMS] else LEAN  # `Model` refuses others
        name = network_in(form, str(content.get("profile")))
        given = {key: model[key] for key in settings if model[key] is not None}
        content["networks"] = _merged(content.get("networks") or {}, {name: given})
        content["model"] = {key: value for key, value in model.items() if key not in settings}
    return content


def _network_keys(content: Any) -> list[str]:
    model = content.get("model") if isinstance(content, dict) else None
    own = [each.name.lower() for each in fields(Model)]
    return [key for key in model if str(key).lower() not in own] if isinstance(model, dict) else []


def _as_typed(error: SettingError, content: Any) -> str:
    """A key that was moved from `model` is named as it stands there."""
    keys = "|".join(re.escape(str(key)) for key in _network_keys(content)) or "$"
    ours = "|".join(FORMS.values())
    return re.sub(rf"^networks\.({ours})\.(?=({keys})\b)", "model.", str(error))
