"""Tune, train and rank every model. A part is a dataset."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

from benchmarks import records, runner, study
from benchmarks.leaderboard import runs
from benchmarks.leaderboard.page import publish
from benchmarks.leaderboard.protocol import SMALL_PROFILE, Entry, entries
from benchmarks.measure import ROOT
from orthosolver.config.params import load_params, shipped_profiles
from orthosolver.utils import paths


def run_table(board: str, table: list[Entry], flags: Namespace) -> None:
    with study.workspace(table[0].params, table[0].dataset):
        pass  # the data is made once, before any job reads it
    runner.run(board, {str(entry): partial(runs.first_seed, entry) for entry in table}, flags)
    results = runs.read_table(board, table)
    leaders = runs.leaders(results)
    later = {
        runs.later_part(entry): partial(runs.later_seeds, entry, results[entry.model].changes)
        for entry in table
        if entry.model in leaders
    }
    runner.run(board, later, flags)


def main() -> None:
    params, parser = load_params(ROOT / paths.PARAMS), runner.parser(__doc__)
    profiles = [*shipped_profiles(), *params.profiles]
    parser.add_argument("--profile", choices=profiles, default=SMALL_PROFILE)
    flags = parser.parse_args()
    tables = entries(replace(params, profile=flags.profile))
    if unknown := set(flags.parts) - set(tables):
        parser.error(f"{min(unknown)} is not one of {', '.join(tables)}")
    board = "leaderboard" if flags.profile == SMALL_PROFILE else f"leaderboard-{flags.profile}"
    for dataset in flags.parts or tables:
        run_table(board, tables[dataset], Namespace(**vars(flags) | {"parts": []}))
    publish(board, tables)
    print(f"Wrote {records.FOLDER / board / 'README.md'}")


if __name__ == "__main__":
    main()
