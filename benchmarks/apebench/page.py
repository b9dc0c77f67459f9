"""The table of APEBench's scores."""

import json
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.apebench.runs import NETWORKS
from benchmarks.apebench.scenarios import PROBLEMS
from orthosolver.config.architectures import title
from orthosolver.report.document import number
from orthosolver.report.formats import markdown_table
from orthosolver.utils.files import atomic

_HEAD = """\
# APEBench

Made by `python -m benchmarks.apebench`. A score is the median over seeds, and leaves out the test \
trajectories that blew up within 200 frames, or 100 in 3D and on Gray-Scott. Models that have any \
come last. \
[The manual](../../../docs/results.md#apebench) has the protocol.
"""
_HEADER = ["Model", "Score", "By seed", "Blew up", "Weights", "Minutes"]


def publish(folder: Path) -> None:
    blocks = [_HEAD]
    for name, problem in PROBLEMS.items():
        files = {title(each): sorted(folder.glob(f"{name}/{each}-*.json")) for each in NETWORKS}
        ranked = sorted(_row(model, paths) for model, paths in files.items() if paths)
        rows = [row for _, row in ranked] or [["OrthoSolver", "not run", *[""] * 4]]
        rows.append(["Best published (quoted)", str(problem.published), *[""] * 4])
        blocks.append(f"## {name}\n\n{markdown_table(_HEADER, rows)}\n")
    with atomic(folder / "README.md") as draft:
        draft.write_text("\n".join(blocks), encoding="utf-8")


def _row(model: str, paths: list[Path]) -> tuple[tuple[bool, float], list[str]]:
    """With what it is ranked by."""
    seeds: list[dict[str, Any]] = [json.loads(path.read_text(encoding="utf-8")) for path in paths]
    scores = [each["score"] for each in seeds if "score" in each]
    runaways = sum(each["runaways"] for each in seeds)
    return (runaways > 0, median(scores or [float("inf")])), [
        model,
        number(median(scores)) if scores else "diverged",
        ", ".join(number(each["score"]) if "score" in each else "diverged" for each in seeds),
        str(runaways),
        f"{seeds[0]['weights']:,}",
        f"{median(each['cpu_seconds'] for each in seeds) / 60:.1f}",
    ]
