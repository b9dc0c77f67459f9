"""Train the compact form: POD, then the corrections to it, and then the solver."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from orthosolver.data.prepared import read_maps, read_split
from orthosolver.models.autoencoder import gram_of_modes
from orthosolver.models.latent import KEPT_FRAMES, LatentModel
from orthosolver.surrogate import eigenmodes
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.scoring import cases_of, relative_l2, rollout_error
from orthosolver.training.autoencoder import Examples, Validator, autoencoder_loss, total_of
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.config import RunConfig, make_plan
from orthosolver.training.descent import Descent
from orthosolver.training.latent import LatentDataset, Runs
from orthosolver.training.limits import require_few_parameters
from orthosolver.training.loop import ADVICE, History, Loop, Pace, Trained
from orthosolver.training.objective import Losses
from orthosolver.training.samples import fit_scales
from orthosolver.training.stability import LongRollouts
from orthosolver.utils.devices import describe, use_device
from orthosolver.utils.errors import DivergedError, SettingError, warn
from orthosolver.utils.memory import require_memory
from orthosolver.utils.shapes import Field, Scalar

MOST_VALIDATIONS, STEPS_PER_VALIDATION = 8, 100
# Shares of each run. A linear step alone may do better for not having to fit how a run starts.
WITHOUT_THE_START = (1, 0.75, 0.5)
MARGINS = (0.25, 0.1, 0)
SOLVER_BATCH_FACTOR = 8  # in the solver's batches, beside the autoencoder's
BYTES_PER_VALUE_OF_A_MODE = 32  # POD holds three copies in float64, and the model two in float32


def train_compact(
    run: RunConfig, prepared: Path, label: str, checkpoint: Checkpoint | None = None
) -> Trained:
    """Each part takes all of the training's steps, and keeps what validates best."""
    began, training, device = time.monotonic(), run.training, use_device(run.device)
    _check_run(run, label)
    torch.manual_seed(run.seed)
    model = CompactSurrogate(run.model).to(device)
    model.settle_on(read_maps(prepared))
    plan = make_plan(training, run.model)
    fit_scales(model, read_split(prepared, "train"))
    network, validation = model.network, read_split(prepared, "validation")
    runs, held_out = (
        Runs(each, model, training, run.seed)
        for each in (read_split(prepared, "train"), validation)
    )
    _fit_pods(model, runs, label)
    model.maps = replace(model.maps, series=_series(model, runs))
    parts = _Parts(model, run, plan.steps, label, checkpoint)
    of_autoencoder, autoencoder_pace = parts.train_autoencoder(runs, held_out)
    dataset = LatentDataset(network, runs, is_turned=bool(training.symmetries), seed=run.seed)
    history, pace = parts.train_solver(dataset, lambda: rollout_error(model, validation))
    _keep_stable(model, dataset, history, prepared, label)
    if not history.validation:
        raise DivergedError(f"{label}: every validation rollout turned NaN or infinite; {ADVICE}")
    for step, terms in history.losses.items():
        terms |= of_autoencoder.losses.get(step, {})
    error = history.validation[history.best_step]
    check_against_persistence(model, prepared, error, label)
    stepping = pace.step + autoencoder_pace.step
    others = (time.monotonic() - began - stepping * plan.steps) / (training.validations + 3)
    record = {"hardware": describe(device), "plan": asdict(plan)} | asdict(history)
    return Trained(model.eval(), record, error, Pace(stepping, others))


def _check_run(run: RunConfig, label: str) -> None:
    training = run.training
    for key, only in {"floor": "none", "processes": 1, "precision": "float32"}.items():
        if getattr(training, key) != only:
            raise SettingError(f"train.{key}", f"must be {only} for the compact form")
    with torch.device("meta"):
        model = CompactSurrogate(run.model)
    require_few_parameters(model, label)
    size = BYTES_PER_VALUE_OF_A_MODE * model.autoencoder.pod.modes.numel()
    require_memory(size, f"{label}: POD", "lower `rank`, or raise data.space_stride")


def check_against_persistence(
    model: CompactSurrogate, prepared: Path, error: float, label: str
) -> None:
    cases = cases_of(model, read_split(prepared, "validation"))
    errors = [
        relative_l2(history[:, -1:].expand_as(truth), truth, model) for history, truth, _ in cases
    ]
    if (reference := torch.cat(errors).mean().item()) < error:
        warn(
            f"{label}: on the validation data, repeating the last frame forecasts better "
            f"({reference:.3g} against {error:.3g}); raise K, or forecast with the default model"
        )


@torch.no_grad()
def _keep_stable(
    model: CompactSurrogate, dataset: LatentDataset, history: History, prepared: Path, label: str
) -> None:
    """If the solver blows up, the latent coordinates are confined to where it has been. If that
    does not help, its network is switched off, which leaves a linear step."""
    long_rollouts, validation = LongRollouts(prepared), read_split(prepared, "validation")
    for margin in (None, *MARGINS) if history.validation else ():
        model.configure(confined=margin)
        if long_rollouts.stay_in_range(model.eval()):
            return
    model.configure(confined=None)
    solver = model.network.solver
    for weights in solver.network[-1].parameters():
        weights.zero_()
    validate = partial(rollout_error, model, validation)
    dataset.start_from_the_best_linear_step(validate, WITHOUT_THE_START)
    if not long_rollouts.stay_in_range(model):
        solver.linear.zero_()
    warn(
        f"{label}: the solver blew up within {long_rollouts.frames} frames, so the latent "
        f"coordinates are forecast by {'a linear step' if solver.linear.any() else 'persistence'} "
        "alone"
    )
    history.best_step, history.validation[0] = 0, validate()


