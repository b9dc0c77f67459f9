"""Every setting, with its type and limits, for params.yaml, `fit` and the commands alike.

The manual explains them, and profiles.yaml has the values of those that decide a training.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_type_hints

from pydantic import AfterValidator, StrictInt

from orthosolver.config.architectures import network_in
from orthosolver.config.parsing import (
    InMemory,
    Number,
    Section,
    Storable,
    Whole,
    at_this_key,
    between,
    parse,
    require_known,
    such_that,
)
from orthosolver.utils.errors import SettingError

T = TypeVar("T")

AUTO = "auto"  # in place of a value that is to come from the data
# Beside datasets' names, the keys of a value that differs between them. In `dvc exp run -S`, no
# key can start with a digit.
DIMENSIONS = {1: ("dim1", "1d"), 2: ("dim2", "2d"), 3: ("dim3", "3d")}
OTHERS = "others"


def keys_for(setting: Mapping[str, Any], dataset: str, dimensions: int) -> list[str]:
    """Those of a setting's keys that apply to a dataset, the most particular first."""
    return [key for key in (dataset, *DIMENSIONS[dimensions], OTHERS) if key in setting]


def for_dataset(setting: T | dict[str, T], dataset: str, dimensions: int) -> T:
    if not isinstance(setting, dict):
        return setting
    return setting[keys_for(setting, dataset, dimensions)[0]]


def without_auto(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != AUTO}


def unusable_axes(axes: Sequence[str]) -> str | None:
    if twice := [axis for axis in ("time", *SPACE, "point") if axes.count(axis) > 1]:
        return f"lists {twice[0]} twice"
    if axes and ("point" in axes) == bool(set(axes) & set(SPACE)):
        return "must have at least one of x, y and z, or else point for a mesh"
    return None


def with_points_as_x(axes: Sequence[Any]) -> tuple[Any, ...]:
    """The points of a mesh are read as a line is."""
    return tuple("x" if axis == "point" else axis for axis in axes)


def _usable(axes: Sequence[str]) -> Sequence[str]:
    if complaint := unusable_axes(axes):
        raise ValueError(complaint)
    return axes


def _is_glob(pattern: str) -> bool:
    parts = pattern.split("/")
    return all(part not in ("", ".", "..") and (part == "**" or "**" not in part) for part in parts)


_NO_REPEATS = such_that(lambda items: len(set(items)) == len(items), "lists an item twice")
_NOT_EMPTY = such_that(len, "must list at least one item")
_ABOVE_ZERO = such_that(lambda value: value > 0, "must be above 0, not {}")
_IS_NAME = such_that(
    re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}").fullmatch,
    "{!r} must start with a letter and have at most 64 letters, digits, _ and -",
)
_IS_ADDRESS = such_that(
    re.compile(r"https?://[^\s/?#]+[^\s?#]*").fullmatch,
    "must be the http:// or https:// address of a folder, not {!r}",
)
_IS_PATH = such_that(re.compile(r"[^\0]+").fullmatch, "must name a file or a folder, not {!r}")
_IS_ARRAY = such_that(
    lambda value: isinstance(value, str | InMemory), "must name an array or a file, not {!r}"
)
_IS_PYTHON = such_that(lambda path: path.endswith(".py"), "must name a .py file, not {!r}")
_IS_GLOB = such_that(
    _is_glob, "must be a pattern inside the folder, such as run_*.npy or **/u.h5, not {!r}"
)
_IS_ODD = such_that(lambda n: n % 2 or not n, "must be odd, or 0 for no local kernel, not {}")
_COVERS_ALL = such_that(
    lambda setting: all(keys_for(setting, "", dimensions) for dimensions in DIMENSIONS),
    f"must be one value, or have a value for each of 1d, 2d and 3d, or for {OTHERS}",
)

