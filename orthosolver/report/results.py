"""Stored scores, gathered for the report and summed up over seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from jaxtyping import Float

from orthosolver.config.architectures import title
from orthosolver.config.parsing import parse
from orthosolver.config.schema import Params
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.datasets.benchmarks import IN_WORDS
from orthosolver.evaluation.intervals import Errors, as_errors
from orthosolver.report.document import Provenance, counted
from orthosolver.utils import paths
from orthosolver.utils.files import read_record

Fields: TypeAlias = Float[np.ndarray, "case time *space channel"]

BASE = "The base"


@dataclass(frozen=True)
class Scores:
    """One model's records, one for each seed. Figures are means over the seeds, and an error is
    infinite if a rollout is."""

    seeds: list[dict[str, Any]]

    def each(self, key: str) -> list[Any]:
        """An entry at each seed, or None where this model has no such entry."""
        return [seed.get(key) for seed in self.seeds]

    @property
    def errors(self) -> list[float]:
        return [fmean(each) for each in self.by_trajectory]

    @property
    def by_trajectory(self) -> Errors:
        return as_errors(self.each("by_trajectory"))

    @property
    def blow_ups(self) -> int:
        """At all seeds together."""
        return sum(
            max(len(seed.get("runaways", ())), seed["by_trajectory"].count(None))
            for seed in self.seeds
        )

    @property
    def rel_l2(self) -> float:
        return fmean(self.errors)

    @property
    def rank(self) -> tuple[bool, float]:
        return self.blow_ups > 0, self.rel_l2

    @property
    def worst(self) -> float:
        return float(self.by_trajectory.max())

    @property
    def by_frame(self) -> list[float]:
        """Up to the first frame at which a rollout is not finite."""
        means = as_errors(self.each("by_frame")).mean(axis=0).tolist()
        return [*takewhile(math.isfinite, means)]

    @property
    def by_channel(self) -> list[float | None]:
        return [_mean(each) for each in zip(*self.each("by_channel"), strict=True)]

    @property
    def pdebench(self) -> dict[str, float | None]:
        names = self.seeds[0]["pdebench"]
        return {name: _mean([seed["pdebench"][name] for seed in self.seeds]) for name in names}

    @property
    def skill(self) -> dict[str, Any]:
        """Empty for a record of a release that did not measure it."""
        return dict(_means(self.each("skill")) or {})

    @property
    def validation(self) -> float | None:
        if "training" not in self.seeds[0]:
            return None
        return fmean(min(seed["training"]["validation"].values()) for seed in self.seeds)

    @property
    def mode_correlation(self) -> float | None:
        return _mean(self.each("mode_correlation"))

    @property
    def parameters(self) -> int | None:
        return next((each for each in self.each("parameters") if each is not None), None)

    @property
    def references(self) -> list[str]:
        """The reference forecast, for each seed at which the model is only that."""
        return [*filter(None, self.each("reference"))]

    def labelled(self, network: str | None) -> str:
        """A `network` gets no credit for the seeds at which it is switched off."""
        if not (names := self.references):
            return network or ""
        if len(names) < len(self.seeds):
            return f"{network} (a reference forecast at {len(names)} of {len(self.seeds)} seeds)"
        instead = f", in place of {network}" if network else ""
        return f"Reference forecast ({' or '.join(dict.fromkeys(names))}{instead})"


def _mean(values: Sequence[Any]) -> float | None:
    return None if None in values else fmean(values)


def _means(values: Sequence[Any]) -> Any:
    """Entry by entry, where the values are mappings."""
    if not all(isinstance(each, dict) for each in values):
        return _mean(values)
    return {name: _means([each[name] for each in values]) for name in values[0]}


@dataclass(frozen=True)
class Showcase:
    """The rollouts of the best, median and worst trajectory, thinned."""

    cases: list[dict[str, Any]]  # the name, number, seed, error and dates of each
    frames: list[int]  # counted from the first one predicted
    points: list[list[int]]  # those kept along each axis
    truth: Fields
    prediction: Fields
    # The ends of the error bars, for a model that has them:
    low: Fields | None = None
    high: Fields | None = None
    # For a model that has modes:
    contributions: Float[np.ndarray, "case time K *space channel"] | None = None
    base: Fields | None = None  # what those add to, less the last frame in a field form
    bases: Float[np.ndarray, "case time K *patches"] | None = None  # the leading component of each
    coefficients: Float[np.ndarray, "case time K *patches"] | None = None
    pod: Float[np.ndarray, "rank *space channel"] | None = None
    canvas: dict[str, Any] | None = None  # the layout of a map, if they were drawn onto one

    def case(self, name: str) -> int:
        return [each["name"] for each in self.cases].index(name)

    @property
    def is_compact(self) -> bool:
        return self.coefficients is not None and self.coefficients.ndim == 3

    @property
    def whole(self) -> str:
        """What the parts add up to."""
        return "The predicted frame" if self.is_compact else "The predicted change"

    def parts(self) -> dict[str, Fields]:
        """The whole, and then its parts, by their titles."""
        if self.contributions is None or self.base is None:
            return {}
        modes = enumerate(np.moveaxis(self.contributions, 2, 0), start=1)
        whole = self.base + self.contributions.sum(axis=2)
        return {self.whole: whole, BASE: self.base} | {f"Mode {k} adds": each for k, each in modes}


@dataclass(frozen=True)
class Overlap:
    """Of a file's windows with the training frames. Any others alone are in the scores."""

    count: int
    trained: int | None  # None for a model that does not remember
    error: float | None = None  # on those that it trained on, if they were set aside


