"""Channels of several variables side by side."""

from collections.abc import Sequence

import numpy as np

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import MOST_NAMES_SHOWN
from orthosolver.data.readers.trajectories import Selection, Trajectory
from orthosolver.data.readers.variables import Variable
from orthosolver.support.errors import OrthoSolverError, suggest


class Stack:
    """A name takes a whole variable, or one channel. With no `names`, it takes all."""

    def __init__(
        self,
        place: str,
        variables: Sequence[Variable],
        names: Sequence[str] | None,
        sizes: dict[str, int],
    ) -> None:
        every = [(each, number) for each in variables for number in range(len(each.channels))]
        self._sizes, self.picked = sizes, every if names is None else []
        for name in names or ():
            whole = [(each, number) for each, number in every if each.array.name == name]
            one = [
                (v, number)
                for v, number in every
                if name in (v.channels[number], v.aliases[number])
            ]
            if not (whole or one):
                offered = [each.channels[number] for each, number in every]
                advice = suggest(name, offered, MOST_NAMES_SHOWN)
                raise OrthoSolverError(f"{place}: has no field `{name}`; {advice}")
            self.picked += whole or one
        self.variables = list(dict.fromkeys(variable for variable, _ in self.picked))
        self.names = tuple(variable.channels[number] for variable, number in self.picked)

    def read(self, index: int, selection: Selection) -> Trajectory:
        slices = dict(zip(self._sizes, selection, strict=False))
        lengths = {a: len(range(n)[slices.get(a, slice(None))]) for a, n in self._sizes.items()}
        loaded = {variable: variable.read(index, slices) for variable in self.variables}
        values = np.empty([*(lengths.get(axis, 1) for axis in ("time", *SPACE)), len(self.names)])
        for column, (variable, number) in enumerate(self.picked):
            values[..., column] = loaded[variable][..., number]
        return values.reshape(*lengths.values(), len(self.names))

    def once(self, index: int, selection: Selection = (slice(1),)) -> np.ndarray:
        """(*space, channel), of variables that do not change in time."""
        return np.asarray(self.read(index, (slice(1), *selection[1:]))[0])
