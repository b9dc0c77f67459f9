"""Tune, train and rank every model. It goes on from the records that are there. Linux only."""

import argparse
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import study
from benchmarks.leaderboard import runs
from benchmarks.leaderboard.cost import costs_of
from benchmarks.leaderboard.page import Board, page_text
from benchmarks.leaderboard.plot import cost_figure
from benchmarks.leaderboard.protocol import (
    SMALL_DATASETS,
    SMALL_PROFILE,
    Entry,
    entries,
    whole_tables,
)
from benchmarks.leaderboard.ranking import rank
from benchmarks.measure import ROOT
from orthosolver.config.params import load_params, shipped_profiles
from orthosolver.config.schema import Params
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.utils import paths
from orthosolver.utils.files import atomic, write_text
from orthosolver.utils.processes import workers

DATASETS = [*dict.fromkeys([*SMALL_DATASETS, *PUBLISHED])]


def run_all(table: list[Entry], folder: Path, jobs: int) -> None:
    params, dataset = table[0].params, table[0].dataset
    if not all(runs.read(entry, folder) for entry in table):
        with study.workspace(params, dataset):
            pass  # the data is made once, before any job reads it
    with workers(jobs) as pool:
        list(pool.map(partial(runs.tune_and_train, folder=folder), table))
        if dataset not in whole_tables(params):
            return
        list(pool.map(partial(runs.add_seeds, folder=folder), runs.leaders(table, folder)))
    found = _found(table, folder)
    costs = costs_of(found, folder)  # with no other job running
    timed = [entry for entry, record in found.values() if record.has_rate]
    steps = [costs.steps_in_our_time(entry.model) for entry in timed]
    with workers(jobs) as pool:
        list(pool.map(partial(runs.add_equal_time, folder=folder), timed, steps))


def _found(table: list[Entry], folder: Path) -> dict[str, tuple[Entry, runs.Record]]:
    return {e.model: (e, record) for e in table if (record := runs.read(e, folder))}


def publish(params: Params, folder: Path) -> None:
    """The tables of the datasets whose entries have all run."""
    boards, missing = [], []
    for dataset, table in entries(params).items():
        found = _found(table, folder)
        if len(found) < len(table):
            missing.append(dataset)
            continue
        records = {name: record for name, (_, record) in found.items()}
        boards.append(Board(dataset, records, rank(records), costs_of(found, folder)))
        with atomic(folder / f"{dataset}.png") as draft:
            cost_figure(boards[-1]).savefig(draft, dpi=100)
    write_text(folder / "README.md", page_text(params.profile, boards, missing))


def main() -> None:
    params = load_params(ROOT / paths.PARAMS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--profile", choices=[*shipped_profiles(), *params.profiles], default=SMALL_PROFILE
    )
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--fresh", action="store_true", help="discard earlier runs first")
    options = parser.parse_args()
    params = replace(params, profile=options.profile)
    name = "leaderboard" if params.profile == SMALL_PROFILE else f"leaderboard-{params.profile}"
    folder = ROOT / paths.REPORTS / "studies" / name
    for dataset in options.datasets if options.fresh else ():
        shutil.rmtree(folder / "runs" / dataset, ignore_errors=True)
        (folder / "costs" / f"{dataset}.json").unlink(missing_ok=True)
        study.forget_models(params, dataset)
    for dataset, table in entries(params).items():
        if dataset in options.datasets:
            run_all(table, folder, options.jobs)
    publish(params, folder)
    print(f"Wrote {(folder / 'README.md').relative_to(ROOT)}")


if __name__ == "__main__":
    main()
