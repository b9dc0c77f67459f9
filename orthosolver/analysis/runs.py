"""Open the models that the pipeline trained, and score them on the test split."""

from collections.abc import Sequence
from typing import Any

from orthosolver.analysis import compression
from orthosolver.analysis.long_run import LongRun
from orthosolver.analysis.mode_survey import ModeSurvey
from orthosolver.analysis.scores import require_some, score_model
from orthosolver.config.schema import Params
from orthosolver.data.prepared import read_split
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.loading import load
from orthosolver.forecast.networks import own_class
from orthosolver.forecast.scoring import cases_of
from orthosolver.support import layout
from orthosolver.support.device import use_device
from orthosolver.support.errors import DivergedError
from orthosolver.support.files import read_record
from orthosolver.support.layout import Run


def score_runs(
    params: Params, dataset: str, group: layout.Group, names: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """For each name, one record a seed. Only a baseline's may be that it `diverged`."""
    test = read_split(layout.prepared_folder(dataset), "test")

    def score(run: Run) -> dict[str, Any]:
        training = read_record(run.folder / layout.TRAINING_FILE, layout.RECORD_VERSION)
        if "diverged" in training:
            return training
        model = load_run(params, run)
        training.pop("identity", None)  # so that code that gives the same model gives the same file
        is_main = run.name == "orthosolver"
        has_modes = is_main and not model.reference
        survey = ModeSurvey(model, test) if has_modes and not model.is_compact else None
        is_shown = is_main and run.seed == params.seeds[0]
        long_run = LongRun(model.blueprint.data) if is_shown else None
        try:
            observe = survey.observe if survey else None
            scores = score_model(model, cases_of(model, test), str(run), observe, long_run)
            require_some(scores, str(run))
        except DivergedError as error:
            if model.blueprint.architecture == params.network_of("orthosolver"):
                raise
            return {"diverged": str(error)}
        return (
            scores
            | {"training": training}
            | ({"long_run": long_run.result()} if long_run else {})
            | (survey.result(scores["by_trajectory"]) if survey else {})
            | (compression.by_rank(model, test) if has_modes and model.is_compact else {})
        )

    return {name: [score(Run(dataset, group, name, s)) for s in params.seeds] for name in names}


def load_run(params: Params, run: Run) -> Forecaster:
    model = load(run.folder / layout.MODEL_FILE, own_class(params, run.name))
    return model.to(use_device(params.device))
