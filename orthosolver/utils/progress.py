"""Progress bars with an ETA, in a terminal, a log file or a notebook."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # that ipywidgets is missing
    from tqdm.auto import tqdm

_SHOWN = ContextVar("shown", default=True)


def progress(
    label: str, total: int, unit: str = "trajectory", done: int = 0, shown: bool = True
) -> "tqdm[Any]":
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        unit_scale=unit == "B",
        mininterval=0.2 if is_watched else 15,  # a log file keeps every redraw
        maxinterval=60,
        delay=0 if done else 1,  # an early error is the only line, but resuming always shows
        dynamic_ncols=True,
        disable=not (shown and _SHOWN.get()),
    )


@contextmanager
def without_progress() -> Iterator[None]:
    token = _SHOWN.set(False)
    try:
        yield
    finally:
        _SHOWN.reset(token)
