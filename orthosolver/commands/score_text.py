"""The scores of `orthosolver evaluate`, for a terminal."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

MOST_FRAMES_SHOWN = 10
_ONLY_IN_JSON = ("spectrum", "distribution")
_IF_TRAINED = ("trained_on", "unseen_rel_l2", "trained_rel_l2")


def score_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    if scores["reference"]:
        yield f"This model is only a reference forecast, {scores['reference']}. Its network is off."
    if trained := scores["trained_on"]:
        count, unseen = scores["trajectories"], _show(scores["unseen_rel_l2"])
        yield (
            f"The model trained on {trained:,} of these {count:,} trajectories, and the scores "
            "below include them." + f" On the others, rel_l2 is {unseen}." * (trained < count)
        )
    skipped = (*_ONLY_IN_JSON, "reference", *_IF_TRAINED * (not trained))
    for name, value in scores.items():
        if name.endswith("_by_frame"):
            stride = math.ceil(len(value) / MOST_FRAMES_SHOWN)
            value = {n: v for n, v in value.items() if n in (1, len(value)) or n % stride == 0}
        if name not in skipped and value != {}:
            yield f"{name:<20} {_show(value)}"


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_show(each)}" for name, each in value.items())
    if isinstance(value, tuple):
        return " to ".join(map(_show, value))
    return "n/a" if value is None else format(value, ".3g" if isinstance(value, float) else "")
