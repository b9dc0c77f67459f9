"""Score a dataset's runs with other K, and with parts of the objective dropped."""

from orthosolver.analysis.runs import score_runs
from orthosolver.config.schema import Params
from orthosolver.support import layout
from orthosolver.support.files import write_record


def evaluate_ablations(params: Params, dataset: str) -> None:
    names = [*map(layout.with_modes, params.ablate.K), *map(layout.without, params.ablate.drop)]
    record = {"runs": score_runs(params, dataset, "ablations", names)}
    path = layout.results_folder(dataset, "ablations") / layout.SCORES_FILE
    write_record(path, layout.RECORD_VERSION, record)
