"""What is the same for every model: the data, the budget, the training and the tuning."""

from dataclasses import dataclass, replace
from typing import Any

from benchmarks import study
from orthosolver.config.architectures import COMPACT, PAPER, SHIPPED
from orthosolver.config.schema import Params
from orthosolver.datasets.benchmarks import PUBLISHED

SMALL_PROFILE, SMALL_DATASETS = "quick", ("burgers", "reaction2d", "ks", "ns1d")
SECONDS = 20  # of processor time for a run under that profile; the others have their own steps
RATE_STEP, FURTHEST_RATE = 3, 5  # a search goes on by that factor, for at most as many steps
TRIAL_SHARE = 0.25
# A closed form has no learning rate, so its size is searched, by dimension. The last rank and the
# last 1D window are at the limits of those settings.
CLOSED_FORMS: dict[str, tuple[str, dict[int, tuple[int, ...]]]] = {
    "dmd": ("rank", {1: (32, 128, 512, 2048), 2: (32, 128, 512, 2048)}),
    "linear_filter": ("window", {1: (7, 21, 63), 2: (3, 5)}),
}
SEEDS = (0, 1, 2)
LEADERS = 3  # by validation error; the others have the first seed alone


@dataclass(frozen=True)
class Entry:
    """One model on one dataset."""

    params: Params
    dataset: str
    model: str

    def __str__(self) -> str:
        return f"{self.dataset}/{self.model}"

    @property
    def architecture(self) -> str:
        """As the pipeline names it. Persistence borrows the shape of its data from a baseline."""
        return {"persistence": "linear_filter", PAPER: "orthosolver"}.get(self.model, self.model)

    @property
    def has_steps(self) -> bool:
        return self.model not in ("persistence", *CLOSED_FORMS)

    @property
    def seconds(self) -> float | None:
        return SECONDS if self.params.profile == SMALL_PROFILE else None

    def rate(self, steps_up: int) -> float:
        """The profile's learning rate, moved by that many steps of the search."""
        stated = study.stated_for(self.params, self.dataset).training["lr"]
        return float(f"{stated * RATE_STEP**steps_up:.3g}")

    def settings(self, seed: int = SEEDS[0], trial: bool = False, **changes: Any) -> Params:
        params = replace(self.params, seeds=(seed,))
        if self.model == PAPER:
            params = study.in_form(params, PAPER)
        if self.seconds:
            changes["frames_read"] = study.frames_needed(self.params, self.dataset)
        elif trial:
            training = study.stated_for(params, self.dataset).training
            key = "steps" if training["steps"] else "epochs"
            changes |= {key: max(1, round(TRIAL_SHARE * training[key])), "validations": 1}
        return study.changed(params, params.network_of(self.architecture), changes)


def entries(params: Params) -> dict[str, list[Entry]]:
    """By dataset. The compact form is left out, since no few coordinates hold these problems."""
    left_out = (COMPACT, PAPER) if params.profile == "paper" else (COMPACT,)
    models = [*(name for name in SHIPPED if name not in left_out), "persistence"]
    datasets = SMALL_DATASETS if params.profile == SMALL_PROFILE else PUBLISHED
    return {name: [Entry(params, name, model) for model in models] for name in datasets}
