"""Fuse a step's many small operations into a few loops, where a compiler is at hand."""

import functools
import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


def fused(step: Callable[P, R], *, graphs: bool = False) -> Callable[P, R]:
    """`step` under torch.compile. It runs as it is where that fails, as without a C++ compiler.

    With `graphs`, CUDA replays its kernels in one launch, and each call overwrites the last's
    results.
    """
    chosen: Callable[P, R] | None = None

    @functools.wraps(step)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal chosen
        if chosen is None:  # not at import, since loading the compiler takes seconds
            # Inductor has a setting of its own, which `set_deterministic_debug_mode` leaves off.
            options = {"deterministic": torch.are_deterministic_algorithms_enabled()}
            options["triton.cudagraphs"] = graphs
            chosen = torch.compile(step, dynamic=False, options={**options})
        if graphs:
            torch.compiler.cudagraph_mark_step_begin()
        try:
            return chosen(*args, **kwargs)
        # The base of a failed backend, of a missing Triton, and of a card too old for that.
        except torch._dynamo.exc.ShortenTraceback as error:
            cause = str(error).splitlines()[0]
            warnings.warn(f"running without torch.compile, so more slowly: {cause}", stacklevel=1)
            chosen = step
            return step(*args, **kwargs)

    return call
