"""Statistics of the learned modes."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from orthosolver.support.shapes import Field, PerSample


def mode_correlation(bases: Sequence[Field]) -> PerSample:
    """The mean absolute Pearson correlation over pairs of flattened bases. Needs two or more."""
    vectors = torch.stack([basis.flatten(1) for basis in bases], dim=1)
    unit = functional.normalize(vectors - vectors.mean(dim=2, keepdim=True), dim=2)
    first, second = torch.triu_indices(len(bases), len(bases), offset=1, device=unit.device)
    return (unit @ unit.mT)[:, first, second].abs().mean(dim=1)
