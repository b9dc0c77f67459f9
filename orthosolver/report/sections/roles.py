"""What each mode does, in a sentence that is computed from the rollouts on show."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from orthosolver.report.document import number, times
from orthosolver.report.results import Results

STEEPEST = 0.1  # of the points
AT_FRONTS, EVERYWHERE = 0.5, 0.25  # of a mode's square, that those have
BROAD_UNDER, FINE_FROM = 0.04, 0.12  # of the grid's points, in waves across the domain

Fields = Float[np.ndarray, "case time *space"]


def roles(results: Results) -> Iterator[str]:
    """In the first channel."""
    shown, first = results.showcase, results.ours.seeds[0]
    assert shown.contributions is not None
    steepness = _steepness(shown.prediction[..., 0])
    space = tuple(range(2, steepness.ndim))
    is_steep = steepness > np.quantile(steepness, 1 - STEEPEST, axis=space, keepdims=True)
    size = _size(
        (shown.contributions.sum(axis=2) if shown.is_compact else shown.parts()[shown.whole])[
            ..., 0
        ]
    )
    whole = "frame's departure from the mean" if shown.is_compact else "predicted change"
    for k, added in enumerate(np.moveaxis(shown.contributions[..., 0], 2, 0)):
        if not (own := _size(added)):
            yield f"Mode {k + 1} adds nothing."
            continue
        share, waves = (_size(added * is_steep) / own) ** 2, _waves(added)
        fineness = waves / max(added.shape[2:])
        scale = (
            "broad"
            if fineness < BROAD_UNDER
            else "fine"
            if fineness >= FINE_FROM
            else "of middling scale"
        )
        where = (
            "at the fronts"
            if share > AT_FRONTS
            else "everywhere"
            if share < EVERYWHERE
            else "partly at the fronts"
        )
        sentence = (
            f"Mode {k + 1} is {scale}, at about {float(f'{waves:.2g}'):g} waves across the "
            f"domain. It acts {where}, with {share:.0%} of its square in the steepest tenth of "
            "the field."
        )
        sentence += f" It is {number(own / size)} times the size of the {whole}." if size else ""
        if first.get("all_on") and k < len(errors := first["switched_off"]):
            lost = (
                "blows up"
                if errors[k] is None
                else f"has {times(errors[k] / first['all_on'])} times the error"
            )
            sentence += f" Without it, the forecast {lost}."
        yield sentence


def _size(fields: Fields) -> float:
    return float(np.sqrt(np.nansum(np.square(fields, dtype=float))))


def _steepness(fields: Fields) -> Fields:
    axes = [axis for axis in range(2, fields.ndim) if fields.shape[axis] > 1]
    squares = (np.nan_to_num(np.gradient(fields.astype(float), axis=axis)) ** 2 for axis in axes)
    return sum(squares, np.zeros(fields.shape))


def _waves(fields: Fields) -> float:
    """Those of the one wave that is as rough, along the longest axis."""
    axis = 2 + int(np.argmax(fields.shape[2:]))
    half = _size(np.diff(fields, axis=axis)) / _size(fields) / 2
    return round(float(np.arcsin(min(1, half)) / np.pi * fields.shape[axis]), 1)
