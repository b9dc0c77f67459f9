"""How fast a linear step can grow, and how fast the data lets it."""

import torch
from jaxtyping import Complex, Float
from torch import Tensor
from torch.nn import functional

from orthosolver.description.dataset import Description

# A step that keeps a wave's size misses that by its rounding, and by the root of it for a swing.
NEUTRAL_WITHIN = 1e-3
FASTEST_MODE = 2  # grows at most this many times as fast as the whole field
WAVENUMBERS = (1024, 32, 8)  # tried along each axis, in 1D, 2D and 3D


def allowed_amplification(
    before: Float[Tensor, "*values channel"], after: Float[Tensor, "*values channel"]
) -> float:
    """For a step that is fitted to these successive states, which are centred."""
    then, now = (each.flatten(0, -2).double().square().nansum(dim=0) for each in (before, after))
    growth = (now / then).sqrt().nan_to_num(1, 1).max().item() - 1
    return 1 + NEUTRAL_WITHIN + FASTEST_MODE * max(0, growth)


def amplification(
    step: Float[Tensor, "*batch state frames*state"] | Complex[Tensor, "*batch state frames*state"],
) -> float:
    """The spectral radius of a step that reads each change and then the last state, and gives the
    next change."""
    size, read = step.shape[-2:]
    identity = torch.eye(read, dtype=step.dtype, device=step.device)
    changes = torch.cat([identity[size:] - identity[:-size], identity[-size:]])
    kept = identity[size:].expand(*step.shape[:-2], -1, -1)
    companion = torch.cat([kept, identity[-size:] + step @ changes], dim=-2)
    if not companion.isfinite().all():
        return torch.inf
    return float(torch.linalg.eigvals(companion).abs().max())


def stencil_amplification(
    weight: Float[Tensor, "channel frames*channel *taps"], data: Description
) -> float:
    """By von Neumann's analysis: the largest at any wavenumber."""
    most, axes = WAVENUMBERS[len(data.grid) - 1], [*range(2, weight.ndim)]
    sizes = [min(n, most) if on else most for n, on in zip(data.grid, data.periodic, strict=True)]
    lacking = (size - taps for size, taps in zip(sizes, weight.shape[2:], strict=True))
    padded = functional.pad(weight.double(), [n for each in [*lacking][::-1] for n in (0, each)])
    centred = padded.roll([-(taps // 2) for taps in weight.shape[2:]], axes)
    return amplification(torch.fft.rfftn(centred, dim=axes).flatten(2).movedim(2, 0))
