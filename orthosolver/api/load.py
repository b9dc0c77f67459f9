"""`orthosolver.load`."""

import os
from typing import Any

from orthosolver.api.forecaster import Forecaster
from orthosolver.api.parametric import Parametric
from orthosolver.models.registry import NetworkClass
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.storage import read_any_model


def load(path: str | os.PathLike[str], network: NetworkClass | None = None) -> Any:
    """Open a trained model on the CPU: a file, or a pretrained model by name, such as "burgers".
    It is a `Forecaster`, or a `Parametric` if it was trained as one.

    No code from the file is run, and none that it names. So for a model of your own, give its class
    as `network`.

    There is a pretrained model for each of the paper's seven benchmarks, and for most of
    APEBench's problems, such as "apebench_ks". Each knows only its own kind of initial state.
    """
    model = read_any_model(path, network)
    return Forecaster(model) if isinstance(model, Surrogate) else Parametric(model)
