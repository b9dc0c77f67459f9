"""A pretend GPU for a CPU build of torch.

A tensor is on the GPU if its storage carries a mark. It computes on the CPU, by CUDA's rules.
It shows nothing of kernels, compilation, memory or speed.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch._dynamo  # before the patches, which would mislead it
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tests.devices import graphs

GPU = torch.device("cuda", 0)
ANSWERS = {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
NO_INTEGERS = {"mm", "bmm", "addmm", "baddbmm", "mv", "dot"}
LAYERS = """avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d _ctc_loss
    fractional_max_pool2d fractional_max_pool3d upsample_linear1d upsample_bilinear2d
    upsample_bicubic2d upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa
    reflection_pad1d reflection_pad2d reflection_pad3d grid_sampler_2d grid_sampler_3d"""
ALWAYS = "max_unpool2d max_unpool3d nll_loss2d_forward put histc"
# The docstring also lists cumsum, but ScanUtils.cuh has a deterministic kernel for it.
UNREPEATABLE = dict.fromkeys(
    ALWAYS.split() + [f"{name}_backward" for name in LAYERS.split()], lambda *_: True
) | {
    "bincount": lambda _, weights=None, *rest: weights is not None,
    "median": lambda _, *dim: bool(dim),
    "scatter_reduce": lambda *args: args[4] == "prod",
    "_embedding_bag_backward": lambda *args: args[8] == 2,  # mode="max"
}
# Of the Python call under way: whether it was given a GPU tensor, and the device it asked for.
call = SimpleNamespace(given_gpu=False, to_gpu=None)
blocking_copies = []  # the shape of each tensor that was sent to the GPU in a way that waits for it


def tensors(*values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors(*value)


def storage(tensor):
    try:
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):  # under torch.func, or sparse
        inner = torch.func.debug_unwrap(tensor)
        return SimpleNamespace() if inner is tensor else storage(inner)


def on_gpu(tensor):
    return getattr(storage(tensor), "on_gpu", False)


def parse_to(*args, parse=torch._C._nn._parse_to, **kwargs):
    device, *others = parse(*args, **kwargs)
    return GPU if any(map(on_gpu, tensors(args))) else device, *others


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_gpu = torch.device(device).type == "cuda"

    device = property(lambda self: GPU if self.on_gpu else torch.device("cpu"))


class Calls(TorchFunctionMode):
    """Answers questions about the device, and turns a request for CUDA into one for a mark."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name, waits_not = dict(kwargs or {}), getattr(func, "__name__", ""), False
        name = func.__self__.__name__ if name == "__get__" else name
        given = [*tensors(*args, *kwargs.values())]
        given_gpu, device = any(map(on_gpu, given)), kwargs.get("device")
        if given_gpu and name in ANSWERS:
            return ANSWERS[name]
        if given_gpu and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu()")
        if name in ("to", "type_as", "cuda", "cpu") and given:
            rest = (name,) if name in ("cuda", "cpu") else args[1:]
            copy = kwargs.pop("copy", False)
            device, dtype, waits_not, _ = parse_to(*rest, **kwargs)
            func, args, kwargs = torch.Tensor.to, args[:1], {"dtype": dtype, "copy": copy}
        elif name in ("new_tensor", "__deepcopy__") and device is None and on_gpu(args[0]):
            device = GPU
        elif name in ("tensor", "as_tensor") and isinstance(args[0], list | tuple):
            device = device or ("cpu" if given_gpu else None)
        to_gpu = None if device is None else torch.device(device).type == "cuda"
        if device is not None and (func is torch.Tensor.to or "device" in kwargs):
            kwargs["device"] = "cpu" if to_gpu else device
        generator = kwargs.get("generator")
        drawn_on_gpu = given_gpu if to_gpu is None else to_gpu
        if generator is not None and getattr(generator, "on_gpu", False) != drawn_on_gpu:
            raise RuntimeError(f"Expected another device type for generator: {generator.device}")
        before = call.given_gpu, call.to_gpu
        call.given_gpu, call.to_gpu = given_gpu, to_gpu
        try:
            result = func(*args, **kwargs)
            if isinstance(result, torch.Tensor) and to_gpu not in (None, on_gpu(result)):
                result = result.clone()
        finally:
            call.given_gpu, call.to_gpu = before
        is_copy = name in ("tensor", "new_tensor") or (name == "to" and not on_gpu(args[0]))
        if to_gpu and is_copy and not waits_not:
            blocking_copies.append(tuple(result.shape))
        if name == "grad" and isinstance(result, torch.Tensor):
            storage(result).on_gpu = given_gpu
        return result


def check(func, args, given):
    """Raise what CUDA would, for a kernel that is given at least one GPU tensor."""
    name = func.overloadpacket.__name__
    rule = UNREPEATABLE.get(name.rstrip("_"))
    if rule and rule(*args) and torch.get_deterministic_debug_mode() == 2:
        raise RuntimeError(f"{name} does not have a deterministic implementation on CUDA")
    if name in NO_INTEGERS and not (args[0].is_floating_point() or args[0].is_complex()):
        raise RuntimeError(f"{name} is not implemented for {args[0].dtype} on CUDA")
    if name == "copy_" or call.to_gpu is not None or torch._C._current_graph_task_id() >= 0:
        return
    if name in INDEXING:
        given = [*tensors(args[0], args[2:])]
    written = [*tensors(args[0])] if name.endswith("_") or name in INDEXING else []
    whole = given if name in ("cat", "stack") else written + [each for each in given if each.ndim]
    if not all(map(on_gpu, whole)):
        raise RuntimeError(f"Expected all tensors to be on the same device: cuda:0, cpu ({name})")


class Kernels(TorchDispatchMode):
    """Checks each kernel's arguments, also inside torch's own functions, and marks its results."""

    _should_skip_dynamo = classmethod(lambda _: False)  # for speed, as nothing is compiled

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, is_new = kwargs or {}, func is torch.ops.aten.lift_fresh.default
        given = [] if is_new else [*tensors(*args, *kwargs.values())]
        if gpu := any(map(on_gpu, given)):
            check(func, args, given)
        result = func(*args, **kwargs)
        if (gpu if given else call.given_gpu) if call.to_gpu is None else call.to_gpu:
            for made in map(storage, tensors(result)):
                if not hasattr(made, "on_gpu") and made not in map(storage, given):
                    made.on_gpu = True
        return result


CUDA = {"is_available": True, "device_count": 1, "current_device": 0, "synchronize": None}
CUDA |= {"get_device_name": "a pretend GPU", "get_device_capability": (9, 0), "get_arch_list": []}
CUDA |= {"mem_get_info": (2**36, 2**36), "get_rng_state": None, "set_rng_state": None}
CUDA |= {"get_device_properties": SimpleNamespace(total_memory=2**36, major=9, minor=0)}
CUDA |= {"is_current_stream_capturing": False, "is_bf16_supported": True, "manual_seed": None}


@contextmanager
def pretend_gpu():
    with ExitStack() as stack:
        for name, answer in CUDA.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, it=answer, **__: it))
        stack.enter_context(patch.multiple(torch.cuda, **graphs.API))
        stack.enter_context(patch.object(torch, "Generator", Generator))
        stack.enter_context(patch.object(torch._C._nn, "_parse_to", parse_to))
        stack.enter_context(patch.object(torch.Tensor, "pin_memory", torch.Tensor.clone))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(Calls())
        stack.enter_context(Kernels())
        yield