SpaceAxis: TypeAlias = Literal["x", "y", "z"]
Axis: TypeAlias = Literal["sample", "time", SpaceAxis, "point", "channel"]
FilePath: TypeAlias = Annotated[str, _IS_PATH]
Name: TypeAlias = Annotated[str, _IS_NAME]
ArrayName: TypeAlias = Annotated[Any, _IS_ARRAY]
Count: TypeAlias = Annotated[Whole, between(1, 100_000_000)]
Offset: TypeAlias = Annotated[Whole, between(0, 100_000_000)]
Seed: TypeAlias = Annotated[Whole, between(0, 2**32 - 1)]
FrameCount: TypeAlias = Annotated[Whole, between(1, 10_000)]
ModeCount: TypeAlias = Annotated[Whole, between(1, 64)]
Channels: TypeAlias = Annotated[tuple[str, ...], _NO_REPEATS]
Symmetry: TypeAlias = Literal["shift", "mirror", "swap"]
Step: TypeAlias = Annotated[Number, _ABOVE_ZERO]
Positive: TypeAlias = Annotated[Step, between(0, 1_000_000)]
Share: TypeAlias = Annotated[Step, between(0, 1)]
Portion: TypeAlias = Annotated[Number, between(0, 1)]
PerDataset: TypeAlias = Count | Annotated[dict[str, Count], _COVERS_ALL]
Calendar: TypeAlias = Literal[
    "standard", "gregorian", "proleptic_gregorian", "julian", "noleap", "365_day", "all_leap",
    "366_day", "360_day",
]  # fmt: skip
Cycle: TypeAlias = Literal["time_of_year", "time_of_day"]
Term: TypeAlias = Literal["prediction", "reconstruction", "orthogonality", "mi"]
Ablation: TypeAlias = Literal[Term, "all_three", "dwa"]
ReferenceKind: TypeAlias = Literal["persistence", "damped", "climatology", "linear"]
Form: TypeAlias = Literal["lean", "paper", "compact"]
Device: TypeAlias = Literal["auto", "cpu", "cuda"]
# These name DVC's stages and folders as they are spelt, so 2.0 will not do for 2.
Seeds: TypeAlias = tuple[Annotated[StrictInt, between(0, 2**32 - 1)], ...]
ModeCounts: TypeAlias = tuple[Annotated[StrictInt, between(1, 64)], ...]

# The settings that several networks take.
Width: TypeAlias = Annotated[Whole, between(2, 1024)]
Depth: TypeAlias = Annotated[Whole, between(1, 64)]
Wavenumbers: TypeAlias = Offset
KernelSize: TypeAlias = Annotated[Whole, between(0, 63), _IS_ODD]
Dilations: TypeAlias = Annotated[tuple[Annotated[Whole, between(1, 1024)], ...], _NOT_EMPTY]
HeadCount: TypeAlias = Annotated[Whole, between(1, 64)]
TokenCount: TypeAlias = Annotated[Whole, between(1, 4096)]
WindowSize: TypeAlias = Annotated[Whole, between(1, 65)]
Rank: TypeAlias = Annotated[Whole, between(1, 2048)]

SPACE: tuple[SpaceAxis, ...] = get_args(SpaceAxis)
TERMS: tuple[Term, ...] = get_args(Term)
EXTRA_TERMS = TERMS[1:]


def active_terms(K: int, dropped: Collection[str]) -> tuple[Term, ...]:
    """A single basis has no other to be orthogonal to, so at K = 1 that term leaves too."""
    dropped = (*dropped, *EXTRA_TERMS) if "all_three" in dropped else dropped
    return tuple(t for t in TERMS if t not in dropped and (K > 1 or t != "orthogonality"))


