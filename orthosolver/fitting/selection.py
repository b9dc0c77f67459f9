"""Train a model, hold each guess against the result, and train again where one was wrong."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from orthosolver.config.architectures import own_trainer
from orthosolver.config.schema import Symmetry
from orthosolver.data.prepared import read_split
from orthosolver.fitting.audit import refuted
from orthosolver.fitting.resolving import Wishes, resolve
from orthosolver.fitting.traits import Traits
from orthosolver.fitting.trials import Trials
from orthosolver.forecast.scoring import cases_of
from orthosolver.forecast.stepper import Stepper
from orthosolver.support import processes
from orthosolver.support.device import use_device
from orthosolver.support.errors import DivergedError
from orthosolver.support.notices import warn
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.damping import MOST_WINDOWS, add_damping, damp_until_stable
from orthosolver.training.first_frames import allow_one_frame
from orthosolver.training.history import ADVICE
from orthosolver.training.misses import Misses
from orthosolver.training.noise import noise_in
from orthosolver.training.plan import make_plan
from orthosolver.training.request import Request
from orthosolver.training.run import Trained, train
from orthosolver.training.stability import LongRollouts
from orthosolver.training.verdict import against_floors

TRIAL_PER_ROOT = 2  # steps, for the root of a training's: 28 of 200, and 63 of 1,000
FEWEST_STEPS = 100  # of a training that is worth asking, or worth doing again
# Times the other's validation error. A false claim does more harm with each frame, so a model
# without it stays unless it is clearly worse.
CLEARLY_WORSE = 1.5
MORE_NOISE = {"input_noise": 1, "noisy_share": 0.5}


@dataclass(frozen=True)
class Candidate:
    trained: Trained
    request: Request
    changes: dict[str, Any]  # to the wishes
    is_stable: bool


class Selection:
    """`start` is a model to go on from. `checkpoint_for` is asked once for each training."""

    def __init__(
        self,
        wishes: Wishes,
        traits: Traits,
        label: str,
        start: Stepper | None = None,
        checkpoint_for: Callable[[Request], Checkpoint] | None = None,
    ) -> None:
        self._wishes, self._traits, self._label = wishes, traits, label
        self._start, self._checkpoint_for = start, checkpoint_for
        self._validation = read_split(traits.prepared, "validation")
        self._long_rollouts = LongRollouts(traits.prepared)
        self._is_compact = not wishes.kind and bool(own_trainer(wishes.architecture))

    def best(self, announce: Callable[[Request], None] = lambda _: None) -> Candidate:
        """`announce` gets the request once its sizes are settled."""
        request, sizes = self._request({}), {}
        steps = make_plan(request.recipe, request.blueprint).steps
        with processes.joined(request.recipe.processes, use_device(request.device)):
            if "frames_read" in request.guessed:
                short = round(TRIAL_PER_ROOT * math.sqrt(steps))
                sizes["frames_read"] = Trials(self._wishes, self._traits).frames_to_read(short)
                request = self._request(sizes)
            announce(request)
            best = self._candidate(request, sizes)
            if steps >= FEWEST_STEPS and not self._is_compact:
                best = self._stabilized(self._audited(best))
        return self._finished(best)

    def _request(self, changes: dict[str, Any]) -> Request:
        return resolve(self._wishes.changed(changes), self._traits)

    def _candidate(self, request: Request, changes: dict[str, Any], why: str = "") -> Candidate:
        trained = train(
            request,
            self._traits.prepared,
            self._label + why,
            kind=self._wishes.kind,
            start=self._start,
            checkpoint=self._checkpoint_for(request) if self._checkpoint_for else None,
        )
        model, is_stable = trained.model, self._is_compact  # whose own trainer sees to that
        if trained.error < math.inf and not self._is_compact:
            add_damping(model, self._validation, request.recipe.damping_slack)
            is_stable = damp_until_stable(model, self._long_rollouts)
        return Candidate(trained, request, changes, is_stable)

    def _error(self, candidate: Candidate) -> float:
        model, noise = candidate.trained.model, noise_in(self._traits.prepared)
        return Misses.of(model, cases_of(model, self._validation, MOST_WINDOWS), noise).on_signal()

    def _audited(self, first: Candidate) -> Candidate:
        """Without the symmetries that were guessed, and that its errors refute."""
        if not (change := without_refuted(first.trained.model, first.request, self._traits)):
            return first
        other = self._again(first, change, ", with fewer symmetries")
        if other.is_stable != first.is_stable:
            return other if other.is_stable else first
        # In one series, the errors stay at one place for as long as the pattern does.
        allowed = CLEARLY_WORSE if self._traits.data.gap is None else 1
        return other if self._error(other) < allowed * self._error(first) else first

    def _stabilized(self, first: Candidate) -> Candidate:
        if first.is_stable or first.request.recipe.floor == "none":
            return first
        others = (self._again(first, change, ", for stability") for change in self._remedies(first))
        return next((each for each in others if each.is_stable), first)

    def _remedies(self, first: Candidate) -> Iterator[dict[str, Any]]:
        recipe, has_floor = first.request.recipe, first.trained.model.floor is not None
        plain: dict[str, Any] = {}
        if has_floor and recipe.floor == "auto" and not self._start:
            yield (plain := {"floor": "none"})
        if recipe.input_noise < MORE_NOISE["input_noise"]:
            yield plain | MORE_NOISE

    def _again(self, first: Candidate, change: dict[str, Any], why: str) -> Candidate:
        try:
            return self._candidate(self._request(changes := first.changes | change), changes, why)
        except DivergedError:
            return first

    def _finished(self, best: Candidate) -> Candidate:
        """A remedy may have left the floors out, and the result still has to beat them."""
        trained, prepared, frames = best.trained, self._traits.prepared, self._long_rollouts.frames
        kept = {key: value for key, value in best.changes.items() if key != "floor"}
        request = best.request if kept == best.changes else self._request(kept)
        trained, is_floor = against_floors(
            trained, request, prepared, self._wishes.kind, is_stable=best.is_stable
        )
        blew_up = f"{self._label}: the network blew up within {frames} frames"
        if is_floor:
            floor = trained.record["floor"]
            lost = (
                f"{self._label}: training did not clearly beat {floor['name']} on the validation "
                f"data ({trained.error:.3g} against {floor['validation']:.3g}), so the model is "
                "that forecast alone"
            )
            warn(lost if best.is_stable else f"{blew_up}, so the model is {floor['name']} alone")
            best = replace(best, request=request, changes=kept)
        elif trained.error == math.inf:
            cause = f"every validation rollout turned NaN or infinite; {ADVICE}"
            if not trained.record["plan"]["steps"]:
                cause = "the validation rollout turned NaN or infinite"
            raise DivergedError(f"{self._label}: {cause}")
        elif not best.is_stable:
            warn(f"{blew_up}; train for longer, or with more `input_noise`")
        allow_one_frame(trained.model, prepared)
        record = trained.record | {"stable": best.is_stable or is_floor, "changes": best.changes}
        return replace(best, trained=replace(trained, record=record))


def without_refuted(model: Stepper, request: Request, traits: Traits) -> dict[str, Any]:
    """The change, if any, that drops the guessed symmetries which `model` refutes."""
    recipe, blueprint = request.recipe, request.blueprint
    claims: list[Symmetry] = [*recipe.symmetries] if "symmetries" in request.guessed else []
    # A network that is not told the place takes the law to be the same everywhere.
    is_blind = blueprint.framing.coordinates != "all" and any(blueprint.data.periodic)
    can_tell = is_blind and "coordinates" in request.guessed
    if can_tell and "shift" not in recipe.symmetries:
        claims.append("shift")
    if not (false := refuted(model, claims, traits.prepared)):
        return {}
    change: dict[str, Any] = {"coordinates": "all"} if can_tell and "shift" in false else {}
    if "symmetries" in request.guessed:
        kept = () if "shift" in false else tuple(s for s in recipe.symmetries if s not in false)
        change |= {"symmetries": kept} | ({"velocity": recipe.velocity} if len(kept) > 1 else {})
    return change
