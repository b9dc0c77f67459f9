"""The tables of errors, and the names that a dataset's tables and pictures get."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from orthosolver.config.architectures import title
from orthosolver.config.schema import Params
from orthosolver.report.document import Cell, Panel, Picture, Table, joint, listed, over_seeds
from orthosolver.report.quoted import in_paper, quoted_error
from orthosolver.report.results import Results
from orthosolver.report.style import channel_label
from orthosolver.utils.paths import with_modes, without

QUOTED = "Paper (quoted)"
PDEBENCH_TITLES = {
    "rmse": "Mean of the frames' RMSE",
    "nrmse": "nRMSE",
    "conservation": "Conservation",
    "maximum": "Maximum",
    "boundary": "Boundary",
    "fourier_low": "Fourier low",
    "fourier_middle": "Fourier middle",
    "fourier_high": "Fourier high",
}
SKILL_TITLES = {
    "skill_persistence": "Skill over persistence",
    "skill_climatology": "Skill over climatology",
    "anomaly_correlation": "Anomaly correlation",
    "anomaly_rel_l2": "Error over anomaly",
}
_DROPPED = {"mi": "MI", "all_three": "all three", "dwa": "DWA"}


def dataset_table(
    results: Results,
    name: str,
    caption: str,
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    labels: int = 1,
) -> Table:
    """A last column of quoted figures is left out for a user's own data."""
    end = -1 if header[-1] == QUOTED and not in_paper(results.dataset) else None
    return Table(
        f"{results.dataset}/{name}",
        f"{results.dataset}: {caption}",
        header[:end],
        [row[:end] for row in rows],
        results.provenance,
        labels,
    )


def dataset_picture(results: Results, name: str, caption: str, *rows: Sequence[Panel]) -> Picture:
    path = "/".join(filter(None, [results.dataset, name]))
    return Picture(path, f"{results.dataset}: {caption}", rows, results.provenance)


def headline_table(every: Sequence[Results]) -> Table:
    """A row for each model, best first, and a column for each dataset."""
    names = dict.fromkeys(name for each in every for name in (*each.models, *each.diverged))
    lost = {name: _blow_ups(every, name) for name in names}

    def mean_place(name: str) -> float:
        orders = ([*each.ranked, name] for each in every)
        return fmean(order.index(name) for order in orders)

    rows: list[list[Cell]] = [
        [
            _joint_title(every, name) + f" ({lost[name]:,} blew up)" * bool(lost[name]),
            *(_error(results, name) for results in every),
        ]
        for name in sorted(names, key=lambda name: (lost[name] > 0, mean_place(name)))
    ]
    if any(quoted := [quoted_error(results.dataset, "orthosolver") for results in every]):
        rows.append(["OrthoSolver in the paper (quoted)", *quoted])
    header = ["Test error", *(results.dataset for results in every)]
    return Table("headline", "Test errors", header, rows, joint(r.provenance for r in every))


def results_table(results: Results) -> Table:
    labels = {name: title(name) for name in (*results.ranked, *results.diverged)}
    return _errors(results, "results", "every model", labels)


def mode_count_table(params: Params, results: Results) -> Table:
    labels = {with_modes(K): f"K = {K}" for K in sorted(params.ablate.K)}
    return _errors(results, "mode_count", "the number of modes", labels)


def losses_table(params: Params, results: Results) -> Table:
    labels = {"orthosolver": title("orthosolver")}
    labels |= {without(term): ablation_title(term) for term in params.ablate.drop}
    return _errors(results, "losses", "parts of the objective, dropped", labels)


def channels_table(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [results.title(n), *results.models[n].by_channel] for n in results.ranked
    ]
    header = ["Model", *results.data.channels]
    return dataset_table(results, "channels", f"{results.split} error by channel", header, rows)


def pdebench_table(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [results.title(name), *map(results.models[name].pdebench.get, PDEBENCH_TITLES)]
        for name in results.ranked
    ]
    header = ["Model", *PDEBENCH_TITLES.values()]
    return dataset_table(results, "pdebench", "PDEBench's metrics", header, rows)


def skill_table(results: Results) -> Table:
    data, skills = results.data, {name: results.models[name].skill for name in results.ranked}
    titles = [f"RMSE of {channel_label(data, n)}" for n in range(len(data.channels))]
    rows: list[list[Cell]] = [
        [results.title(name), *map(skill.get, SKILL_TITLES), *skill["physical_rmse"].values()]
        for name, skill in skills.items()
    ]
    return dataset_table(
        results, "skill", "skill", ["Model", *SKILL_TITLES.values(), *titles], rows
    )


def ablation_title(dropped: str) -> str:
    return f"without {_DROPPED.get(dropped, dropped)}"


def _joint_title(every: Sequence[Results], name: str) -> str:
    if len(labels := {each.title(name) for each in every}) == 1:
        return labels.pop()
    where = [r.dataset for r in every if name in r.models and r.models[name].references]
    return f"{title(name)} (a reference forecast on {listed(where)})"


def _error(results: Results, name: str) -> Cell:
    return over_seeds(results.runs[name].errors) if name in results.runs else "diverged"


def _blow_ups(every: Sequence[Results], name: str) -> int:
    return sum(each.runs[name].blow_ups for each in every if name in each.runs)


def _errors(results: Results, name: str, caption: str, labels: Mapping[str, str]) -> Table:
    """Those with blow-ups come last."""
    rows = []
    for run in sorted(labels, key=lambda run: _blow_ups([results], run) > 0):
        s = results.runs.get(run)
        more = (
            [s.blow_ups, s.worst, s.validation, s.mode_correlation, s.parameters]
            if s
            else [None] * 5
        )
        label = s.labelled(labels[run]) if s else labels[run]
        label = results.title(run) if run in results.models else label
        rows.append([label, _error(results, run), *more, quoted_error(results.dataset, run)])
    error = f"{results.split.capitalize()} error"
    header = ["Model", error, "Blew up", "Worst", "Validation", "Mode correlation"]
    columns = list(zip([*header, "Parameters", QUOTED], *rows, strict=True))
    # A column that no row has a figure for is left out.
    titles, *cells = zip(*(c for c in columns if c[1:].count(None) < len(rows)), strict=True)
    return dataset_table(results, name, caption, titles, cells)
