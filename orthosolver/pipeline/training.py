"""One of a project's trainings, into a folder with a model and its record."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import torch

from orthosolver.config.schema import Params
from orthosolver.pipeline.jobs import Job, identity_of, own_class, settings_for
from orthosolver.surrogate.storage import save
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.refitting import TURNS, refitted
from orthosolver.training.auto.selection import Selection
from orthosolver.training.calibrating import calibrated
from orthosolver.training.checkpoint import Checkpoints, checkpoint_key
from orthosolver.training.config import RunConfig
from orthosolver.utils import paths, processes
from orthosolver.utils.errors import DivergedError, OrthoSolverError, SettingError
from orthosolver.utils.files import atomic, atomic_folder, md5, read_record, write_record
from orthosolver.utils.paths import RECORD_VERSION, TRAINING_FILE, Run


def run_job(params: Params, job: Job, run: Run | None = None) -> None:
    """Into the job's own folder, or that of `run`. A baseline that diverges leaves a record and no
    model, so that the other runs go on."""
    run, prepared = run or job.run, paths.prepared_folder(job.dataset)
    identity, main = identity_of(params, job), replace(job, model="orthosolver").run
    if run.group == "ablations" and stored_identity(main) == identity:
        with atomic(run.folder) as draft:
            shutil.copytree(main.folder, draft, copy_function=shutil.copyfile)
        return
    diagnostics = Diagnostics(prepared)
    stated = settings_for(params, job, len(diagnostics.data.grid))
    stated = replace(stated, network_class=own_class(params, job.model))
    if stated.training["processes"] > 1 and not torch.distributed.is_torchelastic_launched():
        processes.relaunch(stated.training["processes"])
        return
    source = [md5(Path(params.own_models[job.model].source))] if stated.network_class else []

    def folder_of(prepared: Path, each: RunConfig) -> Path:
        name = f"{run.dataset}-{run.folder.name}-{checkpoint_key(each, prepared, *source)}"
        return paths.locate(paths.CHECKPOINTS / name)

    checkpoints, model = Checkpoints(folder_of), None
    try:
        selection = Selection(stated, diagnostics, str(run), checkpoints=checkpoints)
        best = refitted(selection, selection.best(), TURNS)
        model, record = best.trained.model, best.trained.record
    except SettingError as error:  # which shows only beside the data
        raise OrthoSolverError(f"{paths.PARAMS}: for {job.dataset}, {error}") from None
    except DivergedError as error:
        if job.architecture == "orthosolver":
            raise
        print(f"warning: {error}", file=sys.stderr)
        record = {"diverged": str(error)}
    if processes.leads():
        with atomic_folder(run.folder) as draft:
            if model is not None:
                save(calibrated(model, prepared), draft / paths.MODEL_FILE)
            write_record(draft / TRAINING_FILE, RECORD_VERSION, record | {"identity": identity})
        checkpoints.remove()


def stored_identity(run: Run) -> object:
    """None if the run is not there, or is of a release that kept none."""
    path = run.folder / TRAINING_FILE
    return read_record(path, RECORD_VERSION).get("identity") if path.exists() else None
