"""The one way by which data reaches a trained model's methods, and their answers go back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from orthosolver.config.parse import parse, plain
from orthosolver.config.schema import Reading
from orthosolver.data.matching import open_for
from orthosolver.data.readers.memory import Source, is_array
from orthosolver.forecast.arguments import Inputs
from orthosolver.forecast.labelled import Labelled
from orthosolver.forecast.unlabelled import Unlabelled
from orthosolver.support.errors import OrthoSolverError

if TYPE_CHECKING:
    from orthosolver.forecast.forecaster import Forecaster


@contextmanager
def opened(
    model: "Forecaster",
    source: Source,
    name: str,
    inputs: Inputs | None,
    reading: Mapping[str, Any],
    *,
    same_spacing: bool = False,
    needs_inputs: bool = True,
) -> Iterator[Labelled | Unlabelled]:
    """`name` is the argument's. An array stays a tensor, so that gradients pass. All else is read
    and held against the model as a file is."""
    stated, inputs, data = reading_of(reading), inputs or {}, model.blueprint.data
    is_list = isinstance(source, list | tuple)
    if is_array(source) and stated == Reading(axes=() if is_list else stated.axes):
        with graph_for(source[0] if is_list else source, inputs):
            yield Unlabelled(model, source, name, inputs, stated.axes, same_spacing=same_spacing)
        return
    if same_spacing:
        raise OrthoSolverError(f"same_spacing is for a plain array; give {name}'s `values`")
    given = inputs if needs_inputs else [each.name for each in data.inputs]
    with (
        torch.no_grad(),
        open_for(data, model.labels, source, stated, name, given=given) as matched,
    ):
        yield Labelled(model, source, name, inputs, matched)


def reading_of(keywords: Mapping[str, Any]) -> Reading:
    return parse(
        Reading, {key: plain(key, each) for key, each in keywords.items() if each is not None}
    )


@contextmanager
def graph_for(values: object, inputs: Inputs | None = None) -> Iterator[None]:
    """A graph holds every layer of every step, so it is kept only for a call that can use it."""
    asks = any(getattr(each, "requires_grad", False) for each in (inputs or {}).values())
    with torch.set_grad_enabled(torch.is_grad_enabled() and (asks or isinstance(values, Tensor))):
        yield
