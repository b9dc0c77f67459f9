"""What each mode does: its energy, its spectrum, and the error without it."""

from collections.abc import Iterable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from orthosolver.analysis.intervals import defined
from orthosolver.analysis.modes import network_of
from orthosolver.description.dataset import Description
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import Cases, relative_l2
from orthosolver.layers.sharing import sharing
from orthosolver.model.decomposition import Modes
from orthosolver.support.shapes import Field


def energy_shares(modes: Modes) -> Float[Tensor, "batch K"]:
    """Each mode's squared norm, of coefficient times basis, over the sum of those of all modes."""
    terms = (a * phi for a, phi in zip(modes.coefficients, modes.bases, strict=True))
    energies = torch.stack([term.flatten(1).square().sum(dim=1) for term in terms], dim=1)
    return functional.normalize(energies, p=1, dim=1)


def spectra(
    contributions: Float[Tensor, "batch K *space channel"], data: Description
) -> Float[Tensor, "batch K wavenumber"]:
    """Of what each mode adds to the first predicted frame, over the RMS change between frames."""
    added = contributions.cpu().double().nan_to_num() / torch.tensor(data.statistics.step)
    return torch.stack([power(mode, data.periodic) for mode in added.unbind(1)], dim=1)


def power(field: Field, periodic: Sequence[bool]) -> Float[Tensor, "batch wavenumber"]:
    """By whole waves across the domain, in any direction. It sums to the field's mean square."""
    axes, waves = tuple(range(1, field.ndim - 1)), []
    for axis, wraps in zip(axes, periodic, strict=True):
        points = field.shape[axis]
        if not wraps:  # or the jump from one end to the other would fill the spectrum
            field = torch.cat([field, field.flip(axis)], dim=axis)
        waves.append(torch.fft.fftfreq(field.shape[axis], 1 / points, dtype=torch.float64))
    radius = torch.stack(torch.meshgrid(waves, indexing="ij")).square().sum(dim=0).sqrt()
    shell = (radius + 0.5 + 1e-9).long().flatten()
    squares: Tensor = torch.fft.fftn(field, dim=axes, norm="forward").abs().square().mean(dim=-1)
    summed = squares.new_zeros(len(field), int(shell.max()) + 1)
    return summed.index_add_(1, shell, squares.flatten(1))


def error_without(model: Forecaster, mode: int, cases: Iterable[Cases]) -> float | None:
    """Of a rollout whose synthesis leaves that mode out at every frame. None if it blows up."""
    model = sharing(model, network=network_of(model).without(mode))
    errors = [
        relative_l2(
            model.unchecked_rollout(history, truth.shape[1], inputs).double(), truth.double()
        )
        for history, truth, inputs in cases
    ]
    return defined(torch.cat(errors).mean().item())
