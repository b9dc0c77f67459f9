"""Train a model, hold each guess against the result, and train again where one was wrong."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch

from orthosolver.config.schema import Symmetry
from orthosolver.data.prepared import read_split
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import (
    Cases,
    Misses,
    cases_of,
    relative_l2,
    rollout_batch_size,
    stored_cases,
)
from orthosolver.training.auto.audit import refuted
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.distance import WAVENUMBERS, acts_at_a_distance
from orthosolver.training.auto.resolving import RunSettings, resolve
from orthosolver.training.auto.trials import Trials, train
from orthosolver.training.checkpoint import Checkpoints
from orthosolver.training.config import RunConfig, make_plan
from orthosolver.training.field import reference_alone, references_for
from orthosolver.training.loop import ADVICE, Trained
from orthosolver.training.references import (
    FittedReference,
    best_stable_reference,
    fitted_references,
)
from orthosolver.training.samples import noise_in
from orthosolver.training.stability import (
    MOST_WINDOWS,
    LongRollouts,
    add_damping,
    damp_until_stable,
)
from orthosolver.utils import processes
from orthosolver.utils.devices import use_device
from orthosolver.utils.errors import DivergedError, TooLargeError, warn

TRIAL_PER_ROOT = 2  # steps, for the root of a training's: 28 of 200, and 63 of 1,000
FEWEST_STEPS = 100  # of a training that is worth asking, or worth doing again
FEWEST_TO_WIDEN = 250  # since in fewer than 30 steps, a trial shows nothing of the reach
# Times the other's validation error. A false claim does more harm with each frame, so a model
# without it stays unless it is clearly worse.
CLEARLY_WORSE = 1.5
GLOBAL_TERM = {"fourier_modes": WAVENUMBERS}
MORE_NOISE = {"input_noise": 1, "noisy_share": 0.5}

# By which training must beat the reference on one validation window, over the root of their count.
MARGIN = 0.1
HAS_SKILL = 0.9  # of climatology's error

# Right for a swing that starts at rest; for one that may go either way; for a network that
# averages its frames; and for one that ignores the earlier ones.
SHARES = (-0.5, 0.0, 0.5, 1.0)
WINDOWS_FROM_ONE_FRAME = 16


@dataclass(frozen=True)
class Candidate:
    trained: Trained
    run: RunConfig
    changes: dict[str, Any]  # to the stated settings
    is_stable: bool


class Selection:
    """`start` is a model to go on from."""

    def __init__(
        self,
        stated: RunSettings,
        diagnostics: Diagnostics,
        label: str,
        start: FieldSurrogate | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self._stated, self._diagnostics, self._label = stated, diagnostics, label
        self._start, self._checkpoints = start, checkpoints
        self._validation = read_split(diagnostics.prepared, "validation")
        self._long_rollouts = LongRollouts(diagnostics.prepared)

    def best(self, announce: Callable[[RunConfig], None] = lambda _: None) -> Candidate:
        """`announce` gets the settings once their sizes are settled."""
        run, sizes = self._run({}), {}
        steps = make_plan(run.training, run.model).steps
        with processes.joined(run.training.processes, use_device(run.device)):
            trials = Trials(self._stated, self._diagnostics)
            short = round(TRIAL_PER_ROOT * math.sqrt(steps))
            if "frames_read" in run.guessed:
                sizes["frames_read"] = trials.frames_to_read(short)
            if "dilations" in run.guessed and steps >= FEWEST_TO_WIDEN:
                sizes |= trials.wider(sizes, short)
            announce(run := self._run(sizes) if sizes else run)
            best = self._candidate(run, sizes)
            if steps >= FEWEST_STEPS and not self._stated.is_compact:
                best = self._stabilized(self._far_sighted(self._audited(best)))
        return self._finished(best)

    @property
    def prepared(self) -> Path:
        return self._diagnostics.prepared

    def retrained(self, first: Candidate, prepared: Path) -> Candidate:
        """With the same settings, on a revision of the data."""
        label = f"{self._label}, on its own estimate"
        again = Selection(
            self._stated, Diagnostics(prepared), label, self._start, self._checkpoints
        )
        other = again._candidate(first.run, first.changes)
        allow_one_frame(other.trained.model, prepared)
        record = first.trained.record | other.trained.record | {"stable": other.is_stable}
        return replace(other, trained=replace(other.trained, record=record))

    def _run(self, changes: dict[str, Any]) -> RunConfig:
        return resolve(self._stated.changed(changes), self._diagnostics)

    def _candidate(self, run: RunConfig, changes: dict[str, Any], why: str = "") -> Candidate:
        prepared = self.prepared
        checkpoint = self._checkpoints.of(prepared, run) if self._checkpoints else None
        trained = train(run, prepared, self._label + why, checkpoint, self._start)
        model, is_stable = trained.model, self._stated.is_compact  # whose own trainer sees to that
        if trained.error < math.inf and not self._stated.is_compact:
            add_damping(model, self._validation, run.training.damping_slack)
            is_stable = damp_until_stable(model, self._long_rollouts)
        return Candidate(trained, run, changes, is_stable)

    def _error(self, candidate: Candidate) -> float:
        model, noise = candidate.trained.model, noise_in(self.prepared)
        return Misses.of(model, cases_of(model, self._validation, MOST_WINDOWS), noise).on_signal()

    def _audited(self, first: Candidate) -> Candidate:
        """Without the symmetries that were guessed, and that its errors refute."""
        if not (change := without_refuted(first.trained.model, first.run, self._diagnostics)):
            return first
        other = self._again(first, change, ", with fewer symmetries")
        if other.is_stable != first.is_stable:
            return other if other.is_stable else first
        # In one series, the errors stay at one place for as long as the pattern does.
        allowed = CLEARLY_WORSE if self._diagnostics.data.gap is None else 1
        return other if self._error(other) < allowed * self._error(first) else first

    def _far_sighted(self, first: Candidate) -> Candidate:
        """With a global term, if the law seems to need one and that then validates better."""
        model = first.trained.model
        assert isinstance(model, FieldSurrogate)
        is_open = "fourier_modes" in first.run.guessed and first.trained.error < math.inf
        if not (is_open and acts_at_a_distance(model, self.prepared)):
            return first
        other = self._again(first, GLOBAL_TERM, ", with a global term")
        return min(first, other, key=lambda each: (not each.is_stable, self._error(each)))

    def _stabilized(self, first: Candidate) -> Candidate:
        if first.is_stable or first.run.training.floor == "none":
            return first
        others = (self._again(first, change, ", for stability") for change in self._remedies(first))
        return next((each for each in others if each.is_stable), first)

    def _remedies(self, first: Candidate) -> Iterator[dict[str, Any]]:
        training, has_reference = first.run.training, bool(first.trained.model.config.reference)
        plain: dict[str, Any] = {}
        if has_reference and training.floor == "auto" and not self._start:
            yield (plain := {"floor": "none"})
        if training.input_noise < MORE_NOISE["input_noise"]:
            yield plain | MORE_NOISE

    def _again(self, first: Candidate, change: dict[str, Any], why: str) -> Candidate:
        try:
            return self._candidate(self._run(changes := first.changes | change), changes, why)
        except (DivergedError, TooLargeError):
            return first

    def _finished(self, best: Candidate) -> Candidate:
        """A remedy may have left the references out, and the result still has to beat them."""
        trained, prepared, frames = (
            best.trained,
            self.prepared,
            self._long_rollouts.frames,
        )
        kept = {key: value for key, value in best.changes.items() if key != "floor"}
        run = best.run if kept == best.changes else self._run(kept)
        trained, is_reference = against_references(trained, run, prepared, is_stable=best.is_stable)
        blew_up = f"{self._label}: the network blew up within {frames} frames"
        if is_reference:
            reference = trained.record["floor"]
            lost = (
                f"{self._label}: training did not clearly beat {reference['name']} on the "
                f"validation data ({trained.error:.3g} against {reference['validation']:.3g}), so "
                "the model is that forecast alone"
            )
            warn(
                lost if best.is_stable else f"{blew_up}, so the model is {reference['name']} alone"
            )
            best = replace(best, run=run, changes=kept)
        elif trained.error == math.inf:
            cause = f"every validation rollout turned NaN or infinite; {ADVICE}"
            if not trained.record["plan"]["steps"]:
                cause = "the validation rollout turned NaN or infinite"
            raise DivergedError(f"{self._label}: {cause}")
        elif not best.is_stable:
            warn(f"{blew_up}; train for longer, or with more `input_noise`")
        allow_one_frame(trained.model, prepared)
        record = trained.record | {
            "stable": best.is_stable or is_reference,
            "changes": best.changes,
        }
        return replace(best, trained=replace(trained, record=record))


def without_refuted(model: Surrogate, run: RunConfig, diagnostics: Diagnostics) -> dict[str, Any]:
    """The change, if any, that drops the guessed symmetries which `model` refutes."""
    training, config = run.training, run.model
    claims: list[Symmetry] = [*training.symmetries] if "symmetries" in run.guessed else []
    # A network that is not told the place takes the law to be the same everywhere.
    is_blind = config.encoding.coordinates != "all" and any(config.data.periodic)
    can_tell = is_blind and "coordinates" in run.guessed
    if can_tell and "shift" not in training.symmetries:
        claims.append("shift")
    assert isinstance(model, FieldSurrogate)
    if not (false := refuted(model, claims, diagnostics.prepared)):
        return {}
    change: dict[str, Any] = {"coordinates": "all"} if can_tell and "shift" in false else {}
    if "symmetries" in run.guessed:
        kept = () if "shift" in false else tuple(s for s in training.symmetries if s not in false)
        change |= {"symmetries": kept} | ({"velocity": training.velocity} if len(kept) > 1 else {})
    return change


def against_references(
    trained: Trained,
    run: RunConfig,
    prepared: Path,
    *,
    is_stable: bool,
) -> tuple[Trained, bool]:
    """With the best reference forecast in its record, and whether that is now its model."""
    if (best := best_stable_reference(references_for(run, prepared))) is None:
        return trained, False
    reference, validation = (
        reference_alone(run, prepared, best),
        read_split(prepared, "validation"),
    )
    ours, theirs = (
        Misses.of(model, cases_of(model, validation), noise_in(prepared))
        for model in (trained.model, reference)
    )
    encoding, bar = run.model.encoding, 1 - MARGIN / math.sqrt(len(validation))
    every = fitted_references(prepared, encoding.frames_read, encoding.log_channels)
    first = [_with_skill(ours, theirs, f) for f in every if f.shape.kind == "climatology"]
    # Fewer frames are won by chance more easily, so they need twice the margin.
    bars = [(slice(None), bar), *((span, bar**2) for span in first)]
    is_better = any(ours.on_signal(span) < share * theirs.on_signal(span) for span, share in bars)
    wins = theirs.error < math.inf and not (is_stable and is_better)
    record = trained.record | {
        "floor": {"name": str(best.shape), "validation": theirs.error, "kept": wins}
    }
    if wins:
        record |= {"best_step": 0, "validation": record["validation"] | {0: theirs.error}}
    return replace(trained, model=reference if wins else trained.model, record=record), wins


def _with_skill(ours: Misses, theirs: Misses, climatology: FittedReference) -> slice:
    """The first frames, for as long as either beats climatology. After those nothing can, and a
    forecast that stays lively is not the worse for losing to a mean."""

    def has_skill(frame: int) -> bool:
        one = slice(frame, frame + 1)
        best = min(ours.on_signal(one), theirs.on_signal(one))
        return best < HAS_SKILL * climatology.misses.on_signal(one)

    frames = len([*takewhile(has_skill, range(ours.squares.shape[1]))])
    return slice(frames or None)


@torch.no_grad()
def allow_one_frame(model: Surrogate, prepared: Path) -> None:
    """With the estimate of the earlier frames that validates best, if that beats persistence."""
    trained, validation = model.config, read_split(prepared, "validation")
    if trained.encoding.frames_read == 1:
        return
    some = slice(min(WINDOWS_FROM_ONE_FRAME, rollout_batch_size(model)))
    first, truth, inputs = _from_the_first_frame(stored_cases(model, validation, some), model)
    errors: dict[float | None, float] = {}
    for share in SHARES:
        model.configure(first_change=share)
        later = model.rollout(first, truth.shape[1], inputs)
        errors[share] = relative_l2(later, truth, model).mean().nan_to_num(torch.inf).item()
    errors[None] = relative_l2(first.expand_as(truth), truth, model).mean().item()
    model.configure(first_change=min(errors, key=errors.__getitem__))


def _from_the_first_frame(cases: Cases, model: Surrogate) -> Cases:
    """That is often an initial state. Inputs that change are known only after the given frames."""
    history, truth, inputs = cases
    data = model.config.data
    if data.inputs_change:
        return Cases(history[:, -1:], truth, inputs)
    later = torch.cat([history[:, 1:], truth], dim=1)[:, : data.frames_out]
    return Cases(history[:, :1], later, inputs)
