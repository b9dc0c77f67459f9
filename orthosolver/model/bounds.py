"""Basis times coefficient runs away in a rollout, unless one of the two is bounded."""

from typing import Literal, TypeAlias

import torch

from orthosolver.support.shapes import Field

Bounded: TypeAlias = Literal["basis", "coefficient"]

LARGEST_COEFFICIENT = 2.0


def unit_rms(basis: Field) -> Field:
    mean_square = (basis * basis).mean(dim=tuple(range(1, basis.ndim)), keepdim=True)
    return basis * (mean_square + 1e-12).rsqrt()


def squash(coefficient: Field) -> Field:
    return LARGEST_COEFFICIENT * torch.tanh(coefficient / LARGEST_COEFFICIENT)
