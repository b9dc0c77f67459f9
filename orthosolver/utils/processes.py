"""Work in several processes: one training under torchrun, or many jobs in a pool."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from orthosolver.utils.errors import OrthoSolverError


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def leads() -> bool:
    """Whether this is the process that writes the results, also before and after they meet."""
    return not distributed.is_torchelastic_launched() or os.environ["RANK"] == "0"


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def mean(values: Tensor) -> Tensor:
    """The mean over processes, without a gradient."""
    if count() == 1:
        return values.detach()
    total = values.detach().clone()
    distributed.all_reduce(total)
    return total / count()


def gather(own: Tensor, dim: int) -> Tensor:
    """Every process's part, joined along `dim`, for a loss that each then computes alike."""
    if count() == 1:
        return own
    parts = [torch.empty_like(own) for _ in range(count())]
    distributed.all_gather(parts, own.detach())
    # Only this process differentiates through its part, and gradients are then averaged.
    parts[rank()] = own + (count() - 1) * (own - own.detach())
    return torch.cat(parts, dim)


def relaunch(processes: int) -> None:
    """Run this same `python -m` command under torchrun, on this machine."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    script = sys.modules["__main__"].__spec__
    assert script is not None
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"]
    try:
        run.main([*options, "--module", script.name, *sys.argv[1:]])
    except ChildFailedError:
        raise OrthoSolverError("a training process failed; its message is above") from None


@contextmanager
def joined(processes: int, device: torch.device) -> Iterator[None]:
    """Meet the other processes that torchrun started, and make one GPU this one's own."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if (started := int(os.environ["WORLD_SIZE"])) != processes:
        raise OrthoSolverError(
            f"params.yaml: train.processes is {processes}, but torchrun started {started}"
        )
    if device.type == "cuda":
        if (here := int(os.environ["LOCAL_WORLD_SIZE"])) > torch.cuda.device_count():
            raise OrthoSolverError(
                f"params.yaml: train.processes puts {here} processes on a machine "
                f"with {torch.cuda.device_count()} GPUs"
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def workers(count: int, *, tasks_each: int | None = None) -> Iterator[ProcessPoolExecutor]:
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(
        count, context, _ignore_ctrl_c, max_tasks_per_child=tasks_each
    ) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - set(others):
                worker.terminate()  # or leaving the pool would wait for every training
            raise


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
