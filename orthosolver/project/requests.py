"""From params.yaml and prepared data to the resolved request of each training."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orthosolver.config.earlier import SHARED_SETTINGS, is_unset
from orthosolver.config.schema import FRAMING, Params
from orthosolver.data.prepared import checksums_of, read_description
from orthosolver.fitting.resolving import Wishes, resolve
from orthosolver.fitting.traits import Traits
from orthosolver.forecast.networks import (
    NetworkClass,
    defaults_of,
    own_class,
    settings_of,
    shipped_class,
)
from orthosolver.project.code import model_code
from orthosolver.project.jobs import Job, jobs_on
from orthosolver.support import layout
from orthosolver.support.errors import OrthoSolverError, SettingError
from orthosolver.support.files import atomic_folder, write_json
from orthosolver.support.identity import digest
from orthosolver.training.identity import stated
from orthosolver.training.request import Request


def wishes_of(params: Params, job: Job, dimensions: int) -> Wishes:
    """What the file says of a training, before the data has had its say."""
    name, profile, where = (
        params.network_of(job.architecture),
        params.active,
        (job.run.dataset, dimensions),
    )
    kind, section = own_class(params, name), profile.networks[name].chosen(*where)
    settings = settings_in(section, kind or shipped_class(name), is_own=kind is not None)
    if job.architecture == "orthosolver":
        settings["K"] = job.K or params.model.K
    return Wishes(
        architecture=name,
        kind=kind,
        framing={key: value for key, value in section.items() if key in FRAMING},
        settings=settings,
        recipe=profile.train.chosen(*where),
        objective=profile.objective,
        dropped=(*params.loss.drop, *filter(None, [job.dropped])),
        seed=job.run.seed,
        device=params.device,
        weights_as_at=params.model.K if job.K and params.ablate.equal_weights else None,
    )


def settings_in(section: dict[str, Any], kind: NetworkClass, *, is_own: bool) -> dict[str, Any]:
    """A section that gives a size means what it did when all models shared their keys."""
    taken = settings_of(kind)

    def is_idle(key: str, value: Any) -> bool:
        if key in taken:
            return is_own and value is None and key in SHARED_SETTINGS
        return is_unset(key, value) or (is_own and key in SHARED_SETTINGS)

    given = {k: v for k, v in section.items() if k not in FRAMING and not is_idle(k, v)}
    is_earlier = "leap" not in taken  # the compact form came after those keys
    implied = {
        key: value
        for key, value in SHARED_SETTINGS.items()
        if key in taken and (value is not None or key.startswith("solver_"))
        if (key not in defaults_of(kind) if is_own else "width" in given and is_earlier)
    }
    return implied | given


def request_of(params: Params, job: Job) -> tuple[Request, NetworkClass | None]:
    """With the user's class, if the model is theirs."""
    prepared = layout.prepared_folder(job.run.dataset)
    wishes = wishes_of(params, job, len(read_description(prepared).grid))
    with naming_the_dataset(job.run.dataset):
        return resolve(wishes, Traits(prepared)), wishes.kind


def identity_of(params: Params, job: Job, request: Request) -> dict[str, str]:
    contents = checksums_of(layout.prepared_folder(job.run.dataset))
    return {
        "request": digest([stated(request), contents]),
        "code": model_code(params, job.architecture),
    }


def write_plans(params: Params, dataset: str) -> None:
    """A file for each training, which is all that its stage depends on."""
    with atomic_folder(layout.plans_folder(dataset)) as draft:
        for job in jobs_on(params, dataset):
            request, _ = request_of(params, job)
            plan = {"identity": identity_of(params, job, request), "request": stated(request)}
            write_json(Path(draft, f"{job.run.folder.name}.json"), plan)


@contextmanager
def naming_the_dataset(dataset: str) -> Iterator[None]:
    """For a wrong setting that shows only beside the data."""
    try:
        yield
    except SettingError as error:
        raise OrthoSolverError(f"{layout.PARAMS}: for {dataset}, {error}") from None
