"""What every stage does: read its flags and params.yaml, and report errors in a line."""

import argparse
import gc
import inspect
import sys
from collections.abc import Callable

from orthosolver.config.params import load_params
from orthosolver.utils.errors import exit_on_user_error
from orthosolver.utils.paths import PARAMS


def run_stage(stage: Callable[..., None]) -> None:
    """Call `stage(params, ...)`. Each further argument of `stage` is a --flag."""
    parser = argparse.ArgumentParser(description=sys.modules[stage.__module__].__doc__)
    _, *arguments = inspect.signature(stage).parameters.values()
    for each in arguments:
        is_required = each.default is each.empty
        parser.add_argument(
            f"--{each.name}", type=each.annotation, required=is_required, default=each.default
        )
    flags = vars(parser.parse_args())
    with exit_on_user_error():
        stage(load_params(PARAMS), **flags)
    gc.freeze()  # or Python would go through every object once more as it ends
