"""What the report is made of. Every string is plain text, which each format escapes for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from orthosolver.report.provenance import Provenance

NOT_APPLICABLE = "n/a"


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
    figure: Figure
    provenance: Provenance


@dataclass(frozen=True)
class Viewer:
    content: dict[str, Any]  # what viewer.js reads


Block: TypeAlias = str | Heading | Bullets | Table | Picture | Viewer


def over_seeds(values: Sequence[Any]) -> float | Spread | None:
    if not values or None in values:
        return None
    return Spread(fmean(values), stdev(values)) if len(values) > 1 else float(values[0])


def number(value: float) -> str:
    return f"{value:#.3g}".rstrip(".")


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
