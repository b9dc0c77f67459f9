"""Count a model's weights, and match one model's count to another's."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.stepper import Stepper

WIDTHS = range(2, 1025)


def count_weights(model: nn.Module) -> int:
    """A complex number counts as two."""
    return sum(each.numel() * (2 if each.is_complex() else 1) for each in model.parameters())


def as_heavy_as(blueprint: Blueprint, **other: Any) -> Blueprint:
    """At the width that is nearest in weights to the same blueprint with the `other` settings."""

    def changed(**settings: Any) -> Blueprint:
        return replace(blueprint, settings=blueprint.settings | settings)

    def weights(**settings: Any) -> int:
        with torch.device("meta"):
            return count_weights(Stepper(changed(**settings)))

    wanted = weights(**other)
    above = bisect_left(WIDTHS, wanted, key=lambda width: weights(width=width))
    nearest = WIDTHS[max(0, above - 1) : above + 1]
    return changed(width=min(nearest, key=lambda width: abs(weights(width=width) - wanted)))
