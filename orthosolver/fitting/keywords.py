"""Sort the keywords of `fit`, which are the keys of params.yaml without their sections."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from typing import Any

from orthosolver.config import schema
from orthosolver.config.defaults import OBJECTIVE
from orthosolver.config.parse import parse, plain
from orthosolver.data.given_inputs import ROLES
from orthosolver.forecast.networks import NetworkClass, settings_of
from orthosolver.support.errors import OrthoSolverError, SettingError, suggest

ENTRY = tuple(each.name for each in fields(schema.LocalFile) if each.name != "path")
WINDOWS = ("frames_in", "frames_out", "first_frame", "time_stride", "space_stride")
SHARES = ("validation", "test")
RECIPE = tuple(each.name for each in fields(schema.Train) if each.name != "processes")
LOSSES = ("objective", "drop")
_SECTIONS = re.compile(
    r"(params\.yaml: )?(the profile's )?\b(data\.local\.\w+|data(\.split)?|train|networks\.\w+)\."
    rf"(?=({'|'.join([*ENTRY, *WINDOWS, *SHARES, *RECIPE, *schema.FRAMING])})\b)|^networks\.\w+\."
)


@dataclass(frozen=True)
class Keywords:
    entry: dict[str, Any]
    windows: dict[str, Any]
    shares: dict[str, Any]
    framing: dict[str, Any]
    settings: dict[str, Any]
    recipe: dict[str, Any]
    losses: dict[str, Any]
    inputs: dict[
        Any, Mapping[str, Any]
    ]  # parameters, static fields and forcings that come as arrays

    @classmethod
    def of(cls, given: Mapping[str, Any], kind: NetworkClass) -> "Keywords":
        """Where a class has a setting of the same name as one of ours, the class gets it."""
        own = tuple(settings_of(kind))
        losses = LOSSES if hasattr(kind, "objective") else ()
        groups = {"settings": own, "entry": ENTRY, "windows": WINDOWS, "shares": SHARES}
        groups |= {"framing": schema.FRAMING, "recipe": RECIPE, "losses": losses}
        parts: dict[str, dict[str, Any]] = {name: {} for name in groups}
        parts["inputs"] = {
            k: v for k, v in given.items() if k in ROLES and k not in own and isinstance(v, Mapping)
        }
        for key, value in given.items():
            if key in parts["inputs"]:
                continue
            home = next((name for name, keys in groups.items() if key in keys), None)
            if home is None:
                advice = suggest(key, [key for keys in groups.values() for key in keys], len(own))
                raise SettingError(key, f"is no setting of fit or of {kind.__name__}; {advice}")
            parts[home][key] = plain(key, value)
        return cls(**parts)

    @property
    def objective(self) -> schema.Objective:
        """It may give only the keys that differ."""
        return parse(
            schema.Objective,
            _merged(asdict(OBJECTIVE), self.losses.get("objective", {})),
            "objective",
        )

    @property
    def dropped(self) -> tuple[str, ...]:
        return parse(tuple[schema.Ablation, ...], self.losses.get("drop", ()), "drop")


@contextmanager
def named_as_keywords() -> Iterator[None]:
    """Messages name a setting without its section of params.yaml."""
    try:
        yield
    except OrthoSolverError as error:
        error.args = (_SECTIONS.sub("", str(error)),)
        raise


def _merged(defaults: Any, given: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    return defaults | {key: _merged(defaults.get(key), value) for key, value in given.items()}
