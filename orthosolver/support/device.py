"""Choose the device, and make results on it repeatable."""

import os

import torch
import torch.utils.deterministic

from orthosolver.support.errors import OrthoSolverError


def use_device(choice: str, setting: str = "params.yaml: device") -> torch.device:
    """`auto` is CUDA when there is one. Switches torch to deterministic algorithms."""
    if choice == "cuda" and not torch.cuda.is_available():
        raise OrthoSolverError(f"{setting}: is cuda, but torch finds no CUDA device")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS is repeatable only so
    torch.set_deterministic_debug_mode("error")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"CPU, {threads} thread{'s' * (threads > 1)}"
