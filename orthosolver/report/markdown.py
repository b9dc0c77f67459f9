"""The text of report.md."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from orthosolver.config.schema import Params
from orthosolver.prepared import Description
from orthosolver.report import findings, tables
from orthosolver.report.figures import MOST_CHANNELS
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results

_HOW_TO_READ = """\
An error is the relative L2 of a free rollout, over all of a trajectory's predicted frames and \
channels, in physical units, averaged over trajectories. With several seeds, ± is the standard \
deviation over seeds. Each checkpoint was chosen on validation data; choose settings by that \
column too."""
_QUOTED = """\
**Paper (quoted)** is copied from Tables 1 and 2 of the OrthoSolver paper, and was not measured \
here. It is for PDEBench's published files, after 200 to 500 epochs, at K = 4 unless the row says \
otherwise. The paper does not state its protocol: 10 frames in and 10 out, at 1,024 points or \
64 x 64, is inferred from what appears to be its authors' code. Where the data, grid or budget \
below differ, the quoted figures are a guide and not a like-for-like score."""


def report_text(params: Params, every: Sequence[Results]) -> str:
    dropped = f", without {' and '.join(params.loss.drop)}" if params.loss.drop else ""
    blocks = [
        "# OrthoSolver report",
        f"Made by `dvc repro` with the profile `{params.profile}`, K = {params.model.K}{dropped}. "
        f"Seeds: {', '.join(map(str, params.seeds))}.",
        _HOW_TO_READ,
    ]
    if any(map(in_paper, params.datasets)):
        blocks.append(_QUOTED)
    for results in every:
        blocks += _dataset(params, results)
    return "\n\n".join(blocks) + "\n"


def _dataset(params: Params, results: Results) -> Iterator[str]:
    data, training = results.data, results.training
    counts = ", ".join(f"{count:,} {split}" for split, count in data.trajectories.items())
    yield f"## {escape(results.dataset)}"
    yield (
        f"- Data: {escape(data.origin)}.\n"
        f"- Trajectories: {counts}; {data.frames_in} frames in, {data.frames_out} out, "
        f"from frame {data.first_frame} at stride {data.time_stride}.\n"
        f"- Grid: {_product(data.grid)} points, at stride {_product(data.strides)}; "
        f"{_periodic(data.periodic)}.\n"
        + "".join(f"- {line}\n" for line in _own_data(data))
        + f"- Training, for every network: {training['plan']['steps']:,} steps at batch size "
        f"{training['plan']['batch_size']}. Hardware: {escape(training['hardware'])}."
    )
    yield "### Results"
    yield markdown_table(tables.results_table(results))
    yield findings.best_model(results)
    if causes := [cause for each in results.diverged.values() for cause in each]:
        yield "\n".join(f"- Diverged: {escape(cause)}." for cause in causes)
    yield f"![Truth, prediction and error](figures/{results.dataset}.png)"
    yield _caption(params, results)
    if len(data.channels) > 1:
        yield "### Test error by channel"
        yield markdown_table(tables.channels_table(results).rename(columns=escape))
    yield "### PDEBench's metrics"
    yield markdown_table(tables.pdebench_table(results))
    if params.ablate.K:
        yield "### Ablation: the number of modes"
        yield markdown_table(tables.modes_table(params, results))
        yield findings.best_mode_count(params, results)
    if params.ablate.drop:
        yield "### Ablation: dropped loss terms"
        yield markdown_table(tables.losses_table(params, results))
        yield findings.unhelpful_terms(params, results)
    if len(params.seeds) == 1:
        yield "Each row is one run, so small differences may be chance. List more `seeds` to tell."


def _periodic(flags: Sequence[bool]) -> str:
    if all(flags) or not any(flags):
        return "periodic" if all(flags) else "not periodic"
    return f"periodic along axis {' and '.join(str(n) for n, on in enumerate(flags, 1) if on)}"


def _own_data(data: Description) -> Iterator[str]:
    if data.gap is not None:
        yield (
            f"Split in time, with a gap of {data.gap:,} frames. The trajectories above are windows "
            "of the same simulations, and so are not independent."
        )
    if data.inputs:
        ranges = (
            f"{escape(each.name)} ({each.low:.3g} to {each.high:.3g})" for each in data.inputs
        )
        yield f"Inputs, with their range in training: {', '.join(ranges)}."


def _caption(params: Params, results: Results) -> str:
    caption = (
        f"The last predicted frame of test trajectory {results.example_index}, which has "
        f"OrthoSolver's median error (seed {params.seeds[0]})."
    )
    if len(results.data.grid) == 3:
        caption += " The slice is through the middle of the last axis."
    if len(results.data.channels) > MOST_CHANNELS:
        caption += f" The first {MOST_CHANNELS} channels are shown."
    return caption


def escape(text: str) -> str:
    """Keep a user's text from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!@:])", r"\\\1", " ".join(text.split()))


def _product(sizes: Sequence[int]) -> str:
    return " x ".join(f"{size:,}" for size in sizes)


def markdown_table(table: pd.DataFrame) -> str:
    alignment = ["left", *["right"] * (table.shape[1] - 1)]
    return table.to_markdown(index=False, disable_numparse=True, colalign=alignment)
