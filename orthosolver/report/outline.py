"""A report from top to bottom, in no format yet."""

from collections.abc import Iterator, Mapping, Sequence

from orthosolver.config.schema import Params
from orthosolver.report import tables
from orthosolver.report.document import Block, Conclusion, Detail, Heading, Part, Table, joint
from orthosolver.report.quoted import CITATION, in_paper
from orthosolver.report.results import Results
from orthosolver.report.sections import setting
from orthosolver.report.sections.claims import claims, judgements, theorem
from orthosolver.report.sections.forecast import forecast
from orthosolver.report.sections.glossary import glossary
from orthosolver.report.sections.modes import compact_modes, modes
from orthosolver.report.sections.ranking import ranking, winner
from orthosolver.report.sections.trust import trust
from orthosolver.report.verdicts import CLAIMS, Judgement

TITLE = "OrthoSolver report"
_ABOUT = """\
OrthoSolver is a neural network that learns to forecast a field in time. It splits the field into \
{K} parts, called modes, and advances each of them. The table has each model's error on test data, \
so lower is better."""
_QUOTED = f"""\
The method and the claims are from the paper "{CITATION}". Quoted figures are copied from it, and \
were not measured here. They are for PDEBench's published files, after 200 to 500 epochs, at K = 4 \
unless a row \
says otherwise. The paper does not state its protocol. We take it to be 10 frames in and 10 \
out, at 1,024 points or 64 x 64, from what appears to be its authors' code."""


def outline(params: Params, every: Sequence[Results], command: str) -> list[Block]:
    judged = {results.dataset: judgements(params, results) for results in every}
    blocks = list(_of_pipeline(params, every, judged))
    dropped = params.loss.drop if params.model.form != "compact" else ()
    without = f", without {' and '.join(dropped)}" if dropped else ""
    made = f'It was made by "{command}"{without}. {joint(each.provenance for each in every)}'
    sources: list[Block] = [Heading(2, "Where is this from?"), made]
    sources += [_QUOTED] * any(in_paper(dataset) or each for dataset, each in judged.items())
    return [*blocks, *glossary(blocks), *sources]


def file_outline(results: Results, made: str) -> list[Block]:
    sections = (setting.of_file, ranking, forecast, trust, modes)
    part = Part(results.dataset, [block for section in sections for block in section(results)])
    heading = Heading(1, "Report on a reference forecast" if results.ours.references else TITLE)
    lead = "On frames that the model trained on, " * results.is_on_training + winner(results)
    blocks: list[Block] = [heading, Conclusion(lead), *setting.overlap(results), part]
    return [*blocks, *glossary(blocks), Heading(2, "Where is this from?"), made]


def _of_pipeline(
    params: Params, every: Sequence[Results], judged: Mapping[str, Sequence[Judgement]]
) -> Iterator[Block]:
    source = joint(results.provenance for results in every)
    yield Heading(1, TITLE)
    yield from (Conclusion(f"On {results.dataset}, {winner(results)}") for results in every)
    yield _ABOUT.format(K=params.model.K)
    yield tables.headline_table(every)
    of_modes = compact_modes if params.model.form == "compact" else modes
    for results in every:
        sections = (setting.of_pipeline, ranking, forecast, trust, of_modes)
        blocks = [block for section in sections for block in section(results)]
        yield Part(results.dataset, [*blocks, *claims(params, results, judged[results.dataset])])
    if judged := {dataset: each for dataset, each in judged.items() if each}:
        rows = [[c.text, *(each[n][0] for each in judged.values())] for n, c in enumerate(CLAIMS)]
        table = Table("verdicts", "Verdicts", ["Claim", *judged], rows, source, 1 + len(judged))
        yield from theorem(source)
        yield Detail("The verdicts on every dataset", [table])
