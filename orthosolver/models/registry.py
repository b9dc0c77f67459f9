"""Find the class of a network, and the settings that it takes.

A class describes itself. Its keywords are its settings, with their limits and defaults, and it may
have `by_dimension`, for defaults that differ in 1D, 2D and 3D.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeAlias

from torch import nn

from orthosolver.config.architectures import FORMS, LEAN, PAPER, home_of
from orthosolver.config.parsing import Storable, parse
from orthosolver.config.schema import ENCODING
from orthosolver.utils.errors import OrthoSolverError, SettingError, suggest

NetworkClass: TypeAlias = Callable[..., nn.Module]

_POSITIONAL = 3  # in_channels, out_channels and periodic
_OFFERED = (*ENCODING, "grid", "block", "mesh")  # which are no settings


def shipped_class(architecture: str) -> NetworkClass:
    module, name = home_of(architecture)
    network_class: NetworkClass = getattr(import_module(module), name)
    return network_class


def settings_of(network_class: NetworkClass) -> dict[str, inspect.Parameter]:
    later = list(inspect.signature(network_class).parameters.values())[_POSITIONAL:]
    named = (each for each in later if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return {each.name: each for each in named if each.name not in _OFFERED}


def defaults_of(network_class: NetworkClass) -> dict[str, Any]:
    return {
        key: p.default for key, p in settings_of(network_class).items() if p.default is not p.empty
    }


def of_another_form(network_class: NetworkClass, key: str) -> str | None:
    """Advice on a key that the lean form lacks, if the paper's takes it."""
    is_lean = network_class is shipped_class(FORMS[LEAN])
    is_taken = is_lean and key in settings_of(shipped_class(PAPER))
    return f"it belongs to the form `{PAPER}`" if is_taken else None


def checked_setting(network_class: NetworkClass, key: str, value: Any, *, is_own: bool) -> Any:
    """Of a user's annotations, only the plainest are held to."""
    settings = settings_of(network_class)
    if key not in settings:
        advice = of_another_form(network_class, key) or suggest(key, [*settings, *ENCODING])
        raise SettingError(key, f"{network_class.__name__} has no such setting; {advice}")
    hint = settings[key].annotation
    is_held_to = not is_own or (hint in (int, float, bool, str) and value is not None)
    return parse(hint if is_held_to else Storable, value, key)


def checked_settings(
    network_class: NetworkClass, given: Mapping[str, Any], *, is_own: bool
) -> dict[str, Any]:
    """For a class of ours, with every default, so that a stored model never depends on them."""
    settings = {
        key: checked_setting(network_class, key, each, is_own=is_own) for key, each in given.items()
    }
    if is_own:
        return settings
    settings = defaults_of(network_class) | settings
    if settings.get("fourier_modes") == 0 and not settings.get("local_taps"):
        raise SettingError("fourier_modes", "can be 0 only beside a local kernel")
    if (heads := settings.get("heads")) and settings["width"] % heads:
        raise SettingError("heads", f"{heads} do not divide the width, {settings['width']}")
    return settings


def takes_a_mesh(network_class: NetworkClass) -> bool:
    """Of a class of ours. Those with POD's modes need no neighbours."""
    return not {"mesh", "rank"}.isdisjoint(inspect.signature(network_class).parameters)


def build_network(
    network_class: NetworkClass,
    in_channels: int,
    out_channels: int,
    periodic: Sequence[bool],
    offered: Mapping[str, Any],
) -> nn.Module:
    """Of the `offered` keywords, the class gets those that it names."""
    signature, arguments = inspect.signature(network_class), (in_channels, out_channels, periodic)
    options = {key: value for key, value in offered.items() if key in signature.parameters}
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise OrthoSolverError(
            f"{network_class.__name__} must take in_channels, out_channels and periodic, and any "
            f"more from its settings: {error}"
        ) from None
    return network_class(*arguments, **options)
