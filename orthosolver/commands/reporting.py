"""`orthosolver report`: one page about a model on a file, with no project."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import compress
from pathlib import Path

import torch

from orthosolver.analysis.coverage import coverage
from orthosolver.analysis.long_run import LongRun
from orthosolver.analysis.mode_survey import MOST_ANALYSED
from orthosolver.analysis.scores import (
    mean_error,
    persistence,
    require_some,
    score_model,
    score_rollouts,
    steady_errors,
)
from orthosolver.analysis.showcase import Shown, last_frames, showcase, typical
from orthosolver.config.schema import Reading
from orthosolver.data.readers import Piece
from orthosolver.data.values import dates_of
from orthosolver.forecast.file_cases import cases_from, trained_on, windows_to_score
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import Cases
from orthosolver.report.outline import file_outline
from orthosolver.report.page.html import page_text
from orthosolver.report.provenance import Provenance
from orthosolver.report.results import Overlap, Results, Scores, Showcase
from orthosolver.support.device import describe
from orthosolver.support.files import write_text
from orthosolver.support.progress import progress


def report(
    model: Forecaster, label: str, path: Path, reading: Reading, steps: int | None, out: Path
) -> None:
    """`label` names the model's file."""
    with windows_to_score(model, path, reading, steps) as pieces:
        results = results_on(model, pieces, path)
    made = (
        f'It was made by "orthosolver report" of version {version("orthosolver")}, from the model '
        f"{label} and {results.dataset}. Hardware: {results.provenance.hardware}."
    )
    write_text(out, page_text(file_outline(results, made)))


@torch.no_grad()
def results_on(model: Forecaster, every: Sequence[Piece], path: Path) -> Results:
    """On the windows that the model did not train on, if there are any."""
    trained = trained_on(model, every)
    is_apart = trained if trained and not all(trained) else [False] * len(every)
    numbers = [number for number, apart in enumerate(is_apart) if not apart]
    pieces, seen = [every[number] for number in numbers], [*compress(every, is_apart)]
    data, name = model.blueprint.data, model.blueprint.own_class or model.blueprint.architecture
    some, long_run = pieces[:: -(-len(pieces) // MOST_ANALYSED)], LongRun(data)
    with progress(f"report {path.name}", 2 * len(pieces) + len(some) + len(seen)) as bar:

        def cases(own: Sequence[Piece]) -> Iterator[Cases]:
            for batch in cases_from(model, own, path):
                yield batch
                bar.update(len(batch.truth))

        scores = score_model(model, cases(pieces), str(path), long_run=long_run)
        require_some(scores, str(path))
        scores |= {"long_run": long_run.result(), "coverage": coverage(model, cases(some))}
        floor = score_rollouts(persistence, cases(pieces), model) | {"parameters": 0}
        on_seen = score_model(model, cases(seen), str(path))["by_trajectory"] if seen else []
    errors, shown = steady_errors(scores), {}
    for kind, number in typical(errors).items():
        (case,) = cases_from(model, [pieces[number]], path)
        dates = dates_of(pieces[number])
        shown[kind] = Shown(model, case, errors[number], numbers[number], None, dates)
    arrays, entries = showcase(shown)
    entries |= {key: each.numpy() for key, each in arrays.items()}
    last = last_frames({name: model}, shown["median"].cases)
    return Results(
        dataset=f"the file {path.absolute().name}",
        data=data,
        provenance=Provenance(str(path), "none", "none", describe(model.mean.device), "none"),
        models={name: Scores([scores]), "persistence": Scores([floor])},
        example={key: each.cpu().numpy() for key, each in last.items()},
        showcase=Showcase(**entries),
        overlap=Overlap(len(every), None if trained is None else sum(trained), mean_error(on_seen)),
    )
