"""Turn plain YAML or JSON values into dataclasses, checked against their annotations."""

import functools
import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from orthosolver.config.by_dataset import AUTO, ByDataset, covers_dimensions
from orthosolver.support.errors import SettingError, suggest

T = TypeVar("T")

_LISTS = (
    *("axes", "variables", "parameters", "static", "forcing", "cycles", "periodic"),
    *("log_channels", "symmetries", "velocity", "drop", "conserve"),
)


@dataclass(frozen=True)
class Between:
    """Inclusive bounds on a number."""

    low: float
    high: float

    def __call__(self, value: float) -> str | None:
        if self.low <= value <= self.high:
            return None
        return f"must be between {self.low:,} and {self.high:,}, not {value}"


@overload
def parse(kind: type[T], value: object, key: str = "") -> T: ...


@overload
def parse(kind: object, value: object, key: str = "") -> Any: ...


def parse(kind: object, value: object, key: str = "") -> Any:
    """Build `kind` from `value`, or raise a SettingError with the dotted key and the cause.

    `Annotated` metadata are checks: each takes the value and returns a complaint or None.
    """
    return _parse(kind, value, key)


def plain(key: str, value: Any) -> Any:
    """NumPy's values as Python's, and "a,b" as a list where the key takes one."""
    if key in _LISTS and isinstance(value, str) and value != "auto":
        return [name.strip() for name in value.split(",") if name.strip()]
    if isinstance(value, Mapping):
        return {name: plain("", each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain("", each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _parse(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return _parse_plain(value, key)
    if origin is Annotated:
        parsed = _parse(arguments[0], value, key)
        for check in arguments[1:]:
            if complaint := check(parsed):
                raise SettingError(key, complaint)
        return parsed
    if origin in (Union, UnionType):
        return _parse(_closest(arguments, value), value, key)
    if origin is Literal:
        if value not in arguments:
            raise SettingError(key, f"cannot be {_show(value)}; {suggest(value, arguments)}")
        return value
    if origin is tuple:
        _expect(isinstance(value, list | tuple), "a list in square brackets", value, key)
        return tuple(_parse(arguments[0], item, f"{key}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        _expect(isinstance(value, dict), "a mapping", value, key)
        return {
            _parse(arguments[0], name, _join(key, name)): _parse(
                arguments[1], item, _join(key, name)
            )
            for name, item in value.items()
        }
    if origin is ByDataset:
        return _parse_by_dataset(arguments[0], value, key)
    if is_dataclass(kind):
        return _parse_dataclass(kind, value, key)
    return _parse_scalar(kind, value, key)


def _fields(kind: Any, value: Any, key: str) -> dict[str, Any]:
    """The annotation of each field of a dataclass, once `value` is known to have the right keys."""
    hints = _hints_of(kind)
    _expect(isinstance(value, dict), f"a mapping with the keys {', '.join(hints)}", value, key)
    hints = {field.name: hints[field.name] for field in fields(kind)}
    for name in value:
        if name not in hints and not getattr(kind, "has_other_keys", False):
            raise SettingError(_join(key, name), f"unknown key; {suggest(name, hints)}")
    for field in fields(kind):
        if field.name not in value and field.default is field.default_factory is MISSING:
            raise SettingError(_join(key, field.name), "missing")
    return hints


def _parse_dataclass(kind: Any, value: Any, key: str) -> Any:
    hints = _fields(kind, value, key)
    parsed = {name: _parse(hints[name], item, _join(key, name)) for name, item in value.items()}
    try:
        return kind(**parsed)
    except SettingError as error:  # from __post_init__, which knows only its own keys
        raise SettingError(_join(key, error.key), error.cause) from None


def _parse_by_dataset(kind: Any, value: Any, key: str) -> ByDataset[Any]:
    hints, parsed = _fields(kind, value, key), {}

    def one(name: str, item: Any, place: str) -> Any:
        is_left_open = item == AUTO and name in kind.automatic
        return item if is_left_open else _parse(hints.get(name, Any), item, place)

    for name, item in value.items():
        place = _join(key, name)
        if not isinstance(item, dict):
            parsed[name] = one(name, item, place)
            continue
        parsed[name] = {of: one(name, each, _join(place, of)) for of, each in item.items()}
        is_required = name in hints and not hasattr(kind, name)
        if is_required and (complaint := covers_dimensions(item)):
            raise SettingError(place, complaint)
    return ByDataset(kind, key, parsed)  # its checks across keys wait for a dataset


def _parse_plain(value: Any, key: str) -> Any:
    """Whatever a model file can hold."""
    if isinstance(value, list | tuple):
        return tuple(_parse_plain(item, f"{key}[{i}]") for i, item in enumerate(value))
    is_plain = isinstance(value, int | float | str | NoneType)
    _expect(is_plain, "a number, text, true, false, null or a list of those", value, key)
    return value


def _parse_scalar(kind: Any, value: Any, key: str) -> Any:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    if kind is float:
        _expect(is_number, "a finite number", value, key)
    elif kind is int:
        # 1e3 is a count, but list items name DVC stages and folders as they are spelt.
        whole = type(value) is int or (is_number and value % 1 == 0 and not key.endswith("]"))
        _expect(whole, "a whole number", value, key)
        return int(value)
    else:
        wanted = {bool: "true or false", str: "text", NoneType: "null"}[kind]
        _expect(type(value) is kind, wanted, value, key)
    return value


@functools.cache
def _hints_of(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _closest(options: tuple[Any, ...], value: object) -> Any:
    """The member of a union that has the form of `value`, else its first."""
    form = {dict: dict, list: tuple, tuple: tuple, str: Literal, NoneType: NoneType}.get(
        type(value)
    )
    for option in options:
        bare = get_args(option)[0] if get_origin(option) is Annotated else option
        if (get_origin(bare) or bare) is form:
            return option
    return options[0]


def _expect(holds: bool, wanted: str, value: object, key: str) -> None:
    if not holds:
        raise SettingError(key, f"must be {wanted}, not {_show(value)}")


def _show(value: object) -> str:
    names = {NoneType: "empty", list: "a list", dict: "a mapping"}
    return names.get(type(value)) or repr(value)


def _join(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)
