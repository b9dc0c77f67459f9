"""Every key of params.yaml, with its type and limits. The manual explains them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Literal, TypeAlias, get_args

from orthosolver.config.by_dataset import ByDataset, covers_dimensions
from orthosolver.config.parse import Between
from orthosolver.support.errors import SettingError, suggest


def _is_name(name: str) -> str | None:
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        return None
    return f"{name!r} must start with a letter and have at most 64 letters, digits, _ and -"


def _has_no_repeats(items: tuple[object, ...]) -> str | None:
    return "lists an item twice" if len(set(items)) < len(items) else None


def _is_not_empty(items: tuple[object, ...]) -> str | None:
    return None if items else "must list at least one item"


def _is_positive(value: float) -> str | None:
    return None if value > 0 else f"must be above 0, not {value}"


def _is_web_address(url: str) -> str | None:
    if re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        return None
    return f"must be the http:// or https:// address of a folder, not {url!r}"


def _is_path(path: str) -> str | None:
    return None if path and "\0" not in path else f"must name a file or a folder, not {path!r}"


def _is_python_file(path: str) -> str | None:
    return None if path.endswith(".py") else f"must name a .py file, not {path!r}"


def _is_glob(pattern: str) -> str | None:
    parts = pattern.split("/")
    if all(part not in ("", ".", "..") and (part == "**" or "**" not in part) for part in parts):
        return None
    return f"must be a pattern inside the folder, such as run_*.npy or **/u.h5, not {pattern!r}"


def unusable_axes(axes: Sequence[str]) -> str | None:
    if twice := [axis for axis in ("time", *SPACE) if axes.count(axis) > 1]:
        return f"lists {twice[0]} twice"
    if axes and not set(axes) & set(SPACE):
        return "must have at least one of x, y and z"
    return None


SpaceAxis: TypeAlias = Literal["x", "y", "z"]
Axis: TypeAlias = Literal["sample", "time", SpaceAxis, "channel"]
FilePath: TypeAlias = Annotated[str, _is_path]
Name: TypeAlias = Annotated[str, _is_name]
Count: TypeAlias = Annotated[int, Between(1, 100_000_000)]
Seed: TypeAlias = Annotated[int, Between(0, 2**32 - 1)]
FrameCount: TypeAlias = Annotated[int, Between(1, 10_000)]
ModeCount: TypeAlias = Annotated[int, Between(1, 64)]
Channels: TypeAlias = Annotated[tuple[str, ...], _has_no_repeats]
Symmetry: TypeAlias = Literal["shift", "mirror", "swap"]
Positive: TypeAlias = Annotated[float, _is_positive, Between(0, 1_000_000)]
Share: TypeAlias = Annotated[float, _is_positive, Between(0, 1)]
Portion: TypeAlias = Annotated[float, Between(0, 1)]
PerDataset: TypeAlias = Count | Annotated[dict[str, Count], covers_dimensions]
Step: TypeAlias = Annotated[float, _is_positive]
Calendar: TypeAlias = Literal[
    "standard", "gregorian", "proleptic_gregorian", "julian", "noleap", "365_day", "all_leap",
    "366_day", "360_day",
]  # fmt: skip
Cycle: TypeAlias = Literal["time_of_year", "time_of_day"]
Term: TypeAlias = Literal["prediction", "reconstruction", "orthogonality", "mi"]
Terms: TypeAlias = Annotated[tuple[Term, ...], _has_no_repeats]
Ablation: TypeAlias = Literal[Term, "all_three", "dwa"]
FloorKind: TypeAlias = Literal["persistence", "damped", "climatology", "linear"]
Device: TypeAlias = Literal["auto", "cpu", "cuda"]

SPACE: tuple[SpaceAxis, ...] = get_args(SpaceAxis)
TERMS: tuple[Term, ...] = get_args(Term)
EXTRA_TERMS = TERMS[1:]


def active_terms(K: int, dropped: Collection[str]) -> tuple[Term, ...]:
    """A single basis has no other to be orthogonal to, so at K = 1 that term leaves too."""
    dropped = (*dropped, *EXTRA_TERMS) if "all_three" in dropped else dropped
    return tuple(t for t in TERMS if t not in dropped and (K > 1 or t != "orthogonality"))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file. What is left out is as the file itself says, where it does."""

    glob: Annotated[str, _is_glob] | None = None
    variables: Channels = ()
    axes: Annotated[tuple[Axis, ...], unusable_axes] = ()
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
    fill_value: float | None = None
    mask: str | None = None
    weights: str | None = None
    rename: dict[str, str] | None = None
    same_domain: bool = False


@dataclass(frozen=True)
class LocalFile(Reading):
    path: FilePath
    periodic: bool | dict[SpaceAxis, bool] | None = None
    split: Literal["trajectories", "time"] | None = None
    gap: Annotated[int, Between(0, 100_000_000)] | None = None
    windows: Literal["first", "all"] = "first"
    cycles: Annotated[tuple[Cycle, ...], _has_no_repeats] = ()


@dataclass(frozen=True)
class Split:
    validation: Share
    test: Share

    def __post_init__(self) -> None:
        if self.validation + self.test >= 1:
            raise SettingError("test", "validation and test together leave nothing to train on")