@dataclass(frozen=True)
class Results:
    dataset: str
    data: Metadata
    provenance: Provenance
    models: dict[str, Scores]  # the first is the one that the report is about
    example: dict[str, Float[np.ndarray, "*space channel"]]  # `truth`, and each model's last frame
    showcase: Showcase
    diverged: dict[str, list[str]] = field(default_factory=dict)  # the cause at each such seed
    ablations: dict[str, Scores] = field(default_factory=dict)
    analysed: int = 0  # how many test trajectories the analyses of the modes read
    pod: list[dict[str, Any]] = field(default_factory=list)
    overlap: Overlap | None = None  # for a report on a file, which may have training frames
    equation: str = ""  # in words, if the data is a benchmark's
    are_windows: bool = False  # what is scored, if a run gives several

    @property
    def unit(self) -> str:
        return "window" if self.are_windows else "trajectory"

    @property
    def units(self) -> str:
        return "windows" if self.are_windows else "trajectories"

    def counted(self, count: int) -> str:
        return counted(count, self.unit, self.units)

    def title(self, name: str) -> str:
        """Where a model stands alone, nothing needs the name of a network that is off."""
        if name not in self.models:
            return title(name)
        scores = self.models[name]
        return scores.labelled(None if self.overlap and scores.references else title(name))

    @cached_property
    def drawn(self) -> Metadata:
        """`data`, with the grid that its pictures have."""
        return parse(Metadata, self.showcase.canvas) if self.showcase.canvas else self.data

    @property
    def is_on_training(self) -> bool:
        return bool(self.overlap and self.overlap.trained == self.overlap.count)

    @property
    def split(self) -> str:
        """What the scored frames are called."""
        return "training" if self.is_on_training else "test"

    @property
    def own(self) -> str:
        return next(iter(self.models))

    @property
    def ours(self) -> Scores:
        return self.models[self.own]

    @property
    def ranked(self) -> list[str]:
        """Best first, and those with rollouts that blew up after all that have none."""
        return sorted(self.models, key=lambda name: self.models[name].rank)

    @property
    def runs(self) -> dict[str, Scores]:
        return self.models | self.ablations

    @property
    def training(self) -> dict[str, Any]:
        """OrthoSolver's record of training, for the first seed."""
        return dict(self.ours.seeds[0]["training"])

    @property
    def channels(self) -> tuple[str, ...]:
        """Those that are drawn."""
        return self.data.channels[: self.showcase.truth.shape[-1]]


def read_results(params: Params, dataset: str, commit: str) -> Results:
    folder = paths.results_folder(dataset, "main")
    main, ablations = (
        read_record(path / paths.SCORES_FILE, paths.RECORD_VERSION)
        for path in (folder, paths.results_folder(dataset, "ablations"))
    )
    data, runs = parse(Metadata, main["data"]), (main["runs"] | ablations["runs"]).values()
    hardware = {s["training"]["hardware"] for seeds in runs for s in seeds if "training" in s}
    seeds = ", ".join(map(str, params.seeds))
    arrays = safetensors.numpy.load_file(folder / paths.SHOWCASE_FILE)
    return Results(
        dataset=dataset,
        data=data,
        provenance=Provenance(
            data.origin, params.profile, seeds, "; ".join(sorted(hardware)), commit
        ),
        models={name: Scores(seeds) for name, seeds in main["runs"].items()},
        diverged=main["diverged"],
        ablations={name: Scores(seeds) for name, seeds in ablations["runs"].items()},
        analysed=main["analysed"],
        pod=main["pod"],
        example=safetensors.numpy.load_file(folder / paths.EXAMPLE_FILE),
        showcase=Showcase(**main["shown"] | arrays),
        equation=equation_of(dataset, data),
        are_windows=data.gap is not None or bool(data.whole_frames),
    )


def equation_of(name: str, data: Metadata) -> str:
    """A user's own file may stand under a benchmark's name."""
    return "" if data.origin.startswith(("the local", "data in memory")) else IN_WORDS.get(name, "")
