"""How far apart the learned modes are, and what each does: its energy, its spectrum, and the error
without it."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.evaluation.intervals import defined
from orthosolver.models.baselines.transolver import SliceAttention
from orthosolver.models.modes import Modes
from orthosolver.nn.modules import sharing
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.inputs import Inputs
from orthosolver.surrogate.scoring import Cases, relative_l2
from orthosolver.utils.shapes import Field, Frames, PerSample

Gram: TypeAlias = Float[Tensor, "batch K K"]

SLICED = ("transolver", "transolver_plus")


@dataclass(frozen=True)
class Decomposition:
    """Of a batch's last given frame. It is made once, and serves every analysis."""

    modes: Modes  # times `roots`
    roots: Field | None  # of how much each patch counts
    frame: Field  # in physical units
    contributions: Float[Tensor, "batch K *space channel"]
    taken: Field  # the sum of the modes, which is what they take of the lifted input


def decomposition_of(model: FieldSurrogate, history: Frames, inputs: Inputs) -> Decomposition:
    found, modes = model.with_modes(history, inputs)
    taken = modes.residuals[0] - modes.residuals[-1]
    if (roots := model.patch_weights(history, model.grid)) is not None:
        modes = modes.mapped(roots.mul)
    return Decomposition(modes, roots, history[:, -1], found.contributions, taken)


def gram(bases: Sequence[Field]) -> Gram:
    """The cosines between flattened bases."""
    unit = functional.normalize(torch.stack([basis.flatten(1) for basis in bases], dim=1), dim=2)
    return unit @ unit.mT


def mode_correlation(bases: Sequence[Field], roots: Field | None = None) -> PerSample:
    """The mean absolute Pearson correlation over pairs of flattened bases. Needs two or more,
    which have been multiplied by any `roots`."""
    rows = [basis.flatten(1) for basis in bases]
    if roots is None:
        cosines = gram([row - row.mean(1, keepdim=True) for row in rows])
    else:
        constant = functional.normalize(roots.expand_as(bases[0]).flatten(1).to(rows[0]), dim=1)
        cosines = gram([row - constant * (row * constant).sum(1, True) for row in rows])
    first, second = torch.triu_indices(len(bases), len(bases), offset=1, device=cosines.device)
    return cosines[:, first, second].abs().mean(dim=1)


def effective_rank(grams: Gram) -> PerSample:
    """The exponential of the eigenvalues' entropy: K for orthogonal bases, and 1 for equal ones."""
    shares = functional.normalize(torch.linalg.eigvalsh(grams.cpu()).clamp_min(0), p=1, dim=1)
    rank: PerSample = torch.special.entr(shares).sum(dim=1).exp()
    return rank


def energy_shares(modes: Modes) -> Float[Tensor, "batch K"]:
    """Each mode's squared norm, of coefficient times basis, over the sum of those of all modes."""
    terms = (a * phi for a, phi in zip(modes.coefficients, modes.bases, strict=True))
    energies = torch.stack([term.flatten(1).square().sum(dim=1) for term in terms], dim=1)
    return functional.normalize(energies, p=1, dim=1)


def spectra(
    contributions: Float[Tensor, "batch K *space channel"], data: Metadata
) -> Float[Tensor, "batch K wavenumber"]:
    """Of what each mode adds to the first predicted frame, over the RMS change between frames."""
    added = contributions.cpu().double().nan_to_num() / torch.tensor(data.statistics.step)
    return torch.stack([power(mode, data.periodic) for mode in added.unbind(1)], dim=1)


def power(field: Field, periodic: Sequence[bool]) -> Float[Tensor, "batch wavenumber"]:
    """By whole waves across the domain, in any direction. It sums to the field's mean square."""
    axes, waves = tuple(range(1, field.ndim - 1)), []
    for axis, is_periodic in zip(axes, periodic, strict=True):
        points = field.shape[axis]
        if not is_periodic:  # or the jump from one end to the other would fill the spectrum
            field = torch.cat([field, field.flip(axis)], dim=axis)
        waves.append(torch.fft.fftfreq(field.shape[axis], 1 / points, dtype=torch.float64))
    radius = torch.stack(torch.meshgrid(waves, indexing="ij")).square().sum(dim=0).sqrt()
    shell = (radius + 0.5 + 1e-9).long().flatten()
    squares: Tensor = torch.fft.fftn(field, dim=axes, norm="forward").abs().square().mean(dim=-1)
    summed = squares.new_zeros(len(field), int(shell.max()) + 1)
    return summed.index_add_(1, shell, squares.flatten(1))


def error_without(model: FieldSurrogate, mode: int, cases: Iterable[Cases]) -> float | None:
    """Of a rollout whose synthesis leaves that mode out at every frame. None if it blows up."""
    model = sharing(model, network=model.modal_network.without(mode))
    errors = [
        relative_l2(model.rollout(history, truth.shape[1], inputs).double(), truth.double(), model)
        for history, truth, inputs in cases
    ]
    return defined(torch.cat(errors).mean().item())


def slice_correlation(model: Surrogate, cases: Iterable[Cases]) -> float | None:
    """The modes' correlation, taken for Transolver's slices. A slice is its weights over the
    points. The mean is over heads, layers and trajectories."""
    if model.config.settings["tokens"] == 1:
        return None
    correlations = []

    def observe(attention: SliceAttention, arguments: tuple[Field]) -> None:
        weights, _ = attention.slice(*arguments)
        correlations.append(mode_correlation(weights.flatten(0, 1).unbind(dim=-1)))

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, SliceAttention):
                hooks.enter_context(module.register_forward_pre_hook(observe))
        for history, _, inputs in cases:
            model.rollout(history, 1, inputs)
    return torch.cat(correlations).mean().item()
