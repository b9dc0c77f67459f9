"""The leaderboard as a page, in the report's own formats."""

import math
from collections.abc import Iterator, Mapping

from benchmarks import records
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.ranking import Standing, rank
from benchmarks.leaderboard.runs import Result, errors_of, read_table
from benchmarks.leaderboard.tuning import best_of
from orthosolver.config.architectures import title
from orthosolver.report.document import (
    Block,
    Cell,
    Conclusion,
    Heading,
    Provenance,
    Table,
    listed,
    number,
)
from orthosolver.report.formats import markdown_text
from orthosolver.report.page.html import page_text
from orthosolver.report.quoted import QUOTED_PARAMETERS, quoted_error
from orthosolver.utils.files import write_text

_KEY = """\
It was made by "python -m benchmarks.leaderboard", on simulated data. An error is the relative L2 \
of a rollout on the test split, with its 95% interval over trajectories. "Beside ours" is that \
error over OrthoSolver's, with a paired interval, and "=" marks a tie. An interval leaves out the \
chance in training where a model has one seed. "↓" marks a model that was still improving: four \
times the training cut its validation error by more than a tenth. Quoted figures are copied from \
Tables 1 and 8 of the OrthoSolver paper, which are for PDEBench's published files, other sizes \
and far longer training. The manual's page "Compare with other models" has the protocol."""
_ERRORS = ("Model", "Place", "Error", "Seeds", "Beside ours", "Chosen", "Quoted error")
_COSTS = ("Model", "Steps", "Training, s", "Rollout, ms", "Weights", "Quoted weights")


def publish(board: str, tables: Mapping[str, list[Entry]]) -> None:
    """With each dataset whose entries have all run."""
    blocks: list[Block] = [Heading(1, "Leaderboard"), _KEY]
    for dataset, table in tables.items():
        if len(results := read_table(board, table)) < len(table):
            blocks += [Heading(2, dataset), "This table has not been run."]
            continue
        ours, profile = records.read(board, str(table[0])), table[0].params.profile
        source = Provenance("simulated", profile, "0 to 2", ours["hardware"], ours["commit"])
        blocks += section(dataset, results, source)
    write_text(records.FOLDER / board / "README.md", markdown_text(blocks))
    write_text(records.FOLDER / board / "index.html", page_text(blocks))


def section(dataset: str, results: Mapping[str, Result], source: Provenance) -> Iterator[Block]:
    standings = rank(results)
    names = [*(dict(standings) | dict(results))]
    yield Heading(2, dataset)
    yield Conclusion(_verdict(standings))
    rows = [_errors(dataset, name, results[name], standings) for name in names]
    yield Table(f"{dataset}/errors", "Errors", _ERRORS, rows, source)
    yield from filter(None, (_tuning_note(name, results[name]) for name in names))
    rows = [
        [title(name), run.steps, run.seconds, run.rollout_ms, run.weights, _quoted_weights(name)]
        for name in names
        if results[name].tuned and (run := results[name].first)
    ]
    yield Table(f"{dataset}/costs", "Costs", _COSTS, rows, source)


def _verdict(standings: Mapping[str, Standing]) -> str:
    if "orthosolver" not in standings:
        return "OrthoSolver diverged."
    others = {title(name): s.beside_ours for name, s in standings.items() if s.beside_ours}
    is_lost = {title(name): bool(each.runaways) for name, each in standings.items()}
    ours = is_lost[title("orthosolver")]
    alike = {name: ratios for name, ratios in others.items() if is_lost[name] == ours}
    better = [name for name, lost in is_lost.items() if ours and not lost]
    better += [name for name, (_, _, high) in alike.items() if high < 1]
    tied = [name for name, (_, low, high) in alike.items() if low <= 1 <= high]
    sentences = [f"Better than OrthoSolver: {listed(better)}."] if better else []
    sentences += [f"Tied with OrthoSolver: {listed(tied)}."] if tied else []
    return " ".join(sentences) or "OrthoSolver ranks above every other model."


def _errors(
    dataset: str, name: str, result: Result, standings: Mapping[str, Standing]
) -> list[Cell]:
    chosen = f"{result.tuned} {result.chosen}" if result.chosen else ""
    ending = [chosen, quoted_error(dataset, name) or ""]
    if (standing := standings.get(name)) is None:
        why = "does not fit in memory" if result.too_large else "diverged"
        return [title(name), "", why, "", "", *ending]
    is_shared = sum(other.place == standing.place for other in standings.values()) > 1
    parts = [_within(standing.error, *standing.interval or ())] * math.isfinite(standing.error)
    parts += [f"{standing.runaways:,} blew up"] * bool(standing.runaways)
    failed = ["diverged" for run in result.seeds.values() if run is None]
    return [
        title(name),
        "=" * is_shared + str(standing.place),
        ", and ".join(parts) + " ↓" * standing.improving,
        ", ".join([*map(number, sorted(standing.by_seed)), *failed]) * (len(result.seeds) > 1),
        _within(*standing.beside_ours) if standing.beside_ours else "",
        *ending,
    ]


def _quoted_weights(name: str) -> Cell:
    return QUOTED_PARAMETERS.get(name, "")


def _tuning_note(name: str, result: Result) -> str:
    """Where a search ended at its edge, or a full run was worse than its trial."""
    trials, notes = errors_of(result.trials), []
    if (won := best_of(trials)) is None:
        return ""
    if won == max(trials, key=float) or (result.tuned == "lr" and won == min(trials, key=float)):
        notes.append(
            f"{title(name)}'s best trial was at {result.tuned} {won}, where the search ends."
        )
    if result.attempts:
        runs = (
            f"{'diverged' if error is None else number(error)} at {rate}"
            for rate, error in result.attempts.items()
        )
        notes.append(
            f"{title(name)}'s full run did not beat its shorter trial, whose validation error was "
            f"{number(trials[won] or 0)}, so lower rates were tried. "
            f"The full runs gave {', '.join(runs)}."
        )
    return " ".join(notes)


def _within(value: float, *interval: float) -> str:
    first, *ends = (f"{x:,.0f}" if 100 <= x < 1e6 else number(x) for x in (value, *interval))
    return first + (f" ({' to '.join(ends)})" if ends else "")
