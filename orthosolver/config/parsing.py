"""Build our dataclasses from YAML, JSON or keywords with pydantic, and word what is wrong."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Annotated, Any, TypeAlias, TypeVar, overload

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from orthosolver.utils.errors import SettingError, suggest

T = TypeVar("T")

_LISTS = (
    *("axes", "variables", "parameters", "static", "forcing", "cycles", "periodic"),
    *("log_channels", "symmetries", "velocity", "drop", "conserve"),
)
_ARRAYS = ("points", "cells")
# By the first word of pydantic's name for an error.
_WANTED = {"int": "a whole number", "float": "a finite number", "finite": "a finite number"}
_WANTED |= {"bool": "true or false", "string": "text", "tuple": "a list in square brackets"}
_WANTED |= {"dict": "a mapping", "dataclass": "a mapping"}


def such_that(holds: Callable[[Any], object], complaint: str) -> AfterValidator:
    """A check for an `Annotated` type. `complaint` may quote the value, as `str.format` does."""

    def checked(value: T) -> T:
        if not holds(value):
            raise ValueError(complaint.format(value))
        return value

    return AfterValidator(checked)


def between(low: float, high: float) -> AfterValidator:
    return such_that(lambda n: low <= n <= high, f"must be between {low:,} and {high:,}, not {{}}")


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _storable(value: object) -> object:
    if isinstance(value, list | tuple):
        return tuple(map(_storable, value))
    if not isinstance(value, int | float | str | None):
        raise ValueError(
            f"must be a number, text, true, false, null or a list of those, not {_show(value)}"
        )
    return value


Whole: TypeAlias = Annotated[StrictInt, BeforeValidator(_whole)]  # so 1e3 is a count
Number: TypeAlias = StrictFloat | StrictInt  # so 1 stays as it is spelt
Storable: TypeAlias = Annotated[Any, AfterValidator(_storable)]  # whatever a model's file can hold


class InMemory:
    """An array that a caller gives where a file has the name of one."""

    def __init__(self, name: str, values: Any) -> None:
        self._name, self.values = name, values

    def __repr__(self) -> str:
        return self._name


class Section:
    """The base of a dataclass whose keys users type. It suggests a key for a misspelt one."""

    @model_validator(mode="wrap")
    @classmethod
    def _with_advice(cls: Any, value: Any, build: Callable[[Any], T]) -> T:
        with at_this_key():
            require_known(value if isinstance(value, dict) else (), [f.name for f in fields(cls)])
            return build(value)


@contextmanager
def at_this_key() -> Iterator[None]:
    """Inside a validator, have pydantic put its own place before the key of a SettingError."""
    try:
        yield
    except SettingError as error:
        raise ValueError(error) from None


def require_known(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise SettingError(str(key), f"unknown key; {suggest(key, known)}")


@overload
def parse(kind: type[T], value: object, key: str = "") -> T: ...


@overload
def parse(kind: object, value: object, key: str = "") -> Any: ...


def parse(kind: object, value: object, key: str = "") -> Any:
    """Build `kind` from `value`, or raise a SettingError with the dotted key and the cause."""
    try:
        return _adapter(kind).validate_python([value])[0]
    except ValidationError as error:
        found = [_explained(each, value, key) for each in error.errors()]
    # Each member of a union complains, and the one that came furthest knows best.
    raise max(found, key=lambda each: each[0])[1]


def plain(key: str, value: Any) -> Any:
    """NumPy's values as Python's, and "a,b" as a list where the key takes one."""
    if key in _LISTS and isinstance(value, str) and value != "auto":
        return [name.strip() for name in value.split(",") if name.strip()]
    if key in _ARRAYS and not isinstance(value, str | InMemory | None):
        return os.fspath(value) if isinstance(value, os.PathLike) else InMemory(key, value)
    if isinstance(value, Mapping):
        return {name: plain("", each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain("", each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Of a list, since pydantic takes no `config` for a dataclass itself."""
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid", allow_inf_nan=False))


def _explained(error: ErrorDetails, value: Any, key: str) -> tuple[tuple[int, bool], SettingError]:
    """With how far the value came: its depth, and whether it had the right form there."""
    kind, given, context, depth = error["type"], error["input"], error.get("ctx", {}), 0
    for part in error["loc"][1:]:  # among which are the names of a union's members
        if isinstance(value, dict) and part in value:
            key, value, depth = f"{key}.{part}", value[part], depth + 1
        elif isinstance(value, list | tuple) and isinstance(part, int):
            key, value, depth = f"{key}[{part}]", value[part], depth + 1
    wanted, cause = _WANTED.get(kind.partition("_")[0]), error["msg"]
    if kind == "missing":
        key, cause = f"{key}.{error['loc'][-1]}", "missing"
    elif kind == "unexpected_keyword_argument":
        cause = "unknown key"
    elif kind == "literal_error":
        choices = re.findall("'([^']*)'", context["expected"])
        cause = f"cannot be {_show(given)}; {suggest(given, choices)}"
    elif kind == "value_error":
        (cause,) = context["error"].args
        if isinstance(cause, SettingError):
            key, cause = f"{key}.{cause.key}", cause.cause
    elif wanted:
        cause = f"must be {wanted}, not {_show(given)}"
    has_form = not wanted and (kind != "literal_error" or isinstance(given, str))
    return (depth, has_form), SettingError(key.strip("."), cause)


def _show(value: object) -> str:
    names = {type(None): "empty", list: "a list", dict: "a mapping"}
    return names.get(type(value)) or repr(value)