@dataclass(frozen=True, kw_only=True)
class Reading(Section):
    """How to read a file. What is left out is as the file itself says, where it does."""

    glob: Annotated[str, _IS_GLOB] | None = None
    variables: Channels = ()
    axes: Annotated[tuple[Axis, ...], AfterValidator(_usable)] = ()
    parameters: Channels | None = None
    static: Channels | None = None
    forcing: Channels = ()
    group: str | None = None
    join: Literal["runs", "frames", "variables"] | None = None
    shape: tuple[Count, ...] = ()
    spacing: Step | dict[SpaceAxis, Step] | None = None
    time_step: Step | None = None
    units: dict[str, str] | None = None
    calendar: Calendar | None = None
    vectors: tuple[tuple[str, ...], ...] | None = None
    fill_value: Number | None = None
    mask: str | None = None
    weights: str | None = None
    points: ArrayName | None = None
    cells: ArrayName | None = None
    rename: dict[str, str] | None = None
    same_domain: bool = False


@dataclass(frozen=True)
class LocalFile(Reading):
    path: FilePath
    periodic: bool | dict[SpaceAxis, bool] | None = None
    split: Literal["trajectories", "time"] | None = None
    gap: Offset | None = None
    windows: Literal["first", "all"] = "first"
    cycles: Annotated[tuple[Cycle, ...], _NO_REPEATS] = ()
    noise: Annotated[Number, between(0, 1e15)] | None = None


@dataclass(frozen=True)
class Split(Section):
    validation: Share = 0.1
    test: Share = 0.2

    def __post_init__(self) -> None:
        if self.validation + self.test >= 1:
            raise SettingError("test", "validation and test together leave nothing to train on")


@dataclass(frozen=True)
class Download(Section):
    mode: Literal["whole", "ranges"] = "whole"
    mirror: Annotated[str, _IS_ADDRESS] | None = None
    folder: str | None = None


@dataclass(frozen=True, kw_only=True)
class Data(Section):
    source: Literal["simulate", "pdebench"] = "simulate"
    local: dict[Name, LocalFile] = field(default_factory=dict)
    seed: Seed = 0
    frames_in: FrameCount = 10
    frames_out: FrameCount | Literal["rest"] = 10
    split: Split = Split()
    first_frame: Offset = 0
    time_stride: PerDataset = 1
    space_stride: PerDataset | None = None
    download: Download = Download()
    test_files: dict[Name, FilePath] = field(default_factory=dict)


@dataclass(frozen=True)
class Size(Section):
    trajectories: PerDataset
    points: PerDataset


@dataclass(frozen=True)
class Encoding(Section):
    """The form in which a network reads and predicts frames."""

    frames_read: FrameCount
    predicts: Literal["frame", "increment"]
    coordinates: Literal["all", "nonperiodic"]
    patch: Annotated[Whole, between(1, 64)] = 1
    log_channels: Channels = ()
    positive: bool = True
    headroom: Annotated[Number, between(1, 1000)] = 1


@dataclass(frozen=True)
class Train(Section):
    steps: Count | None
    epochs: Count | None
    batch_size: Count
    tile: Offset
    focus: Annotated[Number, between(0, 4)]
    optimizer: Literal["adamw", "soap"]
    soap_kernels: bool
    lr: Positive
    muon_lr: Positive | None
    weight_decay: Portion
    schedule: Literal["linear", "cosine"]
    warmup: Annotated[Number, between(0, 0.5)]
    clip: Positive
    error: Literal["relative", "balanced"]
    input_noise: Annotated[Number, between(0, 10)]
    noisy_share: Share
    targets: Literal["scored", "all"]
    symmetries: Annotated[tuple[Symmetry, ...], _NO_REPEATS]
    velocity: Channels
    floor: Literal["none", "auto", ReferenceKind]
    conserve: bool | Channels
    damping: Portion
    damping_slack: Portion
    scale_by_activity: bool
    validations: Count
    precision: Literal["float32", "bfloat16"]
    compile: bool
    processes: Annotated[Whole, between(1, 1024)]

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.epochs is None):
            raise SettingError("steps", "set either steps or epochs, and not both")
        if self.batch_size % self.processes:
            raise SettingError(
                "batch_size", f"{self.batch_size} does not split among {self.processes} processes"
            )


