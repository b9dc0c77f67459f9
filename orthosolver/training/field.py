"""Train the field form: a network between frames, with any part that has a closed form first."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from orthosolver.config import schema
from orthosolver.data.prepared import read_maps, read_split
from orthosolver.nn.pod import ClosedForm
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import rollout_error
from orthosolver.training.batches import Batches
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.config import RunConfig, epoch_size, make_plan
from orthosolver.training.limits import check_run
from orthosolver.training.loop import History, Loop, Pace, Trained
from orthosolver.training.objective import Losses, Objective, OrthoObjective
from orthosolver.training.references import FittedReference, best_reference, fitted_references
from orthosolver.training.samples import fit_scales
from orthosolver.training.tiles import Tiling
from orthosolver.training.trainer import Trainer
from orthosolver.utils.devices import describe, use_device
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Field, Scalar

# Of persistence's error. A reference that leaves more only makes the task harder.
WORTH_BUILDING_ON = 0.8
# The same for a linear step that takes the place of damping. On nonlinear data it is less stable.
WORTH_THE_DAMPING = 0.15

MOST_EXAMPLES, MOST_VALIDATED = 2**14, 128
VALUES_PER_BATCH = 2**16


def train_field(
    run: RunConfig,
    prepared: Path,
    label: str,
    checkpoint: Checkpoint | None = None,
    start: FieldSurrogate | None = None,
) -> Trained:
    """`start` is a model to go on from."""
    training, device = run.training, use_device(run.device)
    check_run(run, label, device)
    plan, validation = make_plan(training, run.model), read_split(prepared, "validation")
    model = new_model(run, prepared, device, start or _base(run, prepared))
    history, pace = History(), Pace(0, 0)
    learns = any(parameter.requires_grad for parameter in model.parameters())
    if (start or not learns) and math.isfinite(error := rollout_error(model.eval(), validation)):
        history.validation[0] = error
    if learns:
        take, parts = stepper(run, model.train(), prepared)
        loop = Loop(model, parts, plan.steps, label, history)
        validate = partial(rollout_error, model, validation)
        history, pace = loop.fit(take, validate, training.validations, checkpoint)
    hardware = describe(device)
    if training.processes > 1:
        hardware += f", in each of {training.processes} processes"
    record = {"hardware": hardware, "plan": asdict(plan if learns else replace(plan, steps=0))}
    error = history.validation.get(history.best_step, math.inf)
    return Trained(model.eval(), record | asdict(history), error, pace)


def references_for(run: RunConfig, prepared: Path) -> list[FittedReference]:
    """The reference forecasts that the settings allow, simplest first."""
    encoding, wanted = run.model.encoding, run.training.floor
    if wanted == "none":
        return []
    every = fitted_references(prepared, encoding.frames_read, encoding.log_channels)
    if not (references := [each for each in every if wanted in ("auto", each.shape.kind)]):
        cause = "this prepared data has no climatology; prepare it again"
        raise SettingError(
            "train.floor", "no linear step is stable" if wanted == "linear" else cause
        )
    return references


def _base(run: RunConfig, prepared: Path) -> FittedReference | None:
    """The reference forecast that the network builds on."""
    training, references = run.training, references_for(run, prepared)
    # A symmetry moves the frames, and would leave a climatology where it was.
    usable = [each for each in references if not (each.shape.on_anomalies and training.symmetries)]
    if references and not usable:
        raise SettingError("train.floor", f"{training.floor} does not go with train.symmetries")
    if training.floor == "auto":
        of_stencil = WORTH_THE_DAMPING if training.damping else WORTH_BUILDING_ON
        share = {True: WORTH_BUILDING_ON, False: of_stencil}
        usable = [f for f in usable if f.error < share[f.shape.on_anomalies] * references[0].error]
    return best_reference(usable) if usable and run.model.encoding.predicts == "increment" else None


def new_model(
    run: RunConfig,
    prepared: Path,
    device: torch.device,
    start: FieldSurrogate | FittedReference | None = None,
) -> FieldSurrogate:
    """Ready for its first step."""
    training = run.training
    config = replace(
        run.model,
        extra_damping=0,
        first_change=None,
        own_error=None,
        symmetries=training.symmetries,
        velocity=training.velocity,
    )
    torch.manual_seed(run.seed)
    model = FieldSurrogate(
        config.on_reference(start.shape) if isinstance(start, FittedReference) else config,
        run.network_class,
    )
    if isinstance(model.network, ClosedForm) and model.network.fits_plain_frames:
        model.configure(symmetries=())
    model.to(device).settle_on(read_maps(prepared))
    if isinstance(start, FieldSurrogate):
        weights = start.state_dict()
        if (
            model.mesh
            and start.mesh
            and not model.mesh.features.cpu().equal(start.mesh.features.cpu())
        ):
            weights |= model.mesh.state_dict(prefix="mesh.")
        model.load_state_dict(weights)
    else:
        fit_scales(model, read_split(prepared, "train"))
    if model.reference is not None:
        if isinstance(start, FittedReference):
            model.reference.load_state_dict(start.reference.state_dict())
        model.reference.gain.fill_(1)
    if not isinstance(start, FieldSurrogate) or not any(
        p.requires_grad for p in model.parameters()
    ):
        fit_closed_form(model, prepared, training, run.seed)
    return model


def stepper(
    run: RunConfig, model: FieldSurrogate, prepared: Path
) -> tuple[Callable[[int], tuple[Losses, Scalar]], Mapping[str, Any]]:
    """What takes a step of the run, from 1, and the parts that a checkpoint holds of it."""
    training, plan = run.training, make_plan(run.training, run.model)
    objective = (
        OrthoObjective(model.modal_network, run.objective, run.dropped, plan)
        if run.objective
        else Objective(model.network)
    )
    trainer = Trainer(model, objective, training, plan.steps)
    tiling = Tiling.of(model, training.tile)
    batches = Batches(read_split(prepared, "train"), model, training, run.seed, tiling)
    return lambda step: trainer.step(step, batches.draw(step)), trainer.descent.parts


def reference_alone(run: RunConfig, prepared: Path, reference: FittedReference) -> FieldSurrogate:
    """An untrained model, whose network is switched off."""
    model = new_model(run, prepared, use_device(run.device), reference)
    assert model.reference is not None
    model.configure(symmetries=())  # a reference is fitted without them
    model.reference.gain.zero_()
    return model.eval()


@torch.no_grad()
def fit_closed_form(
    model: FieldSurrogate, prepared: Path, settings: schema.Train, seed: int
) -> None:
    """From one shuffled epoch, with the noise and the symmetries that every network trains with."""
    if not isinstance(network := model.network, ClosedForm):
        return
    if network.fits_plain_frames:
        settings = replace(settings, input_noise=0, symmetries=())
    train, validation = read_split(prepared, "train"), read_split(prepared, "validation")
    data = model.config.data
    count = min(MOST_EXAMPLES, epoch_size(settings, model.config))
    size = min(count, math.ceil(VALUES_PER_BATCH / math.prod(data.grid)))
    batches = Batches(train, model, replace(settings, batch_size=size * settings.processes), seed)

    def examples() -> Iterator[tuple[Field, Field]]:
        for step in range(1, math.ceil(count / size) + 1):
            window, conditions, *_ = batches.draw(step)
            encoded = model.encode(window[:, :-1], conditions)
            yield encoded.features[0], model.output_for(window[:, -1], encoded)

    def error_after(set_weights: Callable[[], None]) -> float:
        set_weights()
        error = rollout_error(model, validation, MOST_VALIDATED)
        return error if math.isfinite(error) else math.inf

    if offered := network.fit_closed_form(examples):
        min(offered, key=error_after)()
