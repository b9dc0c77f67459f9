"""Refuse a network that is far too large, before any of it is allocated."""

import torch

from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.support.errors import OrthoSolverError

MOST_PARAMETERS = 10**9


def check_size(blueprint: Blueprint, label: str) -> None:
    """FNO's weights grow as fourier_modes to the power of the dimension, so a slip is costly."""
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in Forecaster(blueprint).parameters())
    if count > MOST_PARAMETERS:
        raise OrthoSolverError(
            f"{label}: {count:,} parameters are past the limit of {MOST_PARAMETERS:,}; lower "
            f"width, depth or fourier_modes in the profile's networks.{blueprint.architecture}"
        )
