"""All that is reported of one model on one set of trajectories, from a split or from any file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from orthosolver.config.schema import Reading
from orthosolver.data.io.memory import Source, place_of
from orthosolver.evaluation.cases import cases_from, trained_on, windows_to_score
from orthosolver.evaluation.intervals import interval_95
from orthosolver.evaluation.long_run import LongRun
from orthosolver.evaluation.scores import mean_error, score_model
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.guards import blow_up_text
from orthosolver.surrogate.scoring import Cases
from orthosolver.utils.errors import warn
from orthosolver.utils.progress import progress


def headline(errors: Sequence[float | None]) -> dict[str, Any]:
    mean = mean_error(errors)
    finite = [] if mean is None else [each for each in errors if each is not None]
    return {
        "rel_l2": mean,
        "rel_l2_interval": interval_95(finite),
        "rel_l2_worst": max(finite, default=None),
    }


def by_training(errors: Sequence[float | None], trained: Sequence[bool] | None) -> dict[str, Any]:
    """`trained` says of each window whether the model trained on it, if that is known."""
    pairs = [*zip(errors, trained or (), strict=bool(trained))]
    return {
        "trained_on": None if trained is None else sum(trained),
        "unseen_rel_l2": mean_error([error for error, is_trained in pairs if not is_trained]),
        "trained_rel_l2": mean_error([error for error, is_trained in pairs if is_trained]),
    }


def summarize(
    model: Surrogate, cases: Iterable[Cases], label: str, trained: Sequence[bool] | None = None
) -> dict[str, Any]:
    """docs/reference/metrics.md lists the entries."""
    long_run = LongRun(model)
    scores = score_model(model, cases, label, long_run=long_run)
    errors, blow_ups = scores["by_trajectory"], scores["runaways"]
    count = len(errors)
    counts = {"trajectories": count, "runaways": len(blow_ups), "runaway_frames": blow_ups}
    if blow_ups:
        outcome = "The scores count them"
        if None in errors:
            outcome = f"{errors.count(None):,} turned NaN or infinite, so there is no mean error"
        warn(f"{label}: {blow_up_text(blow_ups, count)}. {outcome}")
    return {
        "reference": model.reference_name,
        **headline(errors),
        **by_training(errors, trained),
        **scores["skill"],
        **counts,
        "mode_correlation": scores.get("mode_correlation"),
        **scores["pdebench"],
        "rel_l2_by_channel": dict(
            zip(model.config.data.channels, scores["by_channel"], strict=True)
        ),
        "rel_l2_by_frame": dict(enumerate(scores["by_frame"], start=1)),
        **(long_run.result() if errors.count(None) < count else {}),
    }


def summarize_file(
    model: Surrogate, source: Source, reading: Reading | None = None, steps: int | None = None
) -> dict[str, Any]:
    path = Path(place_of(source))
    with (
        windows_to_score(model, source, reading or Reading(), steps) as segments,
        progress(f"evaluate {path.name}", len(segments)) as bar,
    ):

        def cases() -> Iterator[Cases]:
            for batch in cases_from(model, segments, path):
                yield batch
                bar.update(len(batch.truth))

        return summarize(model, cases(), str(path), trained_on(model, segments))
