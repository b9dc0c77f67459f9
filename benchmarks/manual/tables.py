"""Each table of results, as Markdown. Errors have two significant digits."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import Any, TypeAlias

import numpy as np

from benchmarks.leaderboard.protocol import SMALL_DATASETS, entries
from benchmarks.leaderboard.ranking import rank
from benchmarks.leaderboard.runs import read_table
from benchmarks.measure import ROOT
from benchmarks.records import Record, read, read_all
from orthosolver.config.architectures import title
from orthosolver.config.params import load_params
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.report.formats import markdown_table
from orthosolver.report.quoted import quoted_error
from orthosolver.report.verdicts import CLAIMS
from orthosolver.utils import paths

Rows: TypeAlias = Iterator[Sequence[str]]  # the header comes first

TABLES: dict[str, Callable[[], str]] = {}
NOT_RUN = "not run"
FORMS = {"paper": "The paper's architecture", "lean": "The lean form"}


def table(rows: Callable[[], Rows]) -> Callable[[], Rows]:
    """Offer these rows to the pages, under the function's name."""

    def text() -> str:
        header, *body = rows()
        return markdown_table(header, body)

    TABLES[rows.__name__] = text
    return rows


def short(value: float | None) -> str:
    if value is None:
        return "infinite"
    if value < 1e-6:
        return f"{value:.0e}".replace("e-0", "e-")
    return f"{value:,.{max(0, 1 - math.floor(math.log10(float(f'{value:.2g}'))))}f}"


def span(values: Iterable[float]) -> str:
    low, *_, high = sorted([*values] * 2)
    return " to ".join(dict.fromkeys([short(low), short(high)]))


def minutes_of(model: str) -> str:
    return f"{read('pretrained', model)['cpu_seconds'] / 60:.0f}"


@table
def headline() -> Rows:
    yield "Benchmark", "Error", "Paper (quoted)", "Minutes to train on one core"
    for name in PUBLISHED:
        error = read("accuracy", name)["simulated"]["rel_l2"]
        yield f"`{name}`", short(error), str(quoted_error(name, "orthosolver")), minutes_of(name)


@table
def accuracy() -> Rows:
    yield "Benchmark", "Runs", "Mean", "Worst", "PDEBench's generators", "Paper (quoted)", "Minutes"
    for name in PUBLISHED:
        record = read("accuracy", name)
        ours, file = record["simulated"], record.get("file")
        yield (
            f"`{name}`",
            f"{ours['trajectories']:,}",
            *(short(ours[key]) for key in ("rel_l2", "rel_l2_worst")),
            short(file["rel_l2"]) if file else NOT_RUN,
            str(quoted_error(name, "orthosolver")),
            minutes_of(name),
        )


def ratio_to_stated(record: Record) -> float:
    """Of `fit`'s error to that of the stated model which validates best."""
    best = min(record["stated"], key=lambda each: each["validation"] or math.inf)
    ours, theirs = (each["error"] or math.inf for each in (record["fit"], best))
    return float(ours / theirs)


@table
def defaults() -> Rows:
    yield (
        "Runs",
        "Problems",
        "Within twice",
        "Within five times",
        "Median ratio",
        "Worst",
        "Blew up",
    )
    every = read_all("defaults").values()
    for runs in sorted({each["problem"]["runs"] for each in every}):
        own = [each for each in every if each["problem"]["runs"] == runs]
        ratios = np.array([*map(ratio_to_stated, own)])
        counts = (runs, len(own), sum(ratios <= 2), sum(ratios <= 5))
        blow_ups = sum(each["fit"]["blew_up"] for each in own)
        yield *map(str, counts), short(median(ratios)), short(ratios.max()), str(blow_ups)


@table
def public_series() -> Rows:
    titles = {
        "burgers_sine": "Burgers",
        "kdv": "Solitons",
        "ks_noise_1": "Chaos, with 1% of noise",
        "ks_noise_5": "Chaos, with 5% of noise",
        "temperature_profile": "Measured temperatures",
    }
    yield "Series", "Frames", "`fit`", "DMD", "Persistence"
    for name, label in titles.items():
        record = read("public_series", name)
        errors = (short(record[model]["all"]) for model in ("fit", "dmd", "persistence"))
        yield label, str(record["frames"]), *errors


