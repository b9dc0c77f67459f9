"""The part of a dataset's description that is arrays, most with a value at each point."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int64


@dataclass(frozen=True, eq=False)
class Maps:
    mask: Bool[np.ndarray, "*space channel"] | None = None  # true where every run lacks values
    weights: Float[np.ndarray, "*space"] | None = None  # of the cells, with a mean of 1
    climatology: Float[np.ndarray, "term *space channel"] | None = None  # normalized
    trained: Int64[np.ndarray, " step"] | None = None  # fingerprints, as in data/trained_on.py

    def present(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def fit(self, grid: tuple[int, ...], channels: int, terms: int) -> bool:
        shapes = {
            "mask": (*grid, channels),
            "weights": grid,
            "climatology": (terms, *grid, channels),
            "trained": (np.size(() if self.trained is None else self.trained),),
        }
        return all(values.shape == shapes[name] for name, values in self.present().items())
