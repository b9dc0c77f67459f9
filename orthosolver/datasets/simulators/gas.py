"""A viscous ideal gas in a periodic box, in any number of dimensions.

HLLC fluxes between MC-limited primitive values, and midpoint steps. The viscous stress is
PDEBench's: it is proportional to density, and has no mixed derivatives.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.datasets.simulators.finite_volumes import Faces, around_faces, march
from orthosolver.utils.devices import Fused
from orthosolver.utils.shapes import Field, PerSample

# Primitive: density, pressure, then velocities. Conserved: density, energy, then momenta.
State: TypeAlias = Float[Tensor, "batch variable *space"]

GAMMA = 5 / 3
ETA = 0.01
ZETA = 0.01
LONGITUDINAL_VISCOSITY = 4 * ETA / 3 + ZETA
SAFETY = 0.9  # the share of the stability limit that a step takes


def evolve_gas(start: Field, length: float, frame_interval: float) -> Iterator[Field]:
    """Channels are the primitive variables. The box is `length` long on each axis."""
    spacing = tuple(length / points for points in start.shape[1:-1])

    def advance(state: State, dt: PerSample) -> State:
        midpoint = _euler_step(state, state.clone(), dt / 2, spacing)  # an alias would recompile
        return _euler_step(state, midpoint, dt, spacing)

    conserved = torch.stack(_conserved(start.unbind(-1)), dim=1)
    frames = march(conserved, frame_interval, lambda state: _longest_step(state, spacing), advance)
    return (torch.stack(_primitive(state), dim=-1) for state in frames)


def _conserved(primitive: Sequence[Tensor]) -> list[Tensor]:
    density, pressure, *velocity = primitive
    energy = pressure * (1 / (GAMMA - 1)) + 0.5 * density * sum(v * v for v in velocity)
    return [density, energy, *(density * v for v in velocity)]


def _primitive(state: State) -> list[Tensor]:
    density, energy, *momentum = state.unbind(1)
    velocity = [m / density for m in momentum]
    kinetic = 0.5 * density * sum(v * v for v in velocity)
    return [density, (GAMMA - 1) * (energy - kinetic), *velocity]


@Fused
def _longest_step(state: State, spacing: tuple[float, ...]) -> PerSample:
    """The rates of sound and of viscosity add up, over all axes."""
    density, pressure, *velocity = _primitive(state)
    sound = (GAMMA * pressure / density).sqrt()
    crossings = torch.stack(
        [(sound + v.abs()) / dx for v, dx in zip(velocity, spacing, strict=True)]
    )
    viscosity = LONGITUDINAL_VISCOSITY + ETA * (len(spacing) - 1)
    return SAFETY / (crossings.sum(0).flatten(1).amax(1) + 2 * viscosity / min(spacing) ** 2)


@Fused
def _euler_step(state: State, fluxes_at: State, dt: PerSample, spacing: tuple[float, ...]) -> State:
    primitive = torch.stack(_primitive(fluxes_at), dim=1)
    outflow = sum(
        _flux(primitive, axis, dx).diff(dim=axis + 2) * (1 / dx) for axis, dx in enumerate(spacing)
    )
    return state - dt.view(-1, *[1] * (state.ndim - 1)) * outflow


def _flux(primitive: State, axis: int, dx: float) -> Faces:
    left, right, left_cell, right_cell = (x.unbind(1) for x in around_faces(primitive, axis + 2))
    flux = _hllc(left, right, normal=axis + 2)
    density = (left_cell[0] + right_cell[0]) * 0.5
    for v in range(2, len(flux)):
        viscosity = LONGITUDINAL_VISCOSITY if v == axis + 2 else ETA
        stress = viscosity / dx * density * (right_cell[v] - left_cell[v])
        flux[v] = flux[v] - stress
        flux[1] = flux[1] - stress * (right_cell[v] + left_cell[v]) * 0.5
    return torch.stack(flux, dim=1)


def _hllc(left: Sequence[Faces], right: Sequence[Faces], normal: int) -> list[Faces]:
    """The HLLC flux of Toro, Spruce and Speares (1994). `normal` indexes the velocity across."""
    sound = (GAMMA * torch.maximum(left[1] / left[0], right[1] / right[0])).sqrt()
    slowest = torch.minimum(left[normal], right[normal]) - sound
    fastest = torch.maximum(left[normal], right[normal]) + sound
    left_mass = left[0] * (slowest - left[normal])
    right_mass = right[0] * (fastest - right[normal])
    contact = (right[1] - left[1] + left_mass * left[normal] - right_mass * right[normal]) / (
        left_mass - right_mass
    )

    # Only the side of the contact on which the face lies matters.
    is_left = contact >= 0
    upwind = [torch.where(is_left, a, b) for a, b in zip(left, right, strict=True)]
    wave = torch.where(is_left, slowest, fastest)
    # In supersonic flow no wave passes the face, and the star state is the upwind state itself.
    speed = torch.where(wave * contact > 0, upwind[normal], contact)
    density, pressure, velocity = upwind[0], upwind[1], upwind[normal]
    star_pressure = pressure + density * (wave - velocity) * (speed - velocity)
    carried = speed / (wave - speed)
    mass_flux = density * (wave - velocity) * carried
    energy = _conserved(upwind)[1]
    work = star_pressure * speed
    energy_flux = (energy * (wave - velocity) + work - pressure * velocity) * carried + work
    flux = [mass_flux, energy_flux, *(mass_flux * v for v in upwind[2:])]
    flux[normal] = mass_flux * speed + star_pressure
    return flux
