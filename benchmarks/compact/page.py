"""The study's page and its picture, from whichever records there are."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.ticker import NullLocator, ScalarFormatter
from tabulate import tabulate

from benchmarks.compact.problems import PROBLEMS
from orthosolver.report.style import LINES, new_figure
from orthosolver.utils.files import atomic, write_text

COLUMNS = 3
METHODS = ("compact", "POD", "quadratic manifold", "shifted POD")
TABLED_RANKS = ("1", "2", "3", "4", "8", "16", "32", "64")
_OPENING = """# The compact form beside POD, DMD and operator inference

`OMP_NUM_THREADS=1 python -m benchmarks.compact FILE...` makes this page.
[The studies](../README.md#the-compact-form) has the method. Every error is the relative
L2 on test runs, at seed 0. The records beside this page have each run's settings and commit.

![The error of rebuilt frames against rank](rank.png)"""


def publish(folder: Path) -> None:
    found = {p.stem: json.loads(p.read_text("utf-8")) for p in sorted(folder.glob("*.json"))}
    found = {name: found[name] for name in (*PROBLEMS, *found) if name in found}
    problems = {name: each for name, each in found.items() if "by_rank" in each}
    ordered = {n.removeprefix("ordered_"): each for n, each in found.items() if "ordered" in each}
    _draw(problems, folder / "rank.png")
    blocks = [_OPENING, *_sections(problems), *_ordered(ordered)]
    write_text(folder / "README.md", "\n\n".join(blocks) + "\n")


def _draw(problems: dict[str, Any], path: Path) -> None:
    rows = max(1, math.ceil(len(problems) / COLUMNS))
    figure, handles = new_figure(0.4 + 3 * rows, 11), {}
    for number, (name, record) in enumerate(problems.items(), start=1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=name, xlabel="rank")
        for method, look in zip(METHODS, LINES, strict=False):
            if by_rank := record["by_rank"].get(method):
                points = [*map(int, by_rank)], [each["test"] for each in by_rank.values()]
                width = 5 if method == "compact" else 1.2  # so that it shows under POD in a tie
                (handles[method],) = axes.loglog(*points, marker=".", linewidth=width, **look)
        axes.set(ylabel="test error", xticks=[1, 2, 4, 8, 16, 32, 64])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=len(METHODS))
    with atomic(path) as draft:
        figure.savefig(draft, dpi=100)


def _sections(problems: dict[str, Any]) -> Iterator[str]:
    for name, record in problems.items():
        counts = ", ".join(f"{count:,} {split}" for split, count in record["windows"].items())
        yield f"## {name}"
        yield (
            f"The data is {record['data']}, with these windows: {counts}. Training took "
            f"{record['training_minutes']} minutes ({record['hardware']}). The mean |cosine| "
            f"between modes is {record['mean_cosine']:.3f}."
        )
        yield _by_column("Rank", record["by_rank"], TABLED_RANKS)
        yield _by_column("Sensors", record["sensors"], list(record["sensors"]["compact"]))
        rows = [[method, each["test"]] for method, each in record["rollout"].items()]
        yield _table(["Rollout", f"{record['settings']['frames_out']} frames"], rows)
        if speed := record.get("speed"):
            rows = [
                [n, 1e3 * s["simulator"], 1e3 * s["compact"], s["simulator"] / s["compact"]]
                for n, s in speed.items()
            ]
            yield _table(["Runs at once", "Simulator, ms", "Last frame, ms", "Times faster"], rows)


def _ordered(records: dict[str, Any]) -> Iterator[str]:
    rows = []
    for name, record in records.items():
        for form in ("plain", "ordered"):
            own = record[form]
            rows.append([f"{name}, {form}", *own["test_by_modes"], own["spearman_of_last_mode"]])
        rows.append([f"{name}, share of the time", *record["ordered"]["time_by_modes"], None])
    if rows:
        yield "## The paper's form, with its modes in order"
        yield _table(["Modes used", "1", "2", "3", "4", "Spearman of the last mode"], rows)


def _by_column(title: str, methods: dict[str, Any], columns: Sequence[str]) -> str:
    rows = [[name, *(own.get(c, {}).get("test") for c in columns)] for name, own in methods.items()]
    return _table([title, *columns], rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [[f"{each:.3g}" if isinstance(each, float) else each for each in row] for row in rows]
    return tabulate(cells, header, "pipe", disable_numparse=True)
