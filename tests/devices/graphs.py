"""CUDA graphs for the pretend GPU.

A capture notes each kernel with the tensors that it was given. A replay runs those kernels on the
same memory, with none of the Python that issued them. As on a GPU, a capture changes nothing, and
fails where the host would have to wait.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# Kernels that read a value back, or that bring one from the host.
WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "check_errors", "lift_fresh")
UNCAPTURABLE = (*WAITING, "linalg_qr", "linalg_eigh")


def tensors_in(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._kernels, self._overwritten = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, schema = kwargs or {}, func._schema
        if any(name in func.__name__ for name in UNCAPTURABLE):
            raise RuntimeError(f"{func.__name__} is not permitted when a stream is capturing")
        if func.is_view or torch.Tag.inplace_view in func.tags or func.namespace != "aten":
            return func(*args, **kwargs)
        given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs
        for each in schema.arguments:
            if each.alias_info and each.alias_info.is_write:
                self._overwritten += [(x, x.clone()) for x in tensors_in(given.get(each.name))]
        result = func(*args, **kwargs)
        self._kernels.append((func, args, kwargs, [] if schema.is_mutable else tensors_in(result)))
        return result

    @contextmanager
    def capturing(self, stream):
        try:
            with self:
                yield
        finally:
            for tensor, before in reversed(self._overwritten):
                tensor.data.copy_(before)

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, results in self._kernels:
            for fixed, new in zip(results, tensors_in(func(*args, **kwargs)), strict=False):
                fixed.data.copy_(new)


def stream():
    return SimpleNamespace(wait_stream=lambda _: None)


API = {"CUDAGraph": Graph, "graph": Graph.capturing, "stream": nullcontext}
API |= {"Stream": stream, "current_stream": stream}
