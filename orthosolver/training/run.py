"""One training run: from params and prepared data to a folder with a model and its record."""

import math
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch

from orthosolver.config.schema import Params, Train
from orthosolver.description.meaning import Meaning
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.networks import own_class
from orthosolver.forecast.scoring import rollout_error
from orthosolver.forecast.storage import save
from orthosolver.prepared import read_description, read_maps, read_split
from orthosolver.support import layout, processes
from orthosolver.support.device import describe, use_device
from orthosolver.support.errors import DivergedError, OrthoSolverError, SettingError
from orthosolver.support.files import atomic_folder, md5, write_record
from orthosolver.support.layout import Run
from orthosolver.training.batches import Batches
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.fitting import fit_closed_form
from orthosolver.training.history import History
from orthosolver.training.limits import check_output, check_size
from orthosolver.training.loop import Loop
from orthosolver.training.objective import Objective
from orthosolver.training.plan import Plan, make_plan
from orthosolver.training.scales import fit_scales
from orthosolver.training.trainer import Trainer

MakeObjective: TypeAlias = Callable[[Any, Plan], Objective]  # from the new network and the plan


def train_baseline(params: Params, run: Run, name: str) -> None:
    """One that diverges leaves a record and no model, so that the other runs go on."""
    try:
        train_network(params, run, name, None, lambda network, _: Objective(network))
    except DivergedError as error:
        if processes.rank() == 0:
            print(f"warning: {error}", file=sys.stderr)
            with atomic_folder(run.folder) as draft:
                record = {"diverged": str(error)}
                write_record(draft / layout.TRAINING_FILE, layout.RECORD_VERSION, record)


def train_network(
    params: Params, run: Run, architecture: str, K: int | None, make_objective: MakeObjective
) -> None:
    data = read_description(layout.prepared_folder(run.dataset))
    try:
        settings = params.active.train.resolve(run.dataset, len(data.grid))
        network = params.active.networks[architecture].resolve(run.dataset, len(data.grid))
        kind, device = own_class(params, architecture), use_device(params.device)
        blueprint = Blueprint(architecture, K, network, data, kind.__name__ if kind else None)
        blueprint = blueprint.with_patches_kept()
        if kind:
            check_output(Forecaster(blueprint, kind))
        else:
            check_size(blueprint, settings, str(run), device)
        if settings.processes > 1 and not torch.distributed.is_torchelastic_launched():
            processes.relaunch(settings.processes)
            return
        with processes.joined(settings.processes, device) as own_device:
            torch.manual_seed(run.seed)
            model = Forecaster(blueprint, kind).to(own_device)
            source = md5(Path(params.own_models[architecture].source)) if kind else None
            _train(run, model, settings, make_objective, source)
    except SettingError as error:  # one that shows only beside the data
        raise OrthoSolverError(f"{layout.PARAMS}: for {run.dataset}, {error}") from None


def _train(
    run: Run, model: Forecaster, settings: Train, make_objective: MakeObjective, source: str | None
) -> None:
    """`source` is the checksum of a user's code, on which the result depends too."""
    blueprint = model.blueprint
    prepared, plan = layout.prepared_folder(run.dataset), make_plan(settings, blueprint.data)
    train, validation = read_split(prepared, "train"), read_split(prepared, "validation")
    model.maps = read_maps(prepared)
    fit_scales(model, train)
    fit_closed_form(model, train, settings, run.seed)
    objective = make_objective(model.network, plan)
    arrays = [train, validation, train.inputs, validation.inputs, train.forcing]
    arrays += [train.dates] if blueprint.data.cycles else []
    checksums = [md5(array.path) for array in arrays if array is not None]
    checksums += [source] if source else []
    name = f"{run.dataset}-{run.folder.name}"
    # Of what the data means, only vectors that a symmetry turns can change the result.
    turned = (
        blueprint.data.meaning.vectors if {"mirror", "swap"} & set(settings.symmetries) else None
    )
    meaning = Meaning(vectors=None if turned in ((), (settings.velocity,)) else turned)
    deciding = replace(blueprint, data=replace(blueprint.data, meaning=meaning))
    checkpoint = Checkpoint(name, deciding, settings, objective.settings, *checksums)
    if any(parameter.requires_grad for parameter in model.parameters()):
        loop = Loop(model, Trainer(model, objective, settings, plan.steps), plan.steps, str(run))
        batches = Batches(train, model, settings, run.seed)
        history = loop.fit(batches, validation, settings.validations, checkpoint)
    elif math.isfinite(error := rollout_error(model.eval(), validation)):
        history, plan = History(validation={0: error}), replace(plan, steps=0)
    else:
        raise DivergedError(f"{run}: the validation rollout turned NaN or infinite")
    if processes.rank() > 0:
        return
    hardware = describe(model.mean.device)
    if settings.processes > 1:
        hardware += f", in each of {settings.processes} processes"
    record = {"hardware": hardware, "plan": asdict(plan), **asdict(history)}
    record |= {"source": source} if source else {}
    with atomic_folder(run.folder) as draft:
        save(model, draft / layout.MODEL_FILE)
        write_record(draft / layout.TRAINING_FILE, layout.RECORD_VERSION, record)
    checkpoint.remove()
