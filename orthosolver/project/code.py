"""The digests by which DVC sees a change to the code that a stage or a model runs."""

from importlib.resources import files
from pathlib import Path

from orthosolver.config.architectures import COMPACT, SHIPPED, home_of, own_trainer
from orthosolver.config.schema import Params
from orthosolver.sources.request import Simulated, request_for
from orthosolver.support.files import atomic_folder, write_json
from orthosolver.support.identity import code_digest, digest, explicit, file_digest, foreign_digest
from orthosolver.support.layout import NETWORKS, REQUESTS, STUDY_VERDICTS

TRAINER = ("orthosolver.project.training", "run_job")
# It names these too, but they decide nothing that it stores. A request has a digest of its own, and
# the rest are what only users call of a trained model.
_BESIDE_TRAINING = (
    "orthosolver.project.requests",
    *(f"orthosolver.forecast.{name}" for name in ("coefficients", "door", "notebook", "plots")),
    "orthosolver.compact.sensors",
)
_BESIDE_FIELDS = (*_BESIDE_TRAINING, "orthosolver.compact.")
# Training and `download` have their code in their own requests.
WATCHED = ("checksum", "checksum_test", "preprocess", "plan", "evaluate", "ablate", "report")


def model_code(params: Params, name: str) -> str:
    """Of the network's class, and of all that trains and calibrates it."""
    if name in params.own_models:
        entry = params.own_models[name]
        ours = code_digest(TRAINER, without=_BESIDE_FIELDS)
        return digest([ours, foreign_digest(Path(entry.source)), entry.network])
    return shipped_code(params.network_of(name))


def shipped_code(name: str) -> str:
    roots = filter(None, (TRAINER, own_trainer(name), home_of(name)))
    return code_digest(*roots, without=_BESIDE_TRAINING if name == COMPACT else _BESIDE_FIELDS)


def source_code(equation: str | None) -> str:
    """Of getting a dataset's file, and of the equation if that is simulated."""
    simulated = [(f"orthosolver.simulate.{equation}", "EQUATION")] if equation else []
    return code_digest(("orthosolver.sources.obtain", "obtain"), *simulated)


def stage_code(params: Params, stages: Path) -> dict[str, object]:
    """By stage, from their scripts in `stages`."""
    code: dict[str, object] = {name: file_digest(stages / f"{name}.py") for name in WATCHED}
    page = Path(str(files("orthosolver") / "report" / "page"))
    assets = [*sorted(page.glob("*.css")), *sorted(page.glob("*.js")), STUDY_VERDICTS]
    code["report"] = digest([code["report"], *(each.read_text("utf-8") for each in assets)])
    used = (params.network_of("orthosolver"), *params.baselines)
    code["plan"] = {
        "stage": code["plan"],
        **{name: shipped_code(name) for name in SHIPPED if name in used},
    }
    return code


def write_watched(params: Params, stages: Path) -> None:
    """What each dataset's file and each stage depend on, as files for DVC to watch."""
    code = stage_code(params, stages)
    write_json(NETWORKS / "code.json", code.pop("plan"))
    with atomic_folder(REQUESTS) as draft:
        for name in params.datasets:
            request = request_for(params, name)
            source = source_code(name if isinstance(request, Simulated) else None)
            write_json(draft / f"{name}.json", {"code": source, **explicit(request)})
        for stage, own in code.items():
            write_json(draft / "code" / f"{stage}.json", own)
