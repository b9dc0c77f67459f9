"""Simulators, one equation a file. A new one also needs its line in datasets/benchmarks.py."""

from importlib import import_module

from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.datasets.simulators.equation import Equation

EQUATIONS: dict[str, Equation] = {
    name: import_module(f"orthosolver.datasets.simulators.{name}").EQUATION for name in BENCHMARKS
}
