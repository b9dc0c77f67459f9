"""Stored scores, gathered for the report and summed up over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from jaxtyping import Float

from orthosolver.config.parse import parse
from orthosolver.prepared import Description
from orthosolver.support import layout
from orthosolver.support.files import read_record

Example: TypeAlias = dict[str, Float[np.ndarray, "time *space channel"]]


@dataclass(frozen=True)
class Scores:
    """One model's records, one for each seed. Figures are means over the seeds."""

    seeds: list[dict[str, Any]]

    @property
    def rel_l2(self) -> float:
        return fmean(self._errors())

    @property
    def spread(self) -> float | None:
        return stdev(self._errors()) if len(self.seeds) > 1 else None

    @property
    def worst(self) -> float:
        return float(max(max(seed["by_trajectory"]) for seed in self.seeds))

    @property
    def by_frame(self) -> list[float]:
        return [fmean(frame) for frame in zip(*(s["by_frame"] for s in self.seeds), strict=True)]

    @property
    def by_channel(self) -> list[float | None]:
        return [_mean(each) for each in zip(*(s["by_channel"] for s in self.seeds), strict=True)]

    @property
    def pdebench(self) -> dict[str, float | None]:
        names = self.seeds[0]["pdebench"]
        return {name: _mean([seed["pdebench"][name] for seed in self.seeds]) for name in names}

    @property
    def validation(self) -> float | None:
        if "training" not in self.seeds[0]:
            return None
        return fmean(min(seed["training"]["validation"].values()) for seed in self.seeds)

    @property
    def mode_correlation(self) -> float | None:
        if "mode_correlation" not in self.seeds[0]:
            return None
        return fmean(seed["mode_correlation"] for seed in self.seeds)

    @property
    def parameters(self) -> int:
        return int(self.seeds[0]["parameters"])

    def _errors(self) -> list[float]:
        return [fmean(seed["by_trajectory"]) for seed in self.seeds]


def _mean(values: Sequence[Any]) -> float | None:
    return None if None in values else fmean(values)


@dataclass(frozen=True)
class Results:
    dataset: str
    data: Description
    models: dict[str, Scores]
    diverged: dict[str, list[str]]  # for each baseline that did, the cause at each such seed
    ablations: dict[str, Scores]
    example_index: int
    example: Example  # `truth`, and each model's prediction

    @property
    def training(self) -> dict[str, Any]:
        """OrthoSolver's record of training, for the first seed."""
        return dict(self.models["orthosolver"].seeds[0]["training"])


def read_results(dataset: str) -> Results:
    folder = layout.results_folder(dataset, "main")
    main, ablations = (
        read_record(path / layout.SCORES_FILE, layout.RECORD_VERSION)
        for path in (folder, layout.results_folder(dataset, "ablations"))
    )
    return Results(
        dataset=dataset,
        data=parse(Description, main["data"]),
        models={name: Scores(seeds) for name, seeds in main["runs"].items()},
        diverged=main.get("diverged", {}),
        ablations={name: Scores(seeds) for name, seeds in ablations["runs"].items()},
        example_index=main["example"],
        example=safetensors.numpy.load_file(folder / layout.EXAMPLE_FILE),
    )
