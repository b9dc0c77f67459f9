"""Whether a trained network is worth having, or the best floor is the model."""

import math
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from orthosolver.data.prepared import read_split
from orthosolver.forecast.networks import NetworkClass
from orthosolver.forecast.scoring import cases_of
from orthosolver.training.floors import Fitted, best_stable_floor, fitted_floors
from orthosolver.training.misses import Misses
from orthosolver.training.noise import noise_in
from orthosolver.training.request import Request
from orthosolver.training.run import Trained, floor_alone, floors_for

# By which training must beat the floor on one validation window, over the root of their count.
MARGIN = 0.1
HAS_SKILL = 0.9  # of climatology's error


def against_floors(
    trained: Trained,
    request: Request,
    prepared: Path,
    kind: NetworkClass | None,
    *,
    is_stable: bool,
) -> tuple[Trained, bool]:
    """With the best floor in its record, and whether that is now its model."""
    if (best := best_stable_floor(floors_for(request, prepared))) is None:
        return trained, False
    floor, validation = (
        floor_alone(request, prepared, kind, best),
        read_split(prepared, "validation"),
    )
    ours, theirs = (
        Misses.of(model, cases_of(model, validation), noise_in(prepared))
        for model in (trained.model, floor)
    )
    framing, bar = request.blueprint.framing, 1 - MARGIN / math.sqrt(len(validation))
    every = fitted_floors(prepared, framing.frames_read, framing.log_channels)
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
    return replace(trained, model=floor if wins else trained.model, record=record), wins


def _with_skill(ours: Misses, theirs: Misses, climatology: Fitted) -> slice:
    """The first frames, for as long as either beats climatology. After those nothing can, and a
    forecast that stays lively is not the worse for losing to a mean."""

    def has_skill(frame: int) -> bool:
        one = slice(frame, frame + 1)
        best = min(ours.on_signal(one), theirs.on_signal(one))
        return best < HAS_SKILL * climatology.misses.on_signal(one)

    frames = len([*takewhile(has_skill, range(ours.squares.shape[1]))])
    return slice(frames or None)
