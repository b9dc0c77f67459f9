"""Simulators of PDEBench's problems, one equation a file."""

from orthosolver.simulate import burgers

# Each takes (path, trajectories, frames, seed), and writes the published file's layout.
SIMULATORS = {"burgers": burgers.simulate}
