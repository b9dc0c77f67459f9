"""Surrogates of time-dependent PDEs from learned, orthogonal modes.

The public API is what this module exports. The subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orthosolver.support.errors import OrthoSolverError

if TYPE_CHECKING:
    from orthosolver.forecast.storage import load

__all__ = ["OrthoSolverError", "load"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and several stages never need it.
    if name == "load":
        return import_module("orthosolver.forecast.storage").load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
