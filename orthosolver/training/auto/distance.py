"""Ask a trained local network whether the law also acts at a distance, as a pressure does.

If it does, what the network leaves of the next frame follows from the field beyond its reach: from
its means, or from a potential that has the field for a source. A global term also turns
coordinates into long waves, so it helps where what is left follows those.
"""

import math
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.nn.geometry import positions
from orthosolver.nn.pod import ridge_solve
from orthosolver.surrogate.field import FieldSurrogate, conditioning_of
from orthosolver.training.auto.audit import FEWEST_WINDOWS, MOST_WINDOWS, left_by
from orthosolver.utils.shapes import Field

WAVENUMBERS = 4  # of the global term
MOST_CHANNELS, MOST_ROWS = 3, 2**15
WORTH_A_TRAINING = 0.85  # of what is left on other windows, once the far field is allowed for
RIDGE = 1e-4

Rows = Float[Tensor, "row term"]


@torch.no_grad()
def acts_at_a_distance(model: FieldSurrogate, prepared: Path) -> bool:
    if model.reach is None:
        return False
    generator, windows = torch.Generator().manual_seed(0), []
    reach = [model.reach * side for side in model.patch]
    placed = [*conditioning_of(model.config).axes]
    for frame, left in left_by(model, (), prepared):
        frame = frame[..., :: math.ceil(frame.shape[-1] / MOST_CHANNELS)].cpu()
        fields = (_near(frame), _far(frame, reach), _waves(frame, placed), left.cpu())
        parts = [each.flatten(0, -2) for each in fields]
        chosen = torch.randint(len(parts[0]), (MOST_ROWS // MOST_WINDOWS,), generator=generator)
        windows.append([each[chosen].double() for each in parts])
    if len(windows) < FEWEST_WINDOWS:
        return False
    near, far, waves, left = map(torch.cat, zip(*windows, strict=True))
    both = torch.cat([near, waves, (near[:, :, None] * far[:, None]).flatten(1)], dim=1)
    return bool((_missed(both, left) < WORTH_A_TRAINING * _missed(near, left)).any())


def _near(frame: Field) -> Field:
    """A constant, the values and their slopes."""
    slopes = [frame.roll(-1, axis) - frame.roll(1, axis) for axis in range(1, frame.ndim - 1)]
    return torch.cat([torch.ones_like(frame[..., :1]), frame, *slopes], dim=-1)


def _far(frame: Field, reach: list[int]) -> Field:
    """The means and mean squares, and the potentials of the long waves with their slopes."""
    axes = [*range(1, frame.ndim - 1)]
    lines = (2 * torch.pi * torch.fft.fftfreq(points) for points in frame.shape[1:-1])
    wavenumbers = torch.stack(torch.meshgrid(*lines, indexing="ij"), dim=-1)
    squares = wavenumbers.square().sum(dim=-1, keepdim=True)
    within_reach = (wavenumbers * torch.tensor(reach) / 2).square().sum(dim=-1, keepdim=True)
    kernel = (-within_reach / 2).exp() / squares.where(squares > 0, torch.inf)
    potentials = torch.fft.ifftn(torch.fft.fftn(frame, dim=axes) * kernel, dim=axes).real
    means = torch.cat([frame, frame.square()], dim=-1).mean(axes, keepdim=True)
    return torch.cat([means.expand(*frame.shape[:-1], -1), _near(potentials)[..., 1:]], dim=-1)


def _waves(frame: Field, axes: list[int]) -> Field:
    angles = positions(frame)[..., axes, None] * (2 * torch.pi * torch.arange(1, WAVENUMBERS + 1))
    waves = torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(-2)
    return waves.expand(len(frame), *waves.shape)


def _missed(terms: Rows, wanted: Float[Tensor, "row channel"]) -> Float[Tensor, " channel"]:
    """By a fit to the first half of the rows, on the second."""
    (known, new), (seen, unseen) = terms.chunk(2), wanted.chunk(2)
    weights = ridge_solve(known.T @ known, known.T @ seen, RIDGE)
    missed: Tensor = (unseen - new @ weights).norm(dim=0)
    return missed
