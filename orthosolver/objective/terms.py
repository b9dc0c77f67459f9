"""The reconstruction and orthogonality losses."""

from collections.abc import Sequence

import torch

from orthosolver.support.shapes import Field, Scalar


def reconstruction_loss(field: Field, last_residual: Field) -> Scalar:
    """Eq. 16, relative to the field's norm so that shrinking the lift does not satisfy it."""
    missed, whole = ((x * x).flatten(1).sum(dim=1) for x in (last_residual, field))
    return (missed / whole.clamp_min(1e-12)).mean()


def orthogonality_loss(bases: Sequence[Field]) -> Scalar:
    """Eq. 17: the squared Frobenius norm of Gram - I, per sample, on unit-norm bases."""
    vectors = torch.stack([basis.flatten(1) for basis in bases], dim=1)
    gram = vectors @ vectors.mT
    identity = torch.eye(len(bases), device=gram.device)
    # Not `gram.diagonal`, whose gradient torch.compile 2.13 gets wrong here on a CPU.
    inverse_norms = (gram * identity).sum(dim=2).clamp_min(1e-12).rsqrt()
    cosines = gram * inverse_norms[:, :, None] * inverse_norms[:, None, :]
    return (cosines - identity).square().sum(dim=(1, 2)).mean()
