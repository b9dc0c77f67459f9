"""Surrogates of time-dependent PDEs from learned, orthogonal modes.

The public API is what this module exports, and the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import OrthoSolverWarning

__all__ = [
    "Decomposed",
    "Ensemble",
    "Forecaster",
    "Modes",
    "OrthoLoss",
    "OrthoSolver",
    "OrthoSolverError",
    "OrthoSolverWarning",
    "calibrate",
    "evaluate",
    "fit",
    "load",
]

if TYPE_CHECKING:
    from orthosolver.fitting.evaluate import calibrate, evaluate
    from orthosolver.fitting.fit import fit
    from orthosolver.forecast.ensemble import Ensemble
    from orthosolver.forecast.forecaster import Decomposed, Forecaster
    from orthosolver.forecast.loading import load
    from orthosolver.model.decomposition import Modes
    from orthosolver.model.network import OrthoSolver
    from orthosolver.objective.criterion import OrthoLoss
else:
    _MODULES = {
        "Decomposed": "forecast.forecaster",
        "Ensemble": "forecast.ensemble",
        "Forecaster": "forecast.forecaster",
        "Modes": "model.decomposition",
        "OrthoLoss": "objective.criterion",
        "OrthoSolver": "model.network",
        "calibrate": "fitting.evaluate",
        "evaluate": "fitting.evaluate",
        "fit": "fitting.fit",
        "load": "forecast.loading",
    }

    def __getattr__(name: str) -> object:
        # Importing torch takes seconds, and several commands and stages never need it.
        if name in _MODULES:
            return getattr(import_module(f"orthosolver.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
