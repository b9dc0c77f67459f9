"""Surrogates of time-dependent PDEs from learned, orthogonal modes.

The public API is what this module exports, and the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from orthosolver.utils.errors import OrthoSolverError, OrthoSolverWarning

__all__ = [
    "Assimilated",
    "Decomposed",
    "Eigenmodes",
    "Ensemble",
    "Forecaster",
    "Modes",
    "OrthoLoss",
    "OrthoSolver",
    "OrthoSolverError",
    "OrthoSolverWarning",
    "Parametric",
    "calibrate",
    "evaluate",
    "fit",
    "load",
]

if TYPE_CHECKING:
    from orthosolver.api.assimilate import Assimilated
    from orthosolver.api.evaluate import calibrate, evaluate
    from orthosolver.api.fit import fit
    from orthosolver.api.forecaster import Ensemble, Forecaster
    from orthosolver.api.load import load
    from orthosolver.api.parametric import Parametric
    from orthosolver.models.modes import Modes
    from orthosolver.models.orthosolver import OrthoSolver
    from orthosolver.surrogate.base import Decomposed
    from orthosolver.surrogate.eigenmodes import Eigenmodes
    from orthosolver.training.objective import OrthoLoss
else:
    _MODULES = {
        **dict.fromkeys(("calibrate", "evaluate"), "api.evaluate"),
        **dict.fromkeys(("Ensemble", "Forecaster"), "api.forecaster"),
        "Assimilated": "api.assimilate",
        "Modes": "models.modes",
        "OrthoSolver": "models.orthosolver",
        "fit": "api.fit",
        "load": "api.load",
        "Parametric": "api.parametric",
        "Decomposed": "surrogate.base",
        "Eigenmodes": "surrogate.eigenmodes",
        "OrthoLoss": "training.objective",
    }

    def __getattr__(name: str) -> object:
        # Importing torch takes seconds, and several commands and stages never need it.
        if name in _MODULES:
            return getattr(import_module(f"orthosolver.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