ENCODING = tuple(each.name for each in fields(Encoding))
TRAINING = tuple(each.name for each in fields(Train))
# The keys of `train` that may be `auto`: those that come from the data, and the others.
FROM_THE_DATA = ("batch_size", "tile", "focus", "symmetries", "damping", "scale_by_activity")
AUTOMATIC = (*FROM_THE_DATA, "lr", "input_noise", "noisy_share")


@dataclass(frozen=True)
class Weights(Section):
    prediction: Positive
    reconstruction: Positive
    orthogonality: Positive
    mi: Positive


@dataclass(frozen=True)
class Dwa(Section):
    temperature: Positive
    period: Count | Literal["epoch"]


@dataclass(frozen=True)
class Club(Section):
    width: Width
    lr: Positive
    steps: Annotated[Whole, between(1, 1000)]
    share_of_points: Share


@dataclass(frozen=True)
class Objective(Section):
    weights: Weights
    scale_by_prediction: bool
    every: Annotated[Whole, between(1, 100)]
    dwa: Dwa
    club: Club


def _some_of(kind: type, automatic: Collection[str], *, and_others: bool = False) -> AfterValidator:
    """For a section that gives any of the keys of `kind`, each with one value or one by dataset."""
    hints = get_type_hints(kind, include_extras=True)

    def one(key: str, value: Any, place: str) -> Any:
        if isinstance(value, dict) and place == key:
            return {name: one(key, each, f"{key}.{name}") for name, each in value.items()}
        is_open = value == AUTO and key in automatic
        return value if is_open else parse(hints.get(key, Storable), value, place)

    def checked(section: dict[str, Any]) -> dict[str, Any]:
        with at_this_key():
            require_known(() if and_others else section, hints)
            return {key: one(key, value, key) for key, value in section.items()}

    return AfterValidator(checked)


# Its keys beyond the encoding's are the settings of the network's class, which checks them.
Network: TypeAlias = Annotated[dict[str, Any], _some_of(Encoding, ENCODING, and_others=True)]


@dataclass(frozen=True, kw_only=True)
class Profile(Section):
    """Any of the settings that decide a training. It is laid over others, which give the rest."""

    size: Annotated[dict[str, Any], _some_of(Size, ())] = field(default_factory=dict)
    encoding: Annotated[dict[str, Any], _some_of(Encoding, ENCODING)] = field(default_factory=dict)
    networks: dict[Name, Network] = field(default_factory=dict)
    train: Annotated[dict[str, Any], _some_of(Train, AUTOMATIC)] = field(default_factory=dict)
    objective: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model(Section):
    K: ModeCount
    form: Form = "lean"


@dataclass(frozen=True)
class Loss(Section):
    drop: Annotated[tuple[Term, ...], _NO_REPEATS] = ()


@dataclass(frozen=True)
class Ablate(Section):
    K: Annotated[ModeCounts, _NO_REPEATS]
    drop: Annotated[tuple[Ablation, ...], _NO_REPEATS]
    equal_weights: bool = False
    claims: bool | None = None


@dataclass(frozen=True)
class OwnModel(Section):
    source: Annotated[FilePath, _IS_PYTHON]
    network: str  # a class in that file


@dataclass(frozen=True, kw_only=True)
class Params(Profile):
    """params.yaml. Its top level is the last profile to be laid over the others."""

    profile: Name
    datasets: Annotated[tuple[Name, ...], _NOT_EMPTY, _NO_REPEATS]
    baselines: Annotated[tuple[Name, ...], _NO_REPEATS]
    seeds: Annotated[Seeds, _NOT_EMPTY, _NO_REPEATS]
    device: Device = "auto"
    model: Model
    ablate: Ablate
    loss: Loss = Loss()
    data: Data = field(default_factory=Data)
    profiles: dict[Name, Profile] = field(default_factory=dict)
    own_models: dict[Name, OwnModel] = field(default_factory=dict)

    def network_of(self, name: str) -> str:
        """The section of `networks`, and the class, for a model of the pipeline."""
        return network_in(self.model.form, self.profile) if name == "orthosolver" else name
