"""One training run: from params and prepared data to a folder with a model and its record."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeAlias

import torch

from orthosolver.config.schema import Params, Train
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.storage import save
from orthosolver.prepared import read_description, read_split
from orthosolver.support import layout, processes
from orthosolver.support.device import describe, use_device
from orthosolver.support.errors import OrthoSolverError, SettingError
from orthosolver.support.files import atomic_folder, md5, write_record
from orthosolver.support.layout import Run
from orthosolver.training.batches import Batches
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.limits import check_size
from orthosolver.training.loop import Loop
from orthosolver.training.objective import Objective
from orthosolver.training.plan import Plan, make_plan
from orthosolver.training.scales import fit_scales
from orthosolver.training.trainer import Trainer

MakeObjective: TypeAlias = Callable[[Any, Plan], Objective]  # from the new network and the plan


def train_network(
    params: Params, run: Run, architecture: str, K: int | None, make_objective: MakeObjective
) -> None:
    data = read_description(layout.prepared_folder(run.dataset))
    try:
        settings = params.active.train.resolve(run.dataset, len(data.grid))
        network = params.active.networks[architecture].resolve(run.dataset, len(data.grid))
        blueprint = Blueprint(architecture, K, network, data)
        device = use_device(params.device)
        check_size(blueprint, settings, str(run), device)
        if settings.processes > 1 and not torch.distributed.is_torchelastic_launched():
            processes.relaunch(settings.processes)
            return
        with processes.joined(settings.processes, device) as own_device:
            _train(run, blueprint, settings, make_objective, own_device)
    except SettingError as error:  # one that shows only beside the data
        raise OrthoSolverError(f"{layout.PARAMS}: for {run.dataset}, {error}") from None


def _train(
    run: Run,
    blueprint: Blueprint,
    settings: Train,
    make_objective: MakeObjective,
    device: torch.device,
) -> None:
    prepared, plan = layout.prepared_folder(run.dataset), make_plan(settings, blueprint.data)
    train, validation = read_split(prepared, "train"), read_split(prepared, "validation")
    torch.manual_seed(run.seed)
    model = Forecaster(blueprint).to(device)
    fit_scales(model, train)
    objective = make_objective(model.network, plan)
    arrays = (train, validation, train.inputs, validation.inputs)
    checksums = [md5(array.path) for array in arrays if array is not None]
    name = f"{run.dataset}-{run.folder.name}"
    checkpoint = Checkpoint(name, blueprint, settings, objective.settings, *checksums)
    loop = Loop(model, Trainer(model, objective, settings, plan.steps), plan.steps, str(run))
    batches = Batches(train, model, settings, run.seed)
    history = loop.fit(batches, validation, settings.validations, checkpoint)
    if processes.rank() > 0:
        return
    hardware = describe(device)
    if settings.processes > 1:
        hardware += f", in each of {settings.processes} processes"
    record = {"hardware": hardware, "plan": asdict(plan), **asdict(history)}
    with atomic_folder(run.folder) as draft:
        save(model, draft / layout.MODEL_FILE)
        write_record(draft / layout.TRAINING_FILE, layout.RECORD_VERSION, record)
    checkpoint.remove()
