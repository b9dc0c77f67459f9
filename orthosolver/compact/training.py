"""Train the compact form: POD, then the corrections to it, and then the solver."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from orthosolver.compact.codec_training import codec_loss, total_of
from orthosolver.compact.network import KEPT_CODES, Compact
from orthosolver.compact.ranks import Judge, gram_of_modes
from orthosolver.compact.runs import Runs
from orthosolver.compact.solver_training import Lessons
from orthosolver.config import schema
from orthosolver.data.prepared import read_maps, read_split
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import cases_of, relative_l2, rollout_error
from orthosolver.objective.plain import Losses
from orthosolver.support.device import describe, use_device
from orthosolver.support.errors import DivergedError, SettingError
from orthosolver.support.memory import require_memory
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Scalar
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.history import ADVICE, History
from orthosolver.training.limits import require_few_parameters
from orthosolver.training.loop import Loop, Pace
from orthosolver.training.optimizers import Optimizers
from orthosolver.training.plan import make_plan
from orthosolver.training.request import Request
from orthosolver.training.run import Trained
from orthosolver.training.scales import fit_scales
from orthosolver.training.stability import LongRollouts

MOST_VALIDATIONS, STEPS_PER_VALIDATION = 8, 100
# Shares of each run. A linear step alone may do better for not having to fit how a run starts.
WITHOUT_THE_START = (1, 0.75, 0.5)
MARGINS = (0.25, 0.1, 0)
CODES_PER_FRAME = 8  # in the solver's batches, beside the codec's
BYTES_PER_VALUE_OF_A_MODE = 32  # POD holds three copies in float64, and the model two in float32


def train(request: Request, prepared: Path, label: str, checkpoint: Checkpoint | None) -> Trained:
    """Each part takes all of the recipe's steps, and keeps what validates best."""
    began, recipe, device = time.monotonic(), request.recipe, use_device(request.device)
    check_request(request, label)
    torch.manual_seed(request.seed)
    model = Forecaster(request.blueprint).to(device)
    model.maps, plan = read_maps(prepared), make_plan(recipe, request.blueprint)
    fit_scales(model, read_split(prepared, "train"))
    network, validation = model.compact, read_split(prepared, "validation")
    runs, held_out = (
        Runs(each, model, recipe, request.seed)
        for each in (read_split(prepared, "train"), validation)
    )
    _fit_pods(model, runs, label)
    run = _Run(model, request, plan.steps, label, checkpoint)
    of_codec, codec_pace = run.train_codec(runs, held_out)
    lessons = Lessons(network, runs, is_turned=bool(recipe.symmetries), seed=request.seed)
    history, pace = run.train_solver(lessons, lambda: rollout_error(model, validation))
    _keep_stable(model, lessons, history, prepared, label)
    if not history.validation:
        raise DivergedError(f"{label}: every validation rollout turned NaN or infinite; {ADVICE}")
    for step, terms in history.losses.items():
        terms |= of_codec.losses.get(step, {})
    error = history.validation[history.best_step]
    check_against_persistence(model, prepared, error, label)
    stepping = pace.step + codec_pace.step
    others = (time.monotonic() - began - stepping * plan.steps) / (recipe.validations + 3)
    record = {"hardware": describe(device), "plan": asdict(plan)} | asdict(history)
    return Trained(model.eval(), record, error, Pace(stepping, others))


def check_request(request: Request, label: str) -> None:
    recipe = request.recipe
    for key, only in {"floor": "none", "processes": 1, "precision": "float32"}.items():
        if getattr(recipe, key) != only:
            raise SettingError(f"train.{key}", f"must be {only} for the compact form")
    with torch.device("meta"):
        model = Forecaster(request.blueprint)
    require_few_parameters(model, label)
    size = BYTES_PER_VALUE_OF_A_MODE * model.compact.codec.pod.modes.numel()
    require_memory(size, f"{label}: POD", "lower `rank`, or raise data.space_stride")


def check_against_persistence(model: Forecaster, prepared: Path, error: float, label: str) -> None:
    cases = cases_of(model, read_split(prepared, "validation"))
    errors = [relative_l2(history[:, -1:].expand_as(truth), truth) for history, truth, _ in cases]
    if (floor := torch.cat(errors).mean().item()) < error:
        warn(
            f"{label}: on the validation data, repeating the last frame forecasts better "
            f"({floor:.3g} against {error:.3g}); raise K, or forecast with the default model"
        )


@torch.no_grad()
def _keep_stable(
    model: Forecaster, lessons: Lessons, history: History, prepared: Path, label: str
) -> None:
    """If the solver blows up, the numbers are confined to where it has been. If that does not help,
    its network is switched off, which leaves a linear step."""
    long_rollouts, validation = LongRollouts(prepared), read_split(prepared, "validation")
    for margin in (None, *MARGINS) if history.validation else ():
        model.blueprint = replace(model.blueprint, confined=margin)
        if long_rollouts.stay_in_range(model.eval()):
            return
    model.blueprint = replace(model.blueprint, confined=None)
    solver = model.compact.solver
    for weights in solver.network[-1].parameters():
        weights.zero_()
    validate = partial(rollout_error, model, validation)
    lessons.start_from_the_best_linear_step(validate, WITHOUT_THE_START)
    if not long_rollouts.stay_in_range(model):
        solver.linear.zero_()
    warn(
        f"{label}: the solver blew up within {long_rollouts.frames} frames, so the numbers are "
        f"forecast by {'a linear step' if solver.linear.any() else 'persistence'} alone"
    )
    history.best_step, history.validation[0] = 0, validate()