@table
def apebench() -> Rows:
    yield "Problem", "OrthoSolver", "Best published (quoted)"
    for name, record in read_all("apebench").items():
        lost = f", and {record['runaways']} blew up" * bool(record["runaways"])
        yield f"`{name}`", short(record.get("score")) + lost, str(record["published"])


@table
def stability() -> Rows:
    yield "Model", "Blew up", "Left the range"
    for name in PUBLISHED:
        record = read("stability", name)
        yield f"`{name}`", str(record["runaways"]), str(record["past_the_tolerance"])


@table
def widths() -> Rows:
    yield "Model", "Runs", "Frame 1", "Frame 10", "Frame 50"
    for name, record in read_all("error_bars").items():
        cells = (f"{e['coverage']:.0%}, {e['spearman']:.2f}" for e in record["by_frame"].values())
        yield f"`{name}`", str(record["runs"]), *cells


@table
def chaos() -> Rows:
    record = read("stability", "ks")
    yield "Runs", "Blew up", "Frames that stay correlated", "Largest error of the spectrum"
    counts = (str(record[key]) for key in ("trajectories", "runaways", "correlated_frames"))
    yield *counts, f"{record['spectrum_error']['u']:.1%}"


def _of_speed(kind: str) -> Iterator[tuple[str, Record]]:
    every = read_all("speed").items()
    return ((n.removeprefix(kind), record) for n, record in every if n.startswith(kind))


@table
def race() -> Rows:
    training = ("Training, beside the paper's form", "Training, beside the ResNet")
    yield "Benchmark", *training, "Rollout, beside the ResNet", "Share of the matrix rate"
    for name, record in _of_speed("race_"):
        ratios = record["ratios"]
        times = (f"{ratios[key]:.2f}" for key in ("paper", "resnet", "rollout"))
        yield f"`{name}`", *times, f"{ratios['matrix_share']:.0%}"


@table
def simulators() -> Rows:
    yield "Model", "Its time over the simulator's"
    for name in PUBLISHED:
        yield f"`{name}`", short(read("speed", f"pretrained_{name}")["over_simulator"])
    small = read("speed", "small_burgers")
    label = f"A small, compiled `burgers`, with an error of {short(small['test_error'])}"
    yield label, short(small["over_simulator"])


@table
def grids() -> Rows:
    keys = ("seconds_to_the_first_step", "step_ms", "step_mb")
    yield "Grid", "Seconds to the first step", "Milliseconds for a step", "MB for a step"
    for name, record in sorted(_of_speed("grid_"), key=lambda g: (g[0].count("x"), len(g[0]))):
        yield name.replace("x", " x "), *(f"{record[key]:.0f}" for key in keys)


@table
def leaderboard() -> Rows:
    shown, tables = (
        ("orthosolver", "paper", "resnet", "ffno"),
        entries(load_params(ROOT / paths.PARAMS)),
    )
    yield "Benchmark", "Lean form", "Paper's form", "ResNet", "F-FNO", "The best of the rest"
    for name in SMALL_DATASETS:
        if len(results := read_table("leaderboard", tables[name])) == len(tables[name]):
            errors = {model: short(each.error) for model, each in rank(results).items()}
            rest = next(model for model in errors if model not in shown)
            cells = (errors.get(model, "diverged") for model in shown)
            yield f"`{name}`", *cells, f"{errors[rest]} ({title(rest)})"


@table
def meshes() -> Rows:
    titles = {"lean": "Lean form", "compact": "Compact form", "meshgraphnets": "MeshGraphNets"}
    titles |= {"gnot": "GNOT", "transolver": "Transolver", "DMD": "DMD"}
    titles["operator inference"] = "Operator inference"
    problems = [read("meshes", name)["models"] for name in ("dye", "cylinder", "kratos")]

    def cell(run: Any) -> str:
        return short(run["test"]) + (f", as {run['reference']}" if run.get("reference") else "")

    yield "Model", "Dye", "Cylinder", "Kratos run"
    for name, label in titles.items():
        yield label, *(cell(each[name]) if name in each else NOT_RUN for each in problems)
    yield "Persistence", *(short(each["lean"]["persistence"]) for each in problems)


