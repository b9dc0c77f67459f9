"""What a model shows of itself in a notebook."""

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

from orthosolver.config.architectures import SHIPPED
from orthosolver.forecast.weights import count_weights

if TYPE_CHECKING:
    from orthosolver.forecast.forecaster import Forecaster

MOST_SHARES = 8


def summary_html(model: "Forecaster") -> str:
    name = model.blueprint.own_class or SHIPPED[model.blueprint.architecture].title
    name = f"Reference forecast: {model.reference}" if model.reference else name
    rows = (
        f'<tr><th>{label}</th><td style="text-align:left">{escape(text)}</td></tr>'
        for label, text in _facts(model)
    )
    return f"<table><caption><b>{escape(name)}</b></caption>{''.join(rows)}</table>"


def _facts(model: "Forecaster") -> Iterator[tuple[str, str]]:
    data = model.blueprint.data
    yield "Data", data.origin
    yield "Grid", " x ".join(f"{points:,}" for points in data.grid)
    yield "Channels", ", ".join(data.channels)
    if data.inputs:
        yield "Inputs", ", ".join(f"{e.name} ({e.low:.3g} to {e.high:.3g})" for e in data.inputs)
    if data.meaning.clock:
        yield "Time step", str(data.meaning.clock)
    yield "Frames read", str(model.blueprint.framing.frames_read)
    if invariants := model.blueprint.invariants:
        yield "Keeps the mean of", "; ".join(map(str, invariants))
    if model.reference:
        yield "Network", "switched off, since the reference forecast did as well or better"
    else:
        yield from _network_facts(model)
    for split, scores in sorted(model.scores.items(), reverse=True):
        error = "a rollout blew up" if scores["rel_l2"] is None else f"{scores['rel_l2']:.3g}"
        yield f"{split.capitalize()} error over {data.frames_out} frames", error


def _network_facts(model: "Forecaster") -> Iterator[tuple[str, str]]:
    yield "Parameters", f"{count_weights(model):,}"
    if model.mode_count:
        yield "Modes", str(model.mode_count)
    if model.is_compact:
        shares, (ours, plain) = model.energy.tolist(), model.compact.errors[:, -1].tolist()
        listed = ", ".join(f"{share:.1%}" for share in shares[:MOST_SHARES])
        yield "Shares of the variance", listed + ", ..." * (len(shares) > MOST_SHARES)
        yield "Validation error of a rebuilt frame", f"{ours:.3g}, where POD has {plain:.3g}"
