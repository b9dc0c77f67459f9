"""One training run: from params and prepared data to a folder with a model and its record."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import torch

from orthosolver.config.schema import Params, for_dataset
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.forecast.storage import save
from orthosolver.prepared import read_description
from orthosolver.support.device import describe, use_device
from orthosolver.support.files import atomic_folder, write_record
from orthosolver.support.layout import (
    MODEL_FILE,
    RECORD_VERSION,
    TRAINING_FILE,
    Run,
    prepared_folder,
)
from orthosolver.training.limits import check_size
from orthosolver.training.loop import fit
from orthosolver.training.objective import Objective
from orthosolver.training.plan import Plan, make_plan


def train_network(
    params: Params,
    run: Run,
    architecture: str,
    K: int | None,
    make_objective: Callable[[Any, Plan], Objective],
) -> None:
    """`make_objective` takes the new network and the plan."""
    profile, device = params.active, use_device(params.device)
    data = read_description(prepared_folder(run.dataset))
    plan = make_plan(profile.train, run.dataset, data)
    network = profile.networks[architecture]
    modes = for_dataset(network.fourier_modes, run.dataset, len(data.grid))
    blueprint = Blueprint(architecture, K, replace(network, fourier_modes=modes), data)
    check_size(blueprint, str(run))
    torch.manual_seed(run.seed)
    model = Forecaster(blueprint).to(device)
    objective = make_objective(model.network, plan)
    history = fit(
        model, objective, prepared_folder(run.dataset), profile.train, plan, run.seed, str(run)
    )
    record = {"hardware": describe(device), "plan": asdict(plan), **asdict(history)}
    with atomic_folder(run.folder) as draft:
        save(model, draft / MODEL_FILE)
        write_record(draft / TRAINING_FILE, RECORD_VERSION, record)