def _fit_pods(model: CompactSurrogate, runs: Runs, label: str) -> None:
    network = model.network
    autoencoder, reader = network.autoencoder, network.reader
    autoencoder.set_weights(model.scaling.std, network.scaling)
    autoencoder.pod.fit(lambda: (autoencoder.rows(chunk.frames) for chunk in runs.chunks()))
    if reader.pod is not None:
        reader.pod.fit(lambda: (reader.rows(reader.unstacked(p.inputs)) for p in runs.chunks()))
    if (found := int(autoencoder.pod.spread.count_nonzero())) < autoencoder.K:
        warn(f"{label}: the training frames span only {found} modes, so the others are zero")


@torch.no_grad()
def _series(model: CompactSurrogate, runs: Runs) -> eigenmodes.Series:
    """POD's coefficients over the ends of some runs, from which a model finds its eigenmodes."""
    found = [
        torch.cat([model.autoencoder.projected(each, eigenmodes.COEFFICIENTS) for each in run])
        for run in runs.ends(eigenmodes.MOST_RUNS, eigenmodes.MOST_FRAMES)
    ]
    return torch.stack(found).cpu().numpy()


class _Parts:
    def __init__(
        self,
        model: CompactSurrogate,
        run: RunConfig,
        steps: int,
        label: str,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._model, self._training, self._seed = model, run.training, run.seed
        self._steps, self._label, self._checkpoint = steps, label, checkpoint
        wanted = min(MOST_VALIDATIONS, steps // STEPS_PER_VALIDATION)
        self._validations = max(self._training.validations, wanted)

    def train_autoencoder(self, runs: Runs, held_out: Runs) -> tuple[History, Pace]:
        network, size = self._model.network, self._training.batch_size
        autoencoder, data = network.autoencoder, self._model.config.data
        validator = Validator(self._model, autoencoder, held_out)
        are_fixed = not self._training.symmetries and data.mask != "varying"
        examples = Examples(autoencoder, runs, are_fixed=are_fixed)
        history, pace = History(validation={0: validator()}), Pace(0, 0)
        frees_at = -(-self._steps // self._validations) + 1  # after the first validation

        def draw(step: int, rng: np.random.Generator) -> Sequence[Tensor]:
            if step == frees_at:
                validator()  # which a resumed run has yet to do
                validator.free_the_encoder()
            return examples.batch(size, rng)

        def losses(frames: Field, ranks: Tensor) -> Losses:
            terms = autoencoder_loss(autoencoder, frames, ranks)
            return Losses(total_of(terms), terms, {})

        if list(autoencoder.parameters()):
            history, pace = self._descend("modes", autoencoder, draw, losses, validator, history)
        validator()
        network.errors.copy_(torch.stack([validator.of_ours[2], validator.of_pod[2]]))
        _describe_the_modes(network, runs)
        return history, pace

    def train_solver(
        self, dataset: LatentDataset, validate: Callable[[], float]
    ) -> tuple[History, Pace]:
        size = SOLVER_BATCH_FACTOR * self._training.batch_size
        noise = self._training.input_noise * self._training.noisy_share  # spread over every sample

        def draw(step: int, rng: np.random.Generator) -> Sequence[Tensor]:
            return dataset.batch(size, noise, rng)

        def losses(*batch: Tensor) -> Losses:
            loss = dataset.loss(*batch)
            return Losses(loss, {"prediction": loss}, {})

        error = dataset.start_from_the_best_linear_step(validate)
        history = History(validation={0: error} if error < math.inf else {})
        return self._descend("solver", self._model.network.solver, draw, losses, validate, history)

    def _descend(
        self,
        name: str,
        part: nn.Module,
        draw: Callable[[int, np.random.Generator], Sequence[Tensor]],
        losses: Callable[..., Losses],
        validate: Callable[[], float],
        history: History,
    ) -> tuple[History, Pace]:
        """Each batch depends on the seed and the step alone, so a run can resume anywhere."""
        descent = Descent(part, self._training, self._steps, {"model": part})

        def take(step: int) -> tuple[Losses, Scalar]:
            batch = draw(step, np.random.default_rng([self._seed, step, 5]))
            return descent.take(step, name, losses, *batch)

        loop = Loop(part, descent.parts, self._steps, f"{self._label}, {name}", history)
        checkpoint = self._checkpoint and self._checkpoint.of_part(name)
        return loop.fit(take, validate, self._validations, checkpoint)


@torch.no_grad()
def _describe_the_modes(network: LatentModel, runs: Runs) -> None:
    """A sample tells how much larger each mode is than POD's, whose share is known exactly."""
    autoencoder, pod = network.autoencoder, network.autoencoder.pod
    coefficients = torch.cat([*map(autoencoder.projected, runs.spread_over(KEPT_FRAMES))])
    latent, plain = autoencoder.latent_of(coefficients), coefficients[:, : autoencoder.K]
    network.kept.copy_(latent[torch.arange(KEPT_FRAMES, device=latent.device) % len(latent)])
    growth = gram_of_modes(
        autoencoder, runs.spread_over(KEPT_FRAMES)
    ).diagonal() / plain.square().sum(0)
    network.energy.copy_((growth * (pod.spread[: autoencoder.K] / pod.total) ** 2).nan_to_num(0, 0))
