"""What was run?"""

import math
from collections.abc import Iterator

from orthosolver.config.architectures import title
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.evaluation.skill import REFERENCES
from orthosolver.report.document import Block, Bullets, Conclusion, Heading, counted, listed, number
from orthosolver.report.results import Results
from orthosolver.report.style import axis_label, channel_label, coordinates

HEADING = Heading(3, "What was run?", "Run")


def of_pipeline(results: Results) -> Iterator[Block]:
    data, plan, counts = results.data, results.training["plan"], results.data.trajectories
    trained = [title(n) for n in (*results.models, *results.diverged) if n not in REFERENCES]
    yield HEADING
    yield Conclusion(
        f"{listed(trained)} learnt from {results.counted(counts['train'])}, and then forecast "
        f"{counted(data.frames_out, 'frame')} of {counts['test']:,} more that were held back."
    )
    facts = [
        f"The data is {data.origin}.",
        *_equation(results),
        *facts_of(data),
        f"Each network trained for {counted(plan['steps'], 'step')} at a batch size of "
        f"{plan['batch_size']}, with {counted(len(results.ours.seeds), 'random seed')}. Its best "
        f"state was chosen on {results.counted(counts['validation'])} kept for validation.",
    ]
    if data.whole_frames:
        facts.append(f"Training used every step of its runs, {data.whole_frames:,} frames in all.")
    if data.gap is not None:
        facts.append(
            f"The data was split in time, with a gap of {counted(data.gap, 'frame')}. So the "
            "windows are of the same runs, and are not independent."
        )
    yield Bullets(facts)


def of_file(results: Results) -> Iterator[Block]:
    count, frames = len(results.ours.by_trajectory[0]), results.showcase.frames[-1]
    yield HEADING
    yield Conclusion(
        f"{results.title(results.own)} forecast {counted(frames, 'frame')} of "
        f"{results.counted(count)} from {results.dataset}."
    )
    facts = [f"The model's training data was {results.data.origin}.", *_equation(results)]
    if results.overlap and results.overlap.trained is None:
        facts.append(
            "Its file does not record the frames that it trained on. If they are among these, the "
            "scores here are better than it would get on new ones."
        )
    yield Bullets([*facts, *facts_of(results.data)])


def overlap(results: Results) -> Iterator[Block]:
    """What the reader of a report on a file must know beside its first figure."""
    if not (found := results.overlap) or not found.trained:
        return
    if results.is_on_training:
        yield (
            f"The model trained on every one of these {results.units}, so all scores here are "
            "training scores. Expect larger errors on new data."
        )
    else:
        error = number(math.inf if found.error is None else found.error)
        yield (
            f"The scores here are for the {results.counted(found.count - found.trained)} whose "
            f"predicted frames are unseen. The model trained on frames of the other "
            f"{found.trained:,}, where its training error is {error}."
        )


def _equation(results: Results) -> Iterator[str]:
    if results.equation:
        yield f"It follows {results.equation}."
    if results.are_windows:
        yield "Each run is cut into windows, and a forecast starts anew in each."


def facts_of(data: Metadata) -> Iterator[str]:
    fields = listed([channel_label(data, n) for n in range(len(data.channels))])
    ends = [coordinates(data, axis, [0, -1]) for axis in range(len(data.grid))]
    spans = [f"{axis_label(data, n)} from {a:.4g} to {b:.4g}" for n, (a, b) in enumerate(ends)]
    grid = " x ".join(f"{points:,}" for points in data.grid)
    has_coordinates = any(axis.spacing for axis in data.axes)
    extent = f", with {listed(spans)}" * has_coordinates
    if data.mesh_axes:
        yield (
            f"A frame holds {fields} on a mesh of {grid} points in {len(data.mesh_axes)}D. Each "
            "counts in the errors by its share of the domain."
        )
    else:
        yield f"A frame holds {fields} on {grid} points{extent}. {_edges(data)}"
    if max(data.strides) > 1:
        yield f"The file's grid was thinned, by a factor of {' x '.join(map(str, data.strides))}."
    step = f", with a time step of {data.clock}" if data.clock else ""
    yield f"A forecast starts after {counted(data.frames_in, 'true frame')}{step}."
    if data.first_frame or data.time_stride > 1:
        yield f"Frames were taken from number {data.first_frame}, at stride {data.time_stride}."
    if data.mask:
        yield "Some points have no data. They count in no score, and the pictures leave them blank."
    if data.inputs:
        ranges = [f"{each.name} ({each.low:.3g} to {each.high:.3g})" for each in data.inputs]
        yield f"The model is also given {listed(ranges)}. Those are the ranges that it trained on."


def _edges(data: Metadata) -> str:
    if all(data.periodic) or not any(data.periodic):
        return f"The domain is {'' if all(data.periodic) else 'not '}periodic."
    names = [axis.name for axis in data.axes] or "xyz"
    wrapping = [
        name for name, is_periodic in zip(names, data.periodic, strict=False) if is_periodic
    ]
    return f"The domain is periodic along {listed(wrapping)}."
