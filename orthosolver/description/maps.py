"""The part of a dataset's description that is arrays, most with a value at each point."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int64

LABEL = "label_"


@dataclass(frozen=True, eq=False)
class Maps:
    mask: Bool[np.ndarray, "*space channel"] | None = None  # true where every run lacks values
    weights: Float[np.ndarray, "*space"] | None = None  # of the cells, with a mean of 1
    climatology: Float[np.ndarray, "term *space channel"] | None = None  # normalized
    trained: Int64[np.ndarray, " step"] | None = None  # fingerprints, as in data/trained_on.py
    labels: tuple[np.ndarray, ...] = ()  # the values of each `Label` that has numbers

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Maps":
        """The inverse of `present`."""
        others = {name: each for name, each in arrays.items() if not name.startswith(LABEL)}
        labels = tuple(arrays[f"{LABEL}{n}"] for n in range(len(arrays) - len(others)))
        return cls(**others, labels=labels)

    def present(self) -> dict[str, np.ndarray]:
        named = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return named | {f"{LABEL}{number}": each for number, each in enumerate(self.labels)}

    def fit(self, grid: tuple[int, ...], channels: int, terms: int) -> bool:
        shapes = {
            "mask": (*grid, channels),
            "weights": grid,
            "climatology": (terms, *grid, channels),
            "trained": (np.size(() if self.trained is None else self.trained),),
        }
        return all(
            each.shape == shapes.get(name, each.shape) for name, each in self.present().items()
        )