@table
def mesh_details() -> Rows:
    numbers, large = read("meshes", "cylinder")["strouhal"], read("meshes", "large")
    miss = max(abs(e["compact"] / e["true"] - 1) for e in numbers.values() if "compact" in e)
    yield "Measure", "Value"
    on_grid = read("meshes", "dye")["models"]["lean, on a grid"]["test"]
    yield "The lean form's error for the same dye on a grid", short(on_grid)
    yield "The simulator's Strouhal number at Re = 100", f"{numbers['100']['true']:.3f}"
    yield "The compact form's largest miss of that number", f"{miss:.2%}"
    cost = f"{large['large']['seconds']} s, {large['large']['gigabytes']:.1f} GB"
    yield "The compact form on 100,000 nodes and 1,000 frames", cost
    yield "The same training on a tiny mesh", f"{large['small']['seconds']} s"
    yield "A randomized SVD of those frames", f"{large['svd_seconds']} s"


@table
def parametric() -> Rows:
    yield "Problem", "Parametric model", "EZyRB", "Inside the 90% interval"
    for name, record in read_all("parametric").items():
        splits = record["seeds"].values()
        errors = (span(each[model]["median"] for each in splits) for model in ("ours", "pod_rbf"))
        yield f"`{name}`", *errors, f"{np.mean([each['ours']['coverage'] for each in splits]):.0%}"


@table
def frequencies() -> Rows:
    yield "Method", "Worst miss of a frequency", "Worst miss of a growth rate"
    for name, misses in read("frequencies", "noise")["worst"].items():
        label = "`eigenmodes`" if name == "ours" else f"PyDMD's {name}"
        yield label, *(f"{short(100 * each)}%" for each in misses.values())


@table
def short_runs() -> Rows:
    models, record = ("compact", "DMD", "operator inference"), read("frequencies", "short")
    yield "Run", "Compact form", "DMD", "Operator inference"
    for name in ("damped waves", "swaying pulse", "cylinder"):
        yield name.capitalize(), *(short(record[name][model]["test"]) for model in models)


@table
def sensors() -> Rows:
    models, shred = read("sensors", "dapper")["models"], read("sensors", "shred")["median"]
    peers = {
        "every point, noise 1": "0.11 (the true equation, quoted)",
        "16 sensors, noise 0.1": NOT_RUN,
    }
    yield "Test", "`assimilate`", "After longer training", "Peer"
    for setup, peer in peers.items():
        errors = (np.mean([run["rmse"] for run in each[setup]]) for each in models.values())
        yield f"DAPPER, {setup}", *(f"{error:.3f}" for error in errors), peer
    peer = f"{short(shred['SHRED'])} (SHRED), 0.0913 (quoted)"
    yield "SHRED-ROM, 2 sensors", short(shred["ours"]), NOT_RUN, peer
    for count, errors_ in read("sensors", "wake")["probes"].items():
        peer = f"{short(errors_['PySensors'])} (PySensors)"
        yield f"`wake`, {count} probes", short(errors_["through time"]), NOT_RUN, peer


@table
def gaps() -> Rows:
    whole, clean, alike = map(short, read("sensors", "gaps")["forecast"].values())
    yield "The training run", "From a clean history", "From one like the training run"
    yield "As it was simulated", whole, whole
    yield "With 30% missing, in blobs", clean, alike
    for noise, errors in read("sensors", "noise")["noise"].items():
        cells = (short(errors[f"from a {kind} history"]) for kind in ("clean", "noisy"))
        yield f"With noise of {noise}", *cells


@table
def filling() -> Rows:
    record = read("sensors", "gaps")
    yield "RMSE of `fill`", "RMSE of DINEOF", "Inside the 90% interval"
    yield *map(short, record["filling_rmse"].values()), f"{record['coverage']:.0%}"


@table
def claims() -> Rows:
    every = dict(sorted(read_all("claims").items(), key=lambda each: "lean" in each[0]))
    parts = (name.split("_", 1) for name in every)
    yield "Claim", *(f"{FORMS[form]}, on {dataset}" for form, dataset in parts)
    for claim in CLAIMS:
        yield claim.text, *(record["claims"][claim.text]["verdict"] for record in every.values())


def verdicts_as_csv() -> str:
    """Every report cites these beside a claim that its own run does not settle."""
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(claims())
    return text.getvalue()
