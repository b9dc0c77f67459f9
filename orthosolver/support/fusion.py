"""Fuse a step's many small operations into a few loops, where a compiler is at hand."""

import functools
import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


def fused(step: Callable[P, R]) -> Callable[P, R]:
    """`step` under torch.compile. It runs as it is where that fails, as without a C++ compiler."""
    chosen: Callable[P, R] | None = None

    @functools.wraps(step)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal chosen
        if chosen is None:  # not at import, since loading the compiler takes seconds
            chosen = torch.compile(step, dynamic=False)
        try:
            return chosen(*args, **kwargs)
        except torch._dynamo.exc.BackendCompilerFailed as error:
            cause = str(error).splitlines()[0]
            warnings.warn(f"running without torch.compile, so more slowly: {cause}", stacklevel=1)
            chosen = step
            return step(*args, **kwargs)

    return call
