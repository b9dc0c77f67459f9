"""The closed-form part of a network, such as a POD basis, which is fitted before any descent."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch

from orthosolver.config import schema
from orthosolver.data.prepared import read_split
from orthosolver.forecast.scoring import rollout_error
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.shapes import Field
from orthosolver.training.batches import Batches
from orthosolver.training.plan import epoch_size

MOST_EXAMPLES, MOST_VALIDATED = 2**14, 128
VALUES_PER_BATCH = 2**16


@torch.no_grad()
def fit_closed_form(model: Stepper, prepared: Path, settings: schema.Train, seed: int) -> None:
    """From one shuffled epoch, with the noise and the symmetries that every network trains with.

    A network with `fits_plain_frames` gets neither. One whose fit returns a list offers several
    fits, each a function that sets its weights, and keeps the best on the validation data.
    """
    if (fit := getattr(model.network, "fit_closed_form", None)) is None:
        return
    if getattr(model.network, "fits_plain_frames", False):
        settings = replace(settings, input_noise=0, symmetries=())
    train, validation = read_split(prepared, "train"), read_split(prepared, "validation")
    data = model.blueprint.data
    count = min(MOST_EXAMPLES, epoch_size(settings, model.blueprint))
    size = min(count, math.ceil(VALUES_PER_BATCH / math.prod(data.grid)))
    batches = Batches(train, model, replace(settings, batch_size=size * settings.processes), seed)

    def examples() -> Iterator[tuple[Field, Field]]:
        for step in range(1, math.ceil(count / size) + 1):
            window, _, conditions = batches.draw(step)
            given = window[:, :-1]
            yield (
                model.features(given, conditions),
                model.output_for(given, window[:, -1], conditions),
            )

    def error_after(set_weights: Callable[[], None]) -> float:
        set_weights()
        error = rollout_error(model, validation, MOST_VALIDATED)
        return error if math.isfinite(error) else math.inf

    if isinstance(offered := fit(examples), list):
        min(offered, key=error_after)()
