"""Run a project's stale trainings side by side, where DVC would run them one after another."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import as_completed
from contextlib import suppress

import torch

from orthosolver.config.schema import DIMENSIONS, Params
from orthosolver.data.prepared import read_split
from orthosolver.pipeline.jobs import Job, identity_of, jobs_on, settings_for
from orthosolver.pipeline.training import run_job, stored_identity
from orthosolver.training.batches import RESIDENT_SHARE
from orthosolver.utils.devices import use_device
from orthosolver.utils.errors import OrthoSolverError, printed_as_lines
from orthosolver.utils.paths import prepared_folder
from orthosolver.utils.processes import workers
from orthosolver.utils.progress import progress, without_progress

BYTES_PER_PROCESS = 2**31  # on a GPU: CUDA's own, and a small model's


def train_in_parallel(params: Params) -> None:
    """After the stage `preprocess`. It leaves to DVC any trainings that take several processes."""
    jobs = stale_jobs(params)
    counts = (
        settings_for(params, job, n).training["processes"] for job in jobs for n in DIMENSIONS
    )
    if max(counts, default=1) > 1:
        return
    cores = min(torch.get_num_threads(), _cores()) if "OMP_NUM_THREADS" in os.environ else _cores()
    finished: list[Job] = []
    try:
        run_jobs(params, jobs, cores, finished)
    finally:
        commit_to_dvc(finished)


def stale_jobs(params: Params) -> list[Job]:
    return [
        job
        for dataset in params.datasets
        for job in jobs_on(params, dataset)
        if stored_identity(job.run) != identity_of(params, job)
    ]


def run_jobs(params: Params, jobs: Sequence[Job], cores: int, finished: list[Job]) -> None:
    """`finished` grows as they do. The sweep's run at model.K waits, since it is a copy."""
    copies = [job for job in jobs if params.model.K == job.K]
    others = [job for job in jobs if job not in copies]
    count = max(1, min(cores, len(others), _room_on_the_gpu(params)))
    with workers(count) as pool, progress(f"train, {count} at a time", len(others), "run") as bar:
        started = {pool.submit(_run, params, job, cores // count): job for job in others}
        for future in as_completed(started):
            # One that did not fit beside the others is left to DVC, which runs it alone.
            with suppress(torch.OutOfMemoryError):
                future.result()
                finished.append(started[future])
            bar.update()
    for job in copies:
        run_job(params, job)
        finished.append(job)


def commit_to_dvc(jobs: Sequence[Job]) -> None:
    """Record their outputs as if DVC had run their stages."""
    command = [sys.executable, "-m", "dvc", "commit", "--force", *(job.stage for job in jobs)]
    if jobs and subprocess.run(command).returncode:
        raise OrthoSolverError("`dvc commit` failed; its message is above")


def _run(params: Params, job: Job, threads: int) -> None:
    torch.set_num_threads(threads)
    with printed_as_lines(), without_progress():
        run_job(params, job)
    torch.cuda.empty_cache()  # for the other processes


def _room_on_the_gpu(params: Params) -> int:
    """For how many trainings, each with its data. There is no limit without one."""
    if (device := use_device(params.device)).type != "cuda":
        return sys.maxsize
    splits = (read_split(prepared_folder(each), "train") for each in params.datasets)
    data = max(each.path.stat().st_size for each in splits)
    return torch.cuda.mem_get_info(device)[0] // (BYTES_PER_PROCESS + int(data / RESIDENT_SHARE))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
