"""How fast a linear step can grow, and how fast the data lets it."""

import torch
from jaxtyping import Float, Inexact
from torch import Tensor

# A step that keeps a wave's size misses that by its rounding, and by the root of it for a swing.
NEUTRAL = 1 + 1e-3
FASTEST_MODE = 2  # grows at most this many times as fast as the mixture of modes in the data

Step = Inexact[Tensor, "*batch state frames*state"]


def allowed_amplification(
    before: Float[Tensor, "*batch"], after: Float[Tensor, "*batch"]
) -> Float[Tensor, "*batch"]:
    """For a step that is fitted to successive states with these sums of squares."""
    return NEUTRAL + FASTEST_MODE * ((after / before).sqrt().nan_to_num(1, 1) - 1).clamp_min(0)


def amplification(step: Step) -> Float[Tensor, "*batch"]:
    """The spectral radius of a step that gives the next state from the states before it."""
    size, read = step.shape[-2:]
    kept = torch.eye(read).to(step)[size:].expand(*step.shape[:-2], -1, -1)
    values: Tensor = torch.linalg.eigvals(torch.cat([kept, step], dim=-2))
    return values.abs().amax(dim=-1)


def of_frames(step: Step) -> Step:
    """That form of a step which gives the next change from each change and the last state."""
    size, read = step.shape[-2:]
    return torch.eye(read).to(step)[-size:] + step @ reading(read, size).to(step)


def reading(values: int, of_a_state: int) -> Float[Tensor, "values values"]:
    """From states, end to end, to each change and then the last state."""
    each = torch.eye(values, dtype=torch.float64)
    return torch.cat([each[of_a_state:] - each[:-of_a_state], each[-of_a_state:]])