@dataclass(frozen=True)
class Download:
    mode: Literal["whole", "ranges"] = "whole"
    mirror: Annotated[str, _is_web_address] | None = None
    folder: str | None = None


@dataclass(frozen=True, kw_only=True)
class Data:
    source: Literal["simulate", "pdebench"] = "simulate"
    local: dict[Name, LocalFile]
    seed: Seed = 0
    frames_in: FrameCount
    frames_out: FrameCount | Literal["rest"]
    split: Split
    first_frame: Annotated[int, Between(0, 100_000_000)] = 0
    time_stride: PerDataset = 1
    space_stride: PerDataset | None = None
    download: Download = Download()
    test_files: dict[Name, FilePath] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    K: ModeCount
    form: Literal["paper", "compact"] = "paper"


@dataclass(frozen=True)
class Loss:
    drop: Terms


@dataclass(frozen=True)
class Ablate:
    K: Annotated[tuple[ModeCount, ...], _has_no_repeats]
    drop: Annotated[tuple[Ablation, ...], _has_no_repeats]
    equal_weights: bool = False
    claims: bool | None = None


@dataclass(frozen=True)
class Size:
    trajectories: PerDataset
    points: PerDataset


@dataclass(frozen=True)
class Framing:
    """The form in which a network reads and predicts frames."""

    frames_read: FrameCount
    predicts: Literal["frame", "increment"]
    coordinates: Literal["all", "nonperiodic"]
    patch: Annotated[int, Between(1, 64)] = 1
    log_channels: Channels = ()
    positive: bool = True


class Section(Framing):
    """A network's part of params.yaml. Its other keys are the settings of its class."""

    has_other_keys = True
    automatic = ("frames_read", "coordinates", "patch", "log_channels", "positive")


FRAMING = tuple(each.name for each in fields(Framing))


@dataclass(frozen=True)
class Train:
    steps: Count | None
    epochs: Count | None
    batch_size: Count
    lr: Positive
    muon_lr: Positive | None
    weight_decay: Portion
    schedule: Literal["linear", "cosine"]
    clip: Positive
    input_noise: Annotated[float, Between(0, 10)]
    validations: Count
    optimizer: Literal["adamw", "soap"] = "adamw"
    warmup: Annotated[float, Between(0, 0.5)] = 0
    error: Literal["relative", "balanced"] = "relative"
    symmetries: Annotated[tuple[Symmetry, ...], _has_no_repeats] = ()
    velocity: Channels = ()
    precision: Literal["float32", "bfloat16"] = "float32"
    compile: bool = False
    processes: Annotated[int, Between(1, 1024)] = 1
    floor: Literal["none", "auto", FloorKind] = "none"
    noisy_share: Share = 1
    conserve: bool | Channels = False
    damping: Portion = 0
    damping_slack: Portion = 0
    targets: Literal["scored", "all"] = "scored"
    scale_by_activity: bool = False
    soap_kernels: bool = False

    automatic = ("batch_size", "symmetries", "damping", "scale_by_activity")

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.epochs is None):
            raise SettingError("steps", "set either steps or epochs, and the other to null")
        if self.batch_size % self.processes:
            raise SettingError(
                "batch_size", f"{self.batch_size} does not split among {self.processes} processes"
            )


@dataclass(frozen=True)
class Weights:
    prediction: Positive
    reconstruction: Positive
    orthogonality: Positive
    mi: Positive


@dataclass(frozen=True)
class Dwa:
    temperature: Positive
    period: Count | Literal["epoch"]


@dataclass(frozen=True)
class Club:
    width: Annotated[int, Between(2, 1024)]
    lr: Positive
    steps: Annotated[int, Between(1, 1000)]
    share_of_points: Share


@dataclass(frozen=True)
class Objective:
    weights: Weights
    scale_by_prediction: bool
    dwa: Dwa
    club: Club
    every: Annotated[int, Between(1, 100)] = 1


@dataclass(frozen=True)
class Profile:
    size: Size
    networks: dict[Name, ByDataset[Section]]
    train: ByDataset[Train]
    objective: Objective


@dataclass(frozen=True)
class OwnModel:
    source: Annotated[FilePath, _is_python_file]
    network: str  # a class in that file


@dataclass(frozen=True)
class Params:
    profile: Name
    datasets: Annotated[tuple[Name, ...], _is_not_empty, _has_no_repeats]
    baselines: Annotated[tuple[Name, ...], _has_no_repeats]
    seeds: Annotated[tuple[Seed, ...], _is_not_empty, _has_no_repeats]
    device: Device
    data: Data
    model: Model
    loss: Loss
    ablate: Ablate
    profiles: dict[Name, Profile]
    own_models: dict[Name, OwnModel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.profile not in self.profiles:
            raise SettingError(
                "profile",
                f"no profile is named {self.profile}; {suggest(self.profile, self.profiles)}",
            )

    def network_of(self, name: str) -> str:
        """The section of the profile, and the class, for a model of the pipeline."""
        return "compact" if name == "orthosolver" and self.model.form == "compact" else name

    @property
    def active(self) -> Profile:
        return self.profiles[self.profile]
