"""Simulators of PDEBench's problems, one equation a file."""

from orthosolver.simulate import (
    advection,
    burgers,
    diffusion_sorption,
    ns1d,
    ns2d,
    reaction1d,
    reaction2d,
)

EQUATIONS = {
    "advection": advection.EQUATION,
    "burgers": burgers.EQUATION,
    "ns1d": ns1d.EQUATION,
    "diffusion_sorption": diffusion_sorption.EQUATION,
    "reaction1d": reaction1d.EQUATION,
    "ns2d": ns2d.EQUATION,
    "reaction2d": reaction2d.EQUATION,
}
