"""Choose the device, make results on it repeatable, and compile steps for it."""

import functools
import os
import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, ParamSpec, TypeVar

import numpy as np
import torch
import torch.utils.deterministic
from torch import Tensor

from orthosolver.utils.errors import OrthoSolverError, warn

P = ParamSpec("P")
R = TypeVar("R")


def use_device(choice: str, setting: str = "params.yaml: device") -> torch.device:
    """`auto` is CUDA when torch can use it. Switches torch to deterministic algorithms."""
    obstacle = None if choice == "cpu" else _obstacle()
    if choice == "cuda" and obstacle:
        raise OrthoSolverError(f"{setting}: is cuda, but {obstacle}")
    if obstacle and _has_card():
        warn(
            f"running on the CPU, though this machine has a GPU: {obstacle}. Install the build of "
            "torch that suits the card and its driver, or set the device to cpu"
        )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS is repeatable only so
    torch.set_deterministic_debug_mode("error")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return torch.device("cpu" if choice == "cpu" or obstacle else "cuda")


@contextmanager
def torch_left_as_found() -> Iterator[None]:
    """In a caller's process, whose random numbers, gradient mode and algorithms are their own."""
    mode, dtype = torch.get_deterministic_debug_mode(), torch.get_default_dtype()
    # A card whose driver is too old is counted, though to ask for its state would fail.
    cards = range(torch.cuda.device_count() * torch.cuda.is_available())
    with torch.random.fork_rng(cards), torch.inference_mode(False):
        torch.set_default_dtype(torch.float32)
        try:
            with torch.enable_grad():
                yield
        finally:
            torch.set_deterministic_debug_mode(mode)
            torch.set_default_dtype(dtype)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"CPU, {threads} thread{'s' * (threads > 1)}"


def _obstacle() -> str | None:
    if not torch.cuda.is_available():
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU alone"
        return f"torch finds no CUDA device (it is built for {build})"
    major, minor = torch.cuda.get_device_capability()
    built = [name.partition("_")[2].rstrip("af") for name in torch.cuda.get_arch_list()]
    if torch.version.cuda and built and 10 * major + minor < min(map(int, built)):
        return f"this build of torch has no code for a card of compute capability {major}.{minor}"
    return None


def _has_card() -> bool:
    """An empty CUDA_VISIBLE_DEVICES hides every card on purpose."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")


def without_advice(optimizer: torch.optim.Adam) -> torch.optim.Adam:
    """Torch advises against `capturable` at any step outside a CUDA graph, as the first ones
    are."""
    vars(optimizer)["_warned_capturable_if_run_uncaptured"] = True
    return optimizer


def sent(values: np.ndarray, device: torch.device) -> Tensor:
    """A copy from pinned memory is the only kind that does not wait for the GPU."""
    tensor = torch.from_numpy(values)
    pinned = tensor.pin_memory() if device.type == "cuda" else tensor
    return pinned.to(device, non_blocking=True)


def constant(values: tuple[float, ...], like: Tensor) -> Tensor:
    """Numbers that every step needs, which are copied to a GPU only once."""
    if not like.is_cuda or torch.compiler.is_compiling():
        return like.new_tensor(values)
    return _kept(values, like.dtype, like.device)


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)  # since it must also serve later training
def _kept(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device)


class Fused(Generic[P, R]):
    """`step` under torch.compile, which fuses its many small operations into a few loops. It runs
    as it is where that fails, as without a C++ compiler.

    With `graphs`, CUDA replays its kernels in one launch, and each call overwrites the last's
    results.
    """

    def __init__(self, step: Callable[P, R], *, graphs: bool = False) -> None:
        self._step, self._graphs, self._has_failed = step, graphs, False
        self._compiled: Callable[P, R] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._has_failed:
            return self._step(*args, **kwargs)
        if self._compiled is None:  # not at import, since loading the compiler takes seconds
            # Inductor has a setting of its own, which `set_deterministic_debug_mode` leaves off.
            options = {"deterministic": torch.are_deterministic_algorithms_enabled()}
            options["triton.cudagraphs"] = self._graphs
            self._compiled = torch.compile(self._step, dynamic=False, options={**options})
        if self._graphs:
            torch.compiler.cudagraph_mark_step_begin()
        try:
            return self._compiled(*args, **kwargs)
        except RuntimeError as error:
            result = self._step(*args, **kwargs)  # which raises if the fault is the step's own
            self.gives_up_on(error)
            return result

    def gives_up_on(self, error: RuntimeError) -> bool:
        """Whether it was compiled until now. A backward pass fails outside the call."""
        if self._has_failed:
            return False
        cause = str(error).partition("\n")[0]
        warnings.warn(f"running without torch.compile, so more slowly: {cause}", stacklevel=1)
        self._has_failed = True
        return True
