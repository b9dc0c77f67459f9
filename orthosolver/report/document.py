"""What the report is made of. Every string is plain text, which each format escapes for itself."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeAlias

from orthosolver.report.panels import Panel
from orthosolver.report.provenance import Provenance

NOT_APPLICABLE, INFINITE = "n/a", "infinite"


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
