"""The one way in which a network is trained: from a request and prepared data."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from orthosolver.config.architectures import own_trainer
from orthosolver.data.prepared import read_maps, read_split
from orthosolver.forecast.networks import NetworkClass, imported
from orthosolver.forecast.scoring import rollout_error
from orthosolver.forecast.stepper import Stepper
from orthosolver.objective.plain import Objective
from orthosolver.support.device import describe, use_device
from orthosolver.support.errors import SettingError
from orthosolver.training.batches import Batches
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.closed_form import fit_closed_form
from orthosolver.training.floors import Fitted, best_floor, fitted_floors
from orthosolver.training.history import History
from orthosolver.training.limits import check_request
from orthosolver.training.loop import Loop, Pace
from orthosolver.training.plan import Plan, make_plan
from orthosolver.training.request import Request
from orthosolver.training.scales import fit_scales
from orthosolver.training.trainer import Trainer

# Of persistence's error. A floor that leaves more only gives the network a harder thing to learn.
WORTH_BUILDING_ON = 0.8
# The same for a linear step that takes the place of damping. On nonlinear data it is less stable.
WORTH_THE_DAMPING = 0.15


@dataclass(frozen=True)
class Trained:
    model: Stepper
    record: dict[str, Any]  # the same whenever the run is repeated
    error: float  # on validation data; infinite if no validation rollout stayed finite
    pace: Pace


def train(
    request: Request,
    prepared: Path,
    label: str,
    *,
    kind: NetworkClass | None = None,
    start: Stepper | None = None,
    checkpoint: Checkpoint | None = None,
) -> Trained:
    """`kind` is a user's class, and `start` a model to go on from."""
    if not kind and (own := own_trainer(request.blueprint.architecture)):
        trained_apart: Trained = imported(*own)(request, prepared, label, checkpoint)
        return trained_apart
    recipe, device = request.recipe, use_device(request.device)
    check_request(request, kind, label, device)
    plan, validation = make_plan(recipe, request.blueprint), read_split(prepared, "validation")
    model = new_model(request, prepared, device, kind, start or _base(request, prepared))
    history, pace = History(), Pace(0, 0)
    learns = any(parameter.requires_grad for parameter in model.parameters())
    if (start or not learns) and math.isfinite(error := rollout_error(model.eval(), validation)):
        history.validation[0] = error
    if learns:
        loop = Loop(model.train(), trainer_for(request, model, plan), plan.steps, label, history)
        batches = Batches(read_split(prepared, "train"), model, recipe, request.seed)
        validate = partial(rollout_error, model, validation)
        history, pace = loop.fit(batches.draw, validate, recipe.validations, checkpoint)
    hardware = describe(device)
    if recipe.processes > 1:
        hardware += f", in each of {recipe.processes} processes"
    record = {"hardware": hardware, "plan": asdict(plan if learns else replace(plan, steps=0))}
    error = history.validation.get(history.best_step, math.inf)
    return Trained(model.eval(), record | asdict(history), error, pace)


def floors_for(request: Request, prepared: Path) -> list[Fitted]:
    """Those that the recipe allows, simplest first."""
    framing, wanted = request.blueprint.framing, request.recipe.floor
    if wanted == "none":
        return []
    every = fitted_floors(prepared, framing.frames_read, framing.log_channels)
    if not (floors := [each for each in every if wanted in ("auto", each.shape.kind)]):
        cause = "this prepared data has no climatology; prepare it again"
        raise SettingError(
            "train.floor", "no linear step is stable" if wanted == "linear" else cause
        )
    return floors


def _base(request: Request, prepared: Path) -> Fitted | None:
    """The floor that the network builds on."""
    recipe, floors = request.recipe, floors_for(request, prepared)
    # A symmetry moves the frames, and would leave a climatology where it was.
    usable = [each for each in floors if not (each.shape.on_anomalies and recipe.symmetries)]
    if floors and not usable:
        raise SettingError("train.floor", f"{recipe.floor} does not go with train.symmetries")
    if recipe.floor == "auto":
        of_stencil = WORTH_THE_DAMPING if recipe.damping else WORTH_BUILDING_ON
        share = {True: WORTH_BUILDING_ON, False: of_stencil}
        usable = [f for f in usable if f.error < share[f.shape.on_anomalies] * floors[0].error]
    return (
        best_floor(usable) if usable and request.blueprint.framing.predicts == "increment" else None
    )


def new_model(
    request: Request,
    prepared: Path,
    device: torch.device,
    kind: NetworkClass | None = None,
    start: Stepper | Fitted | None = None,
) -> Stepper:
    """Ready for its first step."""
    recipe = request.recipe
    blueprint = replace(
        request.blueprint,
        extra_damping=0,
        first_change=None,
        symmetries=recipe.symmetries,
        velocity=recipe.velocity,
    )
    torch.manual_seed(request.seed)
    model = Stepper(
        blueprint.on_floor(start.shape) if isinstance(start, Fitted) else blueprint, kind
    )
    if getattr(model.network, "fits_plain_frames", False):
        model.blueprint = replace(model.blueprint, symmetries=())
    model.to(device).maps = read_maps(prepared)
    if isinstance(start, Stepper):
        model.load_state_dict(start.state_dict())
    else:
        fit_scales(model, read_split(prepared, "train"))
    if model.floor is not None:
        if isinstance(start, Fitted):
            model.floor.load_state_dict(start.floor.state_dict())
        model.floor.gain.fill_(1)
    if not isinstance(start, Stepper) or not any(p.requires_grad for p in model.parameters()):
        fit_closed_form(model, prepared, recipe, request.seed)
    return model


def trainer_for(request: Request, model: Stepper, plan: Plan) -> Trainer:
    network: Any = model.network
    objective = (
        network.objective(request.objective, request.dropped, plan)
        if request.objective
        else Objective(network)
    )
    return Trainer(model, objective, request.recipe, plan.steps)


def floor_alone(
    request: Request, prepared: Path, kind: NetworkClass | None, floor: Fitted
) -> Stepper:
    """An untrained model, whose network is switched off."""
    model = new_model(request, prepared, use_device(request.device), kind, floor)
    assert model.floor is not None
    model.blueprint = replace(model.blueprint, symmetries=())  # a floor is fitted without them
    model.floor.gain.zero_()
    return model.eval()
