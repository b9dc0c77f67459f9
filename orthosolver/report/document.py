"""What a report is made of: text, tables, and pictures of panels, each with its provenance.

Every string is plain text, which each format escapes. Matplotlib draws the panels into files, and
Plotly into the page.
"""

import math
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from importlib import metadata
from statistics import fmean, stdev
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

# Not HEAD itself, which would differ after each commit of the report.
_DECIDING = ("orthosolver", "stages", "dvc.yaml", "params.yaml")

TRUTH = -1  # the look of a line that the others are compared with

NOT_APPLICABLE, INFINITE = "n/a", "infinite"


@dataclass(frozen=True)
class Provenance:
    data: str
    profile: str
    seeds: str
    hardware: str
    commit: str

    def __str__(self) -> str:
        return " ".join(f"{key.capitalize()}: {value}." for key, value in vars(self).items())


def joint(several: Iterable[Provenance]) -> Provenance:
    columns = zip(*map(astuple, several), strict=True)
    return Provenance(*("; ".join(dict.fromkeys(values)) for values in columns))


def current_commit() -> str:
    """The project's last one that changed the code or the settings, and the installed version."""

    def git(*arguments: str) -> str:
        command = ["git", *arguments, "--", *_DECIDING]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    try:
        commit = git("log", "-1", "--no-show-signature", "--format=%H")[:7]
        commit += ", edited" if commit and git("status", "--porcelain") else ""
    except (OSError, subprocess.CalledProcessError):
        commit = ""
    versions = [f" (OrthoSolver {d.version})" for d in metadata.distributions(name="orthosolver")]
    return (commit or "none") + "".join(versions[:1])


@dataclass(frozen=True)
class Line:
    name: str  # empty to leave it out of the legend
    x: ArrayLike
    y: ArrayLike
    look: int = 0  # counted in `style.LINES`
    is_dots: bool = False


@dataclass(frozen=True)
class Chart:
    """A later line is drawn over an earlier one."""

    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plane:
    """The axes of an image."""

    x_label: str
    y_label: str
    x: Float[np.ndarray, " across"]
    y: Float[np.ndarray, " up"]
    aspect: float  # its height over its width


@dataclass(frozen=True)
class Image:
    title: str
    plane: Plane
    values: Float[np.ndarray, "across up"]
    scale: tuple[str, float, float]  # a colour map and its limits
    label: str = ""


Panel: TypeAlias = Chart | Image


def log_chart(
    title: str,
    x_label: str,
    y_label: str,
    lines: Sequence[Line],
    decades: float,
    log_x: bool = False,
) -> Chart:
    """Of at most that many `decades`, since a few values near 0 would stretch the axis."""
    values = np.concatenate([np.asarray(line.y, float) for line in lines])
    values = values[np.isfinite(values) & (values > 0)]
    high = 1.5 * float(values.max()) if values.size else 1.0
    low = max(float(values.min(initial=high)) / 1.5, high / 10**decades)
    return Chart(title, x_label, y_label, lines, log_x, log_y=True, y_range=(low, high))


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, and their standard deviation."""

    mean: float
    deviation: float


Cell: TypeAlias = str | int | float | Spread | None


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    short: str = ""  # its name in the page's menu, if it is listed there


@dataclass(frozen=True)
class Conclusion:
    """What a section found, in one sentence."""

    text: str


@dataclass(frozen=True)
class Terms:
    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    name: str  # its path in tables/, without a suffix
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    provenance: Provenance
    labels: int = 1  # how many columns at the left hold words, and not figures


@dataclass(frozen=True)
class Picture:
    name: str  # its path in figures/, without a suffix
    title: str
    rows: Sequence[Sequence[Panel]]
    provenance: Provenance


@dataclass(frozen=True)
class Viewer:
    content: dict[str, Any]  # what viewer.js reads


@dataclass(frozen=True)
class Detail:
    """What most readers can skip. The page has it folded away."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Part:
    """All that is about one dataset. The page shows one at a time."""

    dataset: str
    blocks: Sequence["Block"]


Plain: TypeAlias = str | Heading | Conclusion | Terms | Bullets | Table | Picture | Viewer
Block: TypeAlias = Plain | Detail | Part


def flattened(blocks: Iterable[Block]) -> Iterator[Plain]:
    for block in blocks:
        if isinstance(block, Detail | Part):
            yield (
                Heading(4, block.title) if isinstance(block, Detail) else Heading(2, block.dataset)
            )
            yield from flattened(block.blocks)
        else:
            yield block


def over_seeds(values: Sequence[Any]) -> float | Spread | None:
    if not values or None in values:
        return None
    if math.inf in values:
        return math.inf
    return Spread(fmean(values), stdev(values)) if len(values) > 1 else float(values[0])


def number(value: float) -> str:
    return INFINITE if value == math.inf else f"{value:#.3g}".rstrip(".")


def cell_text(cell: Cell) -> str:
    match cell:
        case None:
            return NOT_APPLICABLE
        case str():
            return cell
        case int():
            return f"{cell:,}"
        case Spread(mean, deviation):
            return f"{number(mean)} ± {deviation:#.2g}".rstrip(".")
    return number(cell)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def times(ratio: float) -> str:
    return number(ratio) if not 1000 <= ratio < 1e6 else f"{float(number(ratio)):,.0f}"
