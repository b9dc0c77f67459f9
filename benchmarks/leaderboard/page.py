"""The leaderboard as Markdown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.leaderboard.cost import Costs
from benchmarks.leaderboard.protocol import SMALL_PROFILE
from benchmarks.leaderboard.ranking import Standing, at_equal_time
from benchmarks.leaderboard.runs import Record, errors_of
from benchmarks.leaderboard.tuning import best_of
from orthosolver.config.architectures import title
from orthosolver.report.document import number
from orthosolver.report.formats import escape, markdown_table
from orthosolver.report.quoted import QUOTED_PARAMETERS, quoted_error

_KEY = """\
An error is the relative L2 of a free rollout on the test split, with its 95% interval over \
trajectories. **Beside ours** is that error over OrthoSolver's, with a paired interval. \
**=** marks a tie. **↓** marks a model that was still improving: four times the steps cut its \
validation error by more than a tenth. An interval leaves out the chance in training where a model \
has one seed. **Preconditioned** is the share of the trained weights that SOAP takes. \
**Quoted** figures are copied from Tables 1 and 8 of the OrthoSolver paper, which \
are for PDEBench's published files, other sizes and far longer training. \
[The protocol](../../../docs/how-to/compare.md#run-the-leaderboard) has the rest."""


@dataclass(frozen=True)
class Board:
    """One dataset's table."""

    dataset: str
    records: Mapping[str, Record]
    standings: Mapping[str, Standing]
    costs: Costs


def page_text(profile: str, boards: Sequence[Board], missing: Sequence[str]) -> str:
    small = profile == SMALL_PROFILE
    blocks = [
        "# A small-budget leaderboard" if small else f"# Leaderboard, `{profile}` profile",
        f"Made by `python -m benchmarks.leaderboard{'' if small else f' --profile {profile}'}`.",
        _KEY,
    ]
    if missing:
        blocks.append(f"No results for: {', '.join(missing)}.")
    blocks += [block for board in boards for block in _section(board)]
    return "\n\n".join(blocks) + "\n"


def _verdict(standings: Mapping[str, Standing]) -> str:
    if "orthosolver" not in standings:
        return "**OrthoSolver diverged.**"
    others = {title(name): s.beside_ours for name, s in standings.items() if s.beside_ours}
    is_lost = {title(name): bool(each.runaways) for name, each in standings.items()}
    ours = is_lost[title("orthosolver")]
    alike = {name: ratios for name, ratios in others.items() if is_lost[name] == ours}
    better = [name for name, lost in is_lost.items() if ours and not lost]
    better += [name for name, (_, _, high) in alike.items() if high < 1]
    tied = [name for name, (_, low, high) in alike.items() if low <= 1 <= high]
    sentences = [f"**Better than OrthoSolver: {', '.join(better)}.**"] if better else []
    sentences += [f"Tied with OrthoSolver: {', '.join(tied)}."] if tied else []
    return " ".join(sentences) or "OrthoSolver ranks above every other model."


def _section(board: Board) -> Iterator[str]:
    costs, names = board.costs, [*(dict(board.standings) | dict(board.records))]
    runs = [r for e in board.records.values() for r in (*e.trials.values(), *e.seeds.values()) if r]
    minutes = sum(run.cpu_seconds or 0 for run in runs) / 60
    yield f"## {board.dataset}"
    yield (
        f"Data: {escape(costs.data)} trajectories. Training: {costs.steps:,} steps at batch size "
        f"{costs.batch_size}. The runs and their trials took {minutes:,.0f} processor minutes. "
        f"Costs were measured on: {costs.hardware}."
    )
    yield "### At equal steps"
    yield _verdict(board.standings)
    yield _table([_accuracy(board, name) for name in names])
    yield from filter(None, (_tuning_note(name, board.records[name]) for name in names))
    if timed := at_equal_time(board.records):
        seconds = costs.models["orthosolver"].training_seconds
        yield "### At equal time"
        yield (
            f"Each model gets the steps that fit in {seconds:,.0f} s at its measured pace, at the "
            "first seed. **Took** is the run's own processor time, with its validations, on a "
            "machine whose speed varies."
        )
        yield _verdict(timed)
        yield _table([_timed(board, name, timed) for name in timed])
    yield "### Costs"
    yield _table([_cost(board, name) for name in names if name in costs.models])
    yield f"![Error against cost on {board.dataset}]({board.dataset}.png)"


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    return markdown_table([*rows[0]], [[*row.values()] for row in rows])


def _accuracy(board: Board, name: str) -> dict[str, str]:
    record, quoted = board.records[name], quoted_error(board.dataset, name) or ""
    row = dict.fromkeys(["Model", "Place", "Error", "Seeds, least to most", "Beside ours"], "")
    row |= {"Model": title(name), "Chosen": "", "Quoted error": quoted}
    if record.chosen:
        row["Chosen"] = f"{record.tuned} {record.chosen}"
    if (standing := board.standings.get(name)) is None:
        return row | {"Error": "does not fit in memory" if record.too_large else "diverged"}
    row |= _placed(standing, board.standings)
    row["Error"] += " ↓" * standing.improving
    if len(record.seeds) > 1:
        failed = ["diverged" for run in record.seeds.values() if run is None]
        row["Seeds, least to most"] = ", ".join([*map(number, sorted(standing.by_seed)), *failed])
    return row


def _placed(standing: Standing, standings: Mapping[str, Standing]) -> dict[str, str]:
    is_shared = sum(other.place == standing.place for other in standings.values()) > 1
    parts = [_within(standing.error, *standing.interval or ())] * math.isfinite(standing.error)
    parts += [f"{standing.runaways:,} blew up"] * bool(standing.runaways)
    return {
        "Place": "=" * is_shared + str(standing.place),
        "Error": ", and ".join(parts),
        "Beside ours": _within(*standing.beside_ours) if standing.beside_ours else "",
    }


def _timed(board: Board, name: str, standings: Mapping[str, Standing]) -> dict[str, str]:
    run = board.records[name].equal_time
    seconds = run and run.outcome and run.outcome.cpu_seconds
    row = {"Model": title(name), **_placed(standings[name], standings)}
    return row | {
        "Steps": f"{run.steps:,}" if run else "",
        "Took, s": f"{seconds:,}" if seconds else "",
    }


def _tuning_note(name: str, record: Record) -> str:
    """Where a search ended at its edge, or a full run was worse than its trial."""
    trials, notes = errors_of(record.trials), []
    if (won := best_of(trials)) is None:
        return ""
    if won == max(trials, key=float) or (record.has_rate and won == min(trials, key=float)):
        notes.append(
            f"{title(name)}'s best trial was at {record.tuned} {won}, where the search ends."
        )
    if record.attempts:
        runs = (
            f"{'diverged' if error is None else number(error)} at {rate}"
            for rate, error in record.attempts.items()
        )
        notes.append(
            f"{title(name)}'s full run did not beat its shorter trial, whose validation error was "
            f"{number(trials[won] or 0)}, so lower rates were tried. "
            f"The full runs gave {', '.join(runs)}."
        )
    return " ".join(notes)


def _cost(board: Board, name: str) -> dict[str, str]:
    cost = board.costs.models[name]
    return {
        "Model": title(name),
        "Parameters": f"{cost.parameters:,}",
        "Preconditioned": "" if cost.preconditioned is None else f"{cost.preconditioned:.1%}",
        "Training, s": f"{cost.training_seconds:,.0f}",
        "Rollout, ms": f"{cost.rollout_ms:,.2f}",
        "Peak memory, MB": f"{cost.peak_mb:,.0f}",
        "Quoted parameters": f"{QUOTED_PARAMETERS[name]:,}" if name in QUOTED_PARAMETERS else "",
    }


def _within(value: float, *interval: float) -> str:
    first, *ends = (f"{x:,.0f}" if 100 <= x < 1e6 else number(x) for x in (value, *interval))
    return first + (f" ({' to '.join(ends)})" if ends else "")
