"""What a model shows of itself in a notebook."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from orthosolver.config.architectures import SHIPPED
from orthosolver.nn.modules import count_weights
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate

MOST_SHARES = 8


def summary_html(model: Surrogate, by_split: Mapping[str, Any]) -> str:
    name = model.config.own_class or SHIPPED[model.config.architecture].title
    name = f"Reference forecast: {model.reference_name}" if model.reference_name else name
    rows = (
        f'<tr><th>{label}</th><td style="text-align:left">{escape(text)}</td></tr>'
        for label, text in _facts(model, by_split)
    )
    return f"<table><caption><b>{escape(name)}</b></caption>{''.join(rows)}</table>"


def _facts(model: Surrogate, by_split: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    data = model.config.data
    yield "Data", data.origin
    yield "Points" if data.mesh_axes else "Grid", " x ".join(f"{points:,}" for points in data.grid)
    yield "Channels", ", ".join(data.channels)
    if data.inputs:
        yield "Inputs", ", ".join(f"{e.name} ({e.low:.3g} to {e.high:.3g})" for e in data.inputs)
    if data.clock:
        yield "Time step", str(data.clock)
    yield "Frames read", str(model.config.encoding.frames_read)
    if invariants := model.config.invariants:
        yield "Keeps the mean of", "; ".join(map(str, invariants))
    if model.reference_name:
        yield "Network", "switched off, since the reference forecast did as well or better"
    else:
        yield from _network_facts(model)
    for split, scores in sorted(by_split.items(), reverse=True):
        error = "a rollout blew up" if scores["rel_l2"] is None else f"{scores['rel_l2']:.3g}"
        yield f"{split.capitalize()} error over {data.frames_out} frames", error


def _network_facts(model: Surrogate) -> Iterator[tuple[str, str]]:
    yield "Parameters", f"{count_weights(model):,}"
    if model.mode_count:
        yield "Modes", str(model.mode_count)
    if isinstance(model, CompactSurrogate):
        shares, (ours, plain) = model.network.energy.tolist(), model.network.errors[:, -1].tolist()
        listed = ", ".join(f"{share:.1%}" for share in shares[:MOST_SHARES])
        yield "Shares of the variance", listed + ", ..." * (len(shares) > MOST_SHARES)
        yield "Validation error of a rebuilt frame", f"{ours:.3g}, where POD has {plain:.3g}"
