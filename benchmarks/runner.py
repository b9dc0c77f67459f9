"""Run a study's parts, keep a record of each, and renew the manual's tables.

A part is skipped if its record is of today's code, so a study that was stopped goes on.
"""

import argparse
import ast
import functools
import os
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from pathlib import Path
from typing import TypeAlias

import torch

from benchmarks import manual, records
from benchmarks.measure import ROOT
from benchmarks.records import Record
from orthosolver.training.checkpoint import TRAINING_CODE
from orthosolver.utils.digests import PACKAGE, digest
from orthosolver.utils.errors import OrthoSolverError, suggest
from orthosolver.utils.files import write_json
from orthosolver.utils.memory import keep_freed_memory
from orthosolver.utils.processes import workers
from orthosolver.utils.progress import without_progress

Parts: TypeAlias = Mapping[str, Callable[[], Record]]

NUMERICAL_CODE = (*TRAINING_CODE, "datasets", "assimilation", "evaluation", "api")


def parser(about: str | None) -> argparse.ArgumentParser:
    """With the flags that every study has."""
    made = argparse.ArgumentParser(description=about)
    made.add_argument("parts", nargs="*", metavar="PART", help="by default, all of them")
    made.add_argument("--jobs", type=int, default=1, help="parts at a time")
    made.add_argument("--again", action="store_true", help="also those that are up to date")
    return made


def run(study: str, parts: Parts, flags: argparse.Namespace, alone: bool = False) -> None:
    """With `alone`, each part has a new process, and so its own memory and compiled functions."""
    for name in flags.parts:
        if name not in parts:
            raise OrthoSolverError(f"{study} has no part {name}; {suggest(name, parts)}")
    wanted = [name for name in flags.parts or parts if flags.again or not is_current(study, name)]
    origin, failures = provenance(), []
    with workers(flags.jobs, tasks_each=1 if alone else None) as pool:
        started = {pool.submit(_measured, parts[name]): name for name in wanted}
        for future in as_completed(started):
            if error := future.exception():  # the other parts may have hours of work to keep
                print(f"{study}, {started[future]}: failed: {error!r}", flush=True)
                failures.append(error)
            else:
                keep(study, started[future], origin | future.result())
    manual.renew()
    if failures:
        raise failures[0]


def is_current(study: str, part: str) -> bool:
    return records.read(study, part).get("code") == numerical_code()


@functools.cache
def numerical_code(package: Path = PACKAGE) -> str:
    """A digest of the code that decides the figures. A new comment must not cost ten hours."""

    def meaning(path: Path) -> str:
        text = path.read_text(encoding="utf-8")
        if path.suffix != ".py":
            return text
        for node in ast.walk(tree := ast.parse(text)):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        return ast.unparse(tree)

    files = (path for name in NUMERICAL_CODE for path in sorted((package / name).rglob("*")))
    return digest([meaning(path) for path in files if path.suffix in (".py", ".yaml")])


def provenance() -> Record:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    code = ("orthosolver", "stages", "benchmarks", "params.yaml", ":!*.csv")  # a study writes that
    edits = git("status", "--porcelain", *code)
    commit = git("rev-parse", "--short", "HEAD") + (", edited" if edits else "")
    return {"commit": commit, "code": numerical_code(), "torch": torch.__version__}


def keep(study: str, part: str, record: Record) -> None:
    write_json(path := records.path_of(study, part), record)
    print(f"Wrote {path}", flush=True)


def _measured(part: Callable[[], Record]) -> Record:
    torch.set_num_threads(1)
    keep_freed_memory()
    began = _processor_seconds()
    with without_progress():
        record = part()
    minutes = round((_processor_seconds() - began) / 60, 1)
    hardware = f"{torch.cpu.get_capabilities()['cpu_name']}, one core"
    return {"hardware": hardware, "processor_minutes": minutes} | record


def _processor_seconds() -> float:
    """With those of the processes that a part starts."""
    spent = os.times()
    return spent.user + spent.system + spent.children_user + spent.children_system