def _fit_pods(model: Forecaster, runs: Runs, label: str) -> None:
    network = model.compact
    codec, reader = network.codec, network.reader
    codec.set_weights(model.std, network.scaling)
    codec.pod.fit(lambda: (codec.rows(piece.frames) for piece in runs.pieces()))
    if reader.pod is not None:
        reader.pod.fit(lambda: (reader.rows(reader.unstacked(p.inputs)) for p in runs.pieces()))
    if (found := int(codec.pod.spread.count_nonzero())) < codec.K:
        warn(f"{label}: the training frames span only {found} modes, so the others are zero")


class _Run:
    def __init__(
        self,
        model: Forecaster,
        request: Request,
        steps: int,
        label: str,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._model, self._recipe, self._seed = model, request.recipe, request.seed
        self._steps, self._label, self._checkpoint = steps, label, checkpoint
        wanted = min(MOST_VALIDATIONS, steps // STEPS_PER_VALIDATION)
        self._validations = max(self._recipe.validations, wanted)

    def train_codec(self, runs: Runs, held_out: Runs) -> tuple[History, Pace]:
        network, size = self._model.compact, self._recipe.batch_size
        codec, judge = network.codec, Judge(self._model, network.codec, held_out)
        history, pace = History(validation={0: judge()}), Pace(0, 0)
        frees_at = -(-self._steps // self._validations) + 1  # after the first validation

        def losses(step: int, rng: np.random.Generator) -> Losses:
            if step == frees_at:
                judge()  # which a resumed run has yet to do
                judge.free_the_encoder()
            terms = codec_loss(codec, runs, size, rng)
            return Losses(total_of(terms), terms, {})

        if list(codec.parameters()):
            history, pace = self._descend("modes", codec, losses, judge, history)
        judge()
        network.errors.copy_(torch.stack([judge.of_ours[2], judge.of_pod[2]]))
        _describe_the_modes(network, runs)
        return history, pace

    def train_solver(self, lessons: Lessons, validate: Callable[[], float]) -> tuple[History, Pace]:
        size = CODES_PER_FRAME * self._recipe.batch_size
        noise = self._recipe.input_noise * self._recipe.noisy_share  # spread over every sample

        def losses(step: int, rng: np.random.Generator) -> Losses:
            loss = lessons.loss(size, noise, rng)
            return Losses(loss, {"prediction": loss}, {})

        error = lessons.start_from_the_best_linear_step(validate)
        history = History(validation={0: error} if error < math.inf else {})
        return self._descend("solver", self._model.compact.solver, losses, validate, history)

    def _descend(
        self,
        name: str,
        part: nn.Module,
        losses: Callable[[int, np.random.Generator], Losses],
        validate: Callable[[], float],
        history: History,
    ) -> tuple[History, Pace]:
        descent = _Descent(part, losses, self._recipe, self._steps, self._seed)
        loop = Loop(part, descent, self._steps, f"{self._label}, {name}", history)
        checkpoint = self._checkpoint and self._checkpoint.of_part(name)
        return loop.fit(lambda step: (), validate, self._validations, checkpoint)


class _Descent:
    """Each batch depends on the seed and the step alone, so a run can resume anywhere."""

    def __init__(
        self,
        part: nn.Module,
        losses: Callable[[int, np.random.Generator], Losses],
        recipe: schema.Train,
        steps: int,
        seed: int,
    ) -> None:
        self._losses, self._seed = losses, seed
        self._optimizers = Optimizers(part, recipe, steps)
        self.parts: dict[str, Any] = {"model": part, **self._optimizers.parts}

    def step(self, step: int) -> tuple[Losses, Scalar]:
        losses = self._losses(step, np.random.default_rng([self._seed, step, 5]))
        norm = self._optimizers.descend(losses.total, step)
        return replace(losses, terms={k: v.detach() for k, v in losses.terms.items()}), norm


@torch.no_grad()
def _describe_the_modes(network: Compact, runs: Runs) -> None:
    """A sample tells how much larger each mode is than POD's, whose share is known exactly."""
    codec, pod = network.codec, network.codec.pod
    codes, plain = (
        torch.cat([codec.encode(each, as_pod=as_pod) for each in runs.spread_over(KEPT_CODES)])
        for as_pod in (False, True)
    )
    network.kept.copy_(codes[torch.arange(KEPT_CODES) % len(codes)])
    growth = gram_of_modes(codec, runs.spread_over(KEPT_CODES)).diagonal() / plain.square().sum(0)
    network.energy.copy_((growth * (pod.spread[: codec.K] / pod.total) ** 2).nan_to_num(0, 0))
