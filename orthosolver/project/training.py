"""One of a project's trainings, into a folder with a model and its record."""

import shutil
import sys
from pathlib import Path

import torch

from orthosolver.config.schema import Params
from orthosolver.fitting.calibrating import calibrated
from orthosolver.fitting.selection import Selection
from orthosolver.fitting.traits import Traits
from orthosolver.project.jobs import Job, main_job
from orthosolver.project.requests import identity_of, naming_the_dataset, request_of, wishes_of
from orthosolver.support import layout, processes
from orthosolver.support.errors import DivergedError
from orthosolver.support.files import atomic, atomic_folder, md5, read_record, write_record
from orthosolver.support.layout import RECORD_VERSION, TRAINING_FILE, Run
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.identity import checkpoint_key
from orthosolver.training.request import Request


def run_job(params: Params, job: Job) -> None:
    """A baseline that diverges leaves a record and no model, so that the other runs go on."""
    run, prepared = job.run, layout.prepared_folder(job.run.dataset)
    request, kind = request_of(params, job)
    identity, main = identity_of(params, job, request), main_job(run.dataset, run.seed).run
    if run.group == "ablations" and stored_identity(main) == identity:
        with atomic(run.folder) as draft:
            shutil.copytree(main.folder, draft, copy_function=shutil.copyfile)
        return
    if request.recipe.processes > 1 and not torch.distributed.is_torchelastic_launched():
        processes.relaunch(request.recipe.processes)
        return
    source = [md5(Path(params.own_models[job.architecture].source))] if kind else []
    checkpoints: list[Checkpoint] = []

    def checkpoint_for(each: Request) -> Checkpoint:
        name = f"{run.dataset}-{run.folder.name}-{checkpoint_key(each, prepared, *source)}"
        checkpoints.append(Checkpoint(layout.locate(layout.CHECKPOINTS / name), identity["code"]))
        return checkpoints[-1]

    wishes, model = wishes_of(params, job, len(request.blueprint.data.grid)), None
    try:
        with naming_the_dataset(run.dataset):
            best = Selection(wishes, Traits(prepared), str(run), None, checkpoint_for).best()
        model, record = best.trained.model, best.trained.record
    except DivergedError as error:
        if job.architecture == "orthosolver":
            raise
        print(f"warning: {error}", file=sys.stderr)
        record = {"diverged": str(error)}
    if processes.leads():
        with atomic_folder(run.folder) as draft:
            if model is not None:
                calibrated(model, kind, prepared).save(draft / layout.MODEL_FILE)
            write_record(draft / TRAINING_FILE, RECORD_VERSION, record | {"identity": identity})
        for checkpoint in checkpoints:
            checkpoint.remove()


def stored_identity(run: Run) -> dict[str, str] | None:
    """None if the run is not there, or is of a release that kept none."""
    path = run.folder / TRAINING_FILE
    return read_record(path, RECORD_VERSION).get("identity") if path.exists() else None
