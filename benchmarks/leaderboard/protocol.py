"""What is the same for every model: the data, the steps, the training and the tuning."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks import study
from orthosolver.config.architectures import COMPACT, PAPER, SHIPPED
from orthosolver.config.schema import Params
from orthosolver.datasets.benchmarks import PUBLISHED

SMALL_PROFILE = "quick"
SMALL_STEPS = 2400
# On the other benchmarks, only ours and the closed-form baselines run.
SMALL_DATASETS = ("burgers", "ns1d", "reaction2d", "ks")
RATE_STEP, FURTHEST_RATE = 3, 5  # a search goes on by that factor, for at most as many steps
TRIAL_DIVISOR = 4
COMPACT_MODES = 16
# A closed form has no learning rate, so its size is searched, by dimension. The last rank and the
# last 1D window are at the limits of those settings.
CLOSED_FORMS: dict[str, tuple[str, dict[int, tuple[int, ...]]]] = {
    "dmd": ("rank", {1: (32, 128, 512, 2048), 2: (32, 128, 512, 2048)}),
    "linear_filter": ("window", {1: (7, 21, 63), 2: (3, 5, 7)}),
}
REFERENCES = ("persistence", "linear_filter", "dmd", "pod", "pod_deeponet")
SEEDS = (0, 1, 2)
LEADERS = 4  # by validation error; the others have the first seed alone


@dataclass(frozen=True)
class Entry:
    """One model on one dataset."""

    params: Params
    dataset: str
    model: str

    def __str__(self) -> str:
        return f"{self.dataset}, {self.model}"

    @property
    def architecture(self) -> str:
        """As the pipeline names it. Persistence borrows the shape of its data from a baseline."""
        others = {"persistence": "linear_filter", COMPACT: "orthosolver", PAPER: "orthosolver"}
        return others.get(self.model, self.model)

    @property
    def has_steps(self) -> bool:
        return self.model not in ("persistence", *CLOSED_FORMS)

    def path(self, folder: Path) -> Path:
        return folder / "runs" / self.dataset / f"{self.model}.json"

    def fingerprint(self) -> str:
        return study.fingerprint(self.settings(), self.dataset, self.architecture)

    def rate(self, steps_up: int) -> float:
        """The profile's learning rate, moved by that many steps of the search."""
        stated = study.stated_for(self.params, self.dataset).training["lr"]
        return float(f"{stated * RATE_STEP**steps_up:.3g}")

    def settings(self, seed: int = SEEDS[0], trial: bool = False, **changes: Any) -> Params:
        params = replace(self.params, seeds=(seed,))
        if self.model == COMPACT:
            params = study.in_form(params, "compact", K=COMPACT_MODES)
        if self.model == PAPER:
            params = study.in_form(params, PAPER)
        network = params.network_of(self.architecture)
        if params.profile == SMALL_PROFILE:
            read = study.frames_needed(self.params, self.dataset)
            changes = {"steps": SMALL_STEPS, "frames_read": read} | changes
        params = study.changed(params, network, changes)
        if not trial or not self.has_steps:
            return params
        training = study.stated_for(params, self.dataset).training
        key = "steps" if training["steps"] else "epochs"
        short = {key: max(1, training[key] // TRIAL_DIVISOR), "validations": 1}
        return study.changed(params, network, short)


def whole_tables(params: Params) -> tuple[str, ...]:
    """The datasets that get every model, and more seeds for the best."""
    return SMALL_DATASETS if params.profile == SMALL_PROFILE else tuple(PUBLISHED)


def entries(params: Params) -> dict[str, list[Entry]]:
    """By dataset, with the whole tables first."""
    shipped = [
        name for name in SHIPPED if name not in (COMPACT, PAPER) or params.profile != "paper"
    ]
    models = dict.fromkeys(whole_tables(params), (*shipped, "persistence"))
    models |= {name: ("orthosolver", *REFERENCES) for name in PUBLISHED if name not in models}
    return {name: [Entry(params, name, model) for model in each] for name, each in models.items()}
