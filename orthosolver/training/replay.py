"""Replay a training step as a CUDA graph, since a GPU would otherwise wait for Python.

A graph repeats the same kernels on the same addresses. So the work has to keep to these rules:

- All that changes from step to step is among the tensors that it is given, or is changed in place.
- It copies nothing from the host, reads nothing back, and is given its random numbers.
- All that Python decides is in the key, and each key gets a graph of its own.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from orthosolver.utils.errors import one_line, warn

R = TypeVar("R")

PLAIN_CALLS = 3  # of each key, in which optimizers and libraries set up what they keep
TOLERANCE = 1e-3  # of the change that the plain call makes to each tensor


@dataclass(frozen=True)
class _Graph:
    replay: Callable[[], None]
    given: list[Tensor | None]
    result: Any


class Replay:
    """`state` gives every tensor that the work changes and keeps. Unless it `is_on`, the work just
    runs."""

    def __init__(self, state: Callable[[], list[Tensor]], *, is_on: bool) -> None:
        self._state, self._stream = state, torch.cuda.Stream() if is_on else None
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}
        self._has_warned = False

    def __call__(self, key: Hashable, work: Callable[..., R], *given: Tensor | None) -> R:
        """A later call may overwrite the result."""
        if self._stream is None:
            return work(*given)
        key = (key, *(each is None or each.shape for each in given))
        if graph := self._graphs.get(key):
            for fixed, new in zip(graph.given, given, strict=True):
                if fixed is not None and new is not None:
                    fixed.copy_(new)
            graph.replay()
            result: R = graph.result
            return result
        self._calls[key] += 1
        # A capture needs a stream of its own, and autograd remembers the one that it first met.
        self._stream.wait_stream(usual := torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                is_due = self._calls[key] == PLAIN_CALLS + 1
                return self._with_a_capture(key, work, given) if is_due else work(*given)
        finally:
            usual.wait_stream(self._stream)

    def _with_a_capture(
        self, key: Hashable, work: Callable[..., R], given: Sequence[Tensor | None]
    ) -> R:
        """The plain call, whose graph is kept if a replay from the same state does the same."""
        before = self._copied()
        try:
            with torch.random.fork_rng([torch.cuda.current_device()]):
                graph = self._captured(work, given)
                graph.replay()
            replayed = self._copied()
        except RuntimeError as error:
            self._give_up(f"its capture failed ({one_line(error)})")
            replayed = None
        with torch.no_grad():
            torch._foreach_copy_(self._state(), before)
        result = work(*given)
        if replayed is None:
            return result
        if all(map(_agrees, replayed, self._copied(), before)):
            self._graphs[key] = graph
        else:
            self._give_up("a replay differs from the plain step")
        return result

    def _captured(self, work: Callable[..., Any], given: Sequence[Tensor | None]) -> _Graph:
        graph, fixed = torch.cuda.CUDAGraph(), [None if x is None else x.clone() for x in given]
        with torch.cuda.graph(graph, stream=self._stream):
            result = work(*fixed)
        return _Graph(graph.replay, fixed, result)

    def _copied(self) -> list[Tensor]:
        return [each.detach().clone() for each in self._state()]

    def _give_up(self, cause: str) -> None:
        if not self._has_warned:
            warn(f"training goes on without a CUDA graph, so more slowly: {cause}")
        self._has_warned = True


def _agrees(replayed: Tensor, plain: Tensor, before: Tensor) -> bool:
    miss, change = ((each * 1.0 - plain * 1.0).nan_to_num().norm() for each in (replayed, before))
    return bool(miss <= TOLERANCE * change) and torch.equal(replayed.isnan(), plain.isnan())
