"""`orthosolver report`: one page about a model on a file, with no project."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path

import torch

from orthosolver.config.schema import Reading
from orthosolver.data.io import Segment
from orthosolver.data.values import dates_of
from orthosolver.evaluation.cases import cases_from, trained_on, windows_to_score
from orthosolver.evaluation.long_run import LongRun
from orthosolver.evaluation.mode_analysis import MOST_ANALYSED
from orthosolver.evaluation.scores import (
    coverage,
    mean_error,
    require_some,
    score_model,
    score_reference,
    steady_errors,
)
from orthosolver.evaluation.showcase import Shown, last_frames, showcase, typical
from orthosolver.evaluation.skill import REFERENCES
from orthosolver.report.document import Provenance
from orthosolver.report.outline import file_outline
from orthosolver.report.page.html import page_text
from orthosolver.report.results import Overlap, Results, Scores, Showcase, equation_of
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import Cases
from orthosolver.utils.devices import describe
from orthosolver.utils.files import write_text
from orthosolver.utils.progress import progress


def report(
    model: Surrogate, label: str, path: Path, reading: Reading, steps: int | None, out: Path
) -> None:
    """`label` names the model's file."""
    with windows_to_score(model, path, reading, steps) as segments:
        results = replace(
            results_on(model, segments, path), equation=equation_of(label, model.config.data)
        )
    made = (
        f'It was made by "orthosolver report" of version {version("orthosolver")}, from the model '
        f"{label} and {results.dataset}. Hardware: {results.provenance.hardware}."
    )
    write_text(out, page_text(file_outline(results, made)))


@torch.no_grad()
def results_on(model: Surrogate, every: Sequence[Segment], path: Path) -> Results:
    """On the windows that the model did not train on, if there are any."""
    trained = trained_on(model, every)
    is_apart = trained if trained and not all(trained) else [False] * len(every)
    numbers = [number for number, apart in enumerate(is_apart) if not apart]
    segments, seen = [every[number] for number in numbers], [*compress(every, is_apart)]
    data, name = model.config.data, model.config.own_class or model.config.architecture
    some, long_run = segments[:: -(-len(segments) // MOST_ANALYSED)], LongRun(model)
    with progress(f"report {path.name}", 3 * len(segments) + len(some) + len(seen)) as bar:

        def cases(own: Sequence[Segment]) -> Iterator[Cases]:
            for batch in cases_from(model, own, path):
                yield batch
                bar.update(len(batch.truth))

        scores = score_model(model, cases(segments), str(path), long_run=long_run)
        require_some(scores, str(path))
        scores |= {"long_run": long_run.result(), "coverage": coverage(model, cases(some))}
        references = {n: Scores([score_reference(n, model, cases(segments))]) for n in REFERENCES}
        on_seen = score_model(model, cases(seen), str(path))["by_trajectory"] if seen else []
    errors, shown = steady_errors(scores), {}
    for kind, number in typical(errors).items():
        (case,) = cases_from(model, [segments[number]], path)
        dates = dates_of(segments[number])
        shown[kind] = Shown(model, case, errors[number], numbers[number], None, dates)
    arrays, entries = showcase(shown)
    entries |= {key: each.numpy() for key, each in arrays.items()}
    last = last_frames({name: model}, shown["median"].cases)
    return Results(
        dataset=f"the file {path.absolute().name}",
        data=data,
        provenance=Provenance(str(path), "none", "none", describe(model.device), "none"),
        models={name: Scores([scores]), **references},
        example={key: each.cpu().numpy() for key, each in last.items()},
        showcase=Showcase(**entries),
        are_windows=len({each.trajectory for each in every}) < len(every),
        overlap=Overlap(len(every), None if trained is None else sum(trained), mean_error(on_seen)),
    )
