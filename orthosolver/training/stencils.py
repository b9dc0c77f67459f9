"""Fit a stencil by least squares, so that it is stable by von Neumann's analysis.

At each wavenumber that grows, the fit is drawn towards a step that decays as fast as this one grew,
and more strongly each time, until none grows.
"""

from collections.abc import Sequence
from itertools import product

import torch
from jaxtyping import Complex, Float, Inexact
from torch import Tensor
from torch.nn import functional

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.utils.shapes import Frames

WAVENUMBERS = (1024, 32, 8)  # that are tried along each axis, in 1D, 2D and 3D
ROUNDS, RISE = 24, 5
FAINT = 1e-3  # of a wave's usual power, below which its growth shows nothing

Spectrum = Float[Tensor, "*wavenumbers"]
Symbol = Complex[Tensor, "*wavenumbers channel frames*channel"]
Weight = Float[Tensor, "channel frames*channel *kernel"]

# A step that keeps a wave's size misses that by its rounding, and by the root of it for a swing.
NEUTRAL = 1 + 1e-3
FASTEST_MODE = 2  # grows at most this many times as fast as the mixture of modes in the data

Step = Inexact[Tensor, "*batch state frames*state"]


def wavenumbers_for(data: Metadata) -> list[int]:
    """How many along each axis. Those of a small ring are its own."""
    most = WAVENUMBERS[len(data.grid) - 1]
    return [min(n, most) if on else most for n, on in zip(data.grid, data.periodic, strict=True)]


def amplification_in(pairs: Frames, data: Metadata) -> Spectrum:
    """What successive normalized frames allow a step, in the channel that grows fastest."""
    axes = [*range(2, pairs.ndim - 1)]
    power = torch.fft.fftn(pairs.nan_to_num(), dim=axes).abs().square().sum(dim=0).double()
    power += FAINT * power.flatten(0, -2).mean(dim=0)
    allowed = allowed_amplification(*power).amax(dim=-1)
    for axis, (points, count) in enumerate(zip(data.grid, wavenumbers_for(data), strict=True)):
        # A short stencil cannot tell a wavenumber from the next, which the data may lack.
        allowed = torch.stack([allowed.roll(n, axis) for n in (-1, 0, 1)]).amax(dim=0)
        nearest = (torch.arange(count) * points / count).round().long() % points
        allowed = allowed.index_select(axis, nearest)
    return allowed


def symbol_of(weight: Weight, counts: Sequence[int]) -> Symbol:
    axes, sides = [*range(2, weight.ndim)], weight.shape[2:]
    lacking = [count - side for count, side in zip(counts, sides, strict=True)]
    padded = functional.pad(weight.double(), [n for each in lacking[::-1] for n in (0, each)])
    symbol: Symbol = torch.fft.fftn(padded.roll([-(side // 2) for side in sides], axes), dim=axes)
    return symbol.movedim((0, 1), (-2, -1))


class StencilFit:
    """`rows` are what a stencil reads: each change, and then the last frame."""

    def __init__(
        self,
        rows: Float[Tensor, "row frames*channel *kernel"],
        changes: Float[Tensor, "row channel"],
    ) -> None:
        self._shape = (changes.shape[1], *rows.shape[1:])
        self._power = rows[:, -changes.shape[1] :].square().mean().nan_to_num() * len(rows) + 1e-12
        rows = functional.pad(rows.flatten(1), (0, 1), value=1)
        self._gram, self._moments = rows.T @ rows, rows.T @ changes

    def stable(self, allowed: Spectrum, ridge: float) -> tuple[Weight, Tensor] | None:
        """A weight and a bias. The `ridge` draws the next frame to 0, as noise on the frames would,
        so that a wave which the data does not have dies away."""
        channels, inputs, *_ = self._shape
        frames_back = (inputs - 1 - torch.arange(inputs)) // channels + 1
        pull = torch.full_like(allowed, ridge)
        target = torch.zeros(*allowed.shape, channels, inputs, dtype=torch.complex128)
        for _ in range(ROUNDS):
            weight, bias = self._solved(pull, target)
            step = of_frames(symbol_of(weight, allowed.shape))
            found = amplification(step)
            if not (grows := found > allowed).any():
                return weight, bias
            ridge *= RISE
            pull[grows] = ridge
            target[grows] = step[grows] / found[grows][:, None, None] ** (2 * frames_back)
        return None

    def _solved(self, pull: Spectrum, target: Symbol) -> tuple[Weight, Tensor]:
        """`target` gives the next frame from the frames themselves."""
        channels, inputs, *sides = self._shape
        kernel_size = torch.tensor([*product(*(range(-(n // 2), n // 2 + 1) for n in sides))])
        axes, read = [*range(pull.ndim)], reading(inputs, channels)
        among_taps = torch.fft.ifftn(pull).real[(kernel_size[:, None] - kernel_size).unbind(-1)]
        change = pull[..., None, None] * (target - torch.eye(inputs)[-channels:])
        wanted = torch.fft.ifftn(change, dim=axes).real[kernel_size.unbind(-1)] @ read.T
        gram = functional.pad(torch.kron(read @ read.T, among_taps), (0, 1, 0, 1))
        gram[-1, -1] = 1e-12  # for data that leaves no rows
        moments = functional.pad(wanted.permute(2, 0, 1).flatten(0, 1), (0, 0, 0, 1))
        solution = torch.linalg.solve(
            self._gram + self._power * gram, self._moments + self._power * moments
        )
        return solution[:-1].T.reshape(self._shape).float(), solution[-1].float()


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
