"""The studies behind the manual's results. Run one as `python -m benchmarks.NAME`."""

import sys
from types import TracebackType

from orthosolver.utils.errors import OrthoSolverError


def _end(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Every study ends on Ctrl-C or bad input as a command does, even while it imports."""
    if isinstance(error, OrthoSolverError):
        print(f"error: {error}", file=sys.stderr)
    elif not isinstance(error, KeyboardInterrupt):
        sys.__excepthook__(kind, error, trace)


sys.excepthook = _end
