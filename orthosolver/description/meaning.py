"""What a dataset's numbers mean, as prepared data and models store it."""

from dataclasses import dataclass
from typing import Any

from orthosolver.description.axes import Axis
from orthosolver.description.climatology import Season
from orthosolver.description.clock import Clock
from orthosolver.description.layout import Form
from orthosolver.description.vectors import Vectors


@dataclass(frozen=True)
class Label:
    """A coordinate of the grid or the channels, or a grid mapping. Its numbers are in `Maps`."""

    name: str
    dimensions: tuple[str, ...]
    attributes: dict[str, Any]
    texts: tuple[str, ...] = ()  # its values, if they are no numbers


@dataclass(frozen=True)
class Meaning:
    """Each default stands for unknown, which is all that the earliest formats can say."""

    axes: tuple[Axis, ...] = ()  # of the grid in use, after any stride
    clock: Clock | None = None  # between the frames in use, after any stride
    vectors: Vectors | None = None
    seasons: tuple[Season, ...] = ()  # that the climatology follows
    # For each channel:
    units: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    low: tuple[float, ...] = ()  # in the training split
    high: tuple[float, ...] = ()
    # How the source was read, since files to predict from are likely to be alike:
    variables: tuple[str, ...] = ()
    fill_value: float | None = None
    mask_name: str | None = None
    input_units: tuple[tuple[str, ...], ...] = ()  # the name and units of each input that has any
    forms: tuple[Form, ...] = ()
    labels: tuple[Label, ...] = ()

    def units_of_input(self, name: str) -> str:
        return next((pair[-1] for pair in self.input_units if pair[:1] == (name,)), "")


UNKNOWN = Meaning()
