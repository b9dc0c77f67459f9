"""The trainings that params.yaml asks for, and the settings of each."""

import sys
from dataclasses import asdict, dataclass, replace
from importlib import util
from pathlib import Path
from typing import Any, get_args

from torch import nn

from orthosolver.config.architectures import PAPER
from orthosolver.config.params import profiles_of, stated_in
from orthosolver.config.schema import DIMENSIONS, Ablation, Params
from orthosolver.data.prepared import checksums_of, read_metadata
from orthosolver.models.registry import NetworkClass
from orthosolver.training.auto.resolving import RunSettings
from orthosolver.training.checkpoint import TRAINING_CODE
from orthosolver.utils import paths
from orthosolver.utils.digests import code_digest, digest, library_versions
from orthosolver.utils.errors import OrthoSolverError, suggest
from orthosolver.utils.files import md5
from orthosolver.utils.paths import Run


@dataclass(frozen=True)
class Job:
    dataset: str
    model: str  # as dvc.yaml has it: a network, a number of modes, or a loss to leave out
    seed: int

    @property
    def K(self) -> int | None:
        return int(self.model) if self.model.isdecimal() else None

    @property
    def dropped(self) -> tuple[str, ...]:
        return (self.model,) if self.model in get_args(Ablation) else ()

    @property
    def architecture(self) -> str:
        return "orthosolver" if self.K or self.dropped else self.model

    @property
    def run(self) -> Run:
        if self.architecture == self.model:
            return Run(self.dataset, "main", self.model, self.seed)
        name = paths.with_modes(self.K) if self.K else paths.without(self.model)
        return Run(self.dataset, "ablations", name, self.seed)

    @property
    def stage(self) -> str:
        group = "train" if self.model == "orthosolver" else "train_baseline"
        group = "train_k" if self.K else "train_without" if self.dropped else group
        return f"{group}@{self.dataset}-{self.model}-{self.seed}"


def jobs_on(params: Params, dataset: str) -> list[Job]:
    models = ("orthosolver", *params.baselines, *map(str, params.ablate.K), *params.ablate.drop)
    return [Job(dataset, model, seed) for seed in params.seeds for model in models]


def settings_for(params: Params, job: Job, dimensions: int) -> RunSettings:
    """What the file says of a training, before the data has had its say. It lacks a user's
    class."""
    name, K = params.network_of(job.architecture), job.K or params.model.K
    if name == PAPER and name not in params.networks:  # it takes all of the lean form's settings
        own = params.networks.get(job.architecture, {})
        params = replace(params, networks=params.networks | {name: own})
    stated = stated_in(profiles_of(params), name, job.dataset, dimensions)
    is_ours = job.architecture == "orthosolver"
    return RunSettings(
        architecture=name,
        encoding=stated.encoding,
        network=stated.network | ({"K": K} if is_ours else {}),
        training=stated.training,
        objective=stated.objective,
        dropped=(*params.loss.drop, *job.dropped) if is_ours else (),
        seed=job.seed,
        device=params.device,
        weights_as_at=params.model.K
        if params.ablate.equal_weights and K != params.model.K
        else None,
    )


def plan_of(params: Params, job: Job) -> dict[str, Any]:
    """All that decides a training, but for its data and the package's code. That has settings for
    each number of dimensions, since it is written before any data is read."""
    by_dimensions = {n: asdict(settings_for(params, job, n)) for n in DIMENSIONS}
    plan = {"settings": by_dimensions, "libraries": library_versions()}
    if own := params.own_models.get(job.model):
        plan["class"] = {own.network: md5(Path(own.source))}
    return plan


def identity_of(params: Params, job: Job) -> str:
    """It is the same for two trainings that have to give the same model."""
    prepared = paths.prepared_folder(job.dataset)
    data, metadata = checksums_of(prepared), read_metadata(prepared)
    return digest([plan_of(params, job), data, metadata, code_digest(*TRAINING_CODE)])


def own_class(params: Params, name: str) -> NetworkClass | None:
    """Run the file that params.yaml gives for `name`, if any. A model file never leads here."""
    if (entry := params.own_models.get(name)) is None:
        return None
    path = Path(entry.source)
    spec = util.spec_from_file_location(f"own_model_{name}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise OrthoSolverError(f"{error.filename}: line {error.lineno}: {error.msg}") from None
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
    if entry.network not in classes:
        raise OrthoSolverError(
            f"{path}: has no torch.nn.Module named {entry.network}, as own_models.{name}.network "
            f"asks; {suggest(entry.network, classes)}"
        )
    return classes[entry.network]
