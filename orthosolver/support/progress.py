"""Progress bars with an ETA."""

import sys
from typing import Any

from tqdm import tqdm


def progress(
    label: str, total: int, unit: str = "trajectory", done: int = 0, shown: bool = True
) -> "tqdm[Any]":
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        unit_scale=unit == "B",
        mininterval=0.2 if sys.stderr.isatty() else 15,  # a log file keeps every redraw
        maxinterval=60,
        delay=0 if done else 1,  # an early error is the only line, but resuming always shows
        dynamic_ncols=True,
        disable=not shown,
    )
