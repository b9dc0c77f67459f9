"""Who won, and by how much?"""

import math
from collections.abc import Iterator

from orthosolver.config.architectures import title
from orthosolver.report import tables
from orthosolver.report.document import (
    Block,
    Bullets,
    Chart,
    Conclusion,
    Detail,
    Heading,
    Line,
    log_chart,
    number,
    times,
)
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results
from orthosolver.report.verdicts import clearly_better

_ERRORS = """\
An error is the relative L2 error of a rollout, over all of its frames and channels, averaged \
over the {split} {units}. An error of 0.01 is a miss of 1% of the size of the true field. \
"Worst" is the error of the worst {unit}."""
_SEEDS = " The number after ± is the standard deviation over seeds."
_QUOTED = """\
The last column is quoted from the paper, and was not measured here. It is for PDEBench's \
published files and far longer training, so it is only a rough guide."""
_BY_FRAME = """\
Each of these is taken for one frame and channel, and then averaged. So the first is a little \
below an RMSE over all frames at once."""
_SKILL = """\
A field with a large mean has a small relative error whatever the model does, so these scores \
compare it with two forecasts that need no model: persistence and climatology. A skill of 1 is \
perfect, 0 is no better than that forecast, and below 0 is worse. An anomaly is what is left of a \
field once its climatology is taken away."""


def ranking(results: Results) -> Iterator[Block]:
    has_paper = in_paper(results.dataset)
    yield Heading(3, "Who won, and by how much?", "Winner")
    yield Conclusion(winner(results))
    yield tables.results_table(results)
    yield _ERRORS.format(split=results.split, unit=results.unit, units=results.units) + _SEEDS * (
        len(results.ours.seeds) > 1
    )
    if has_paper:
        yield _QUOTED
    notes = [f"Diverged: {cause}." for each in results.diverged.values() for cause in each]
    if notes := [*notes, *_references(results)]:
        yield Bullets(notes)
    yield tables.dataset_picture(results, "frames", "error by frame", [_by_frame(results)])
    if not has_paper:
        yield from (Heading(4, "Skill"), _SKILL, tables.skill_table(results))
    if len(results.data.channels) > 1:
        yield Detail("The error in each channel", [tables.channels_table(results)])
    others = "PDEBench's own metrics" if has_paper else "Other measures of the error"
    yield Detail(others, [_BY_FRAME, tables.pdebench_table(results)])


def winner(results: Results) -> str:
    first, second, *_ = results.ranked
    best, next_best = results.models[first], results.models[second]
    name, error = results.title(first), number(best.rel_l2)
    if next_best.blow_ups and not best.blow_ups:
        return f"{name} wins with an error of {error}, since every other model had blow-ups."
    sentence = f"{name} has the lowest error, {error}"
    if best.rel_l2 and next_best.rel_l2 < math.inf:
        sentence += f", and {results.title(second)} has {_more(next_best.rel_l2 / best.rel_l2)}"
    if not clearly_better(best, next_best):
        sentence += ", which is too close to call" + " with one seed" * (
            len(results.ours.seeds) == 1
        )
    if results.own not in (first, second):
        sentence += (
            f"; {results.title(results.own)} is in place {results.ranked.index(results.own) + 1}"
        )
    return f"{sentence}."


def look_of(results: Results, name: str) -> int:
    """So that a model has one colour in every picture."""
    return list(results.models).index(name)


def _more(ratio: float) -> str:
    if ratio < 1.01:
        return "under 1% more"
    return f"{ratio - 1:.0%} more" if ratio < 2 else f"{times(ratio)} times as much"


def _by_frame(results: Results) -> Chart:
    errors = {name: results.models[name].by_frame for name in reversed(results.ranked)}
    lines = [
        Line(
            results.title(name),
            range(1, len(each) + 1),
            each,
            look_of(results, name),
            len(each) == 1,
        )
        for name, each in errors.items()
    ]
    labels = ("How the error grows", "predicted frame", "relative L2 error")
    return log_chart(*labels, lines, 8)


def _references(results: Results) -> Iterator[str]:
    for name, scores in results.models.items():
        if kept := scores.references:
            seeds = f" at {len(kept)} of {len(scores.seeds)} seeds" * (len(scores.seeds) > 1)
            network = "The network" if results.overlap else title(name)
            yield (
                f"{network} did not clearly beat {kept[0]} on validation data{seeds}, so it is "
                "switched off, and the figures are those of that reference forecast."
            )
