"""What do the modes show, in either form?"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from orthosolver.evaluation.showcase import MOST_MODES
from orthosolver.report.document import (
    Block,
    Bullets,
    Cell,
    Conclusion,
    Detail,
    Heading,
    Line,
    counted,
    log_chart,
    number,
    over_seeds,
    times,
)
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results
from orthosolver.report.sections import mode_figures
from orthosolver.report.sections.mode_figures import pod_picture
from orthosolver.report.sections.roles import roles
from orthosolver.report.tables import dataset_picture, dataset_table
from orthosolver.report.verdicts import COLLAPSED

HEADING = Heading(3, "What do the modes show?", "Modes")
_ADDED = """\
The first panel is {whole} in the first frame of the median {unit}, and the others add up to it. \
The base is what the model gives with no mode{others}. Each panel has its own scale, so read the \
numbers: parts that are larger than the whole cancel each other. A regular ripple comes from the \
patches in which a network reads a grid."""
_FACTORS = """\
A mode is a basis times a coefficient, and both vary over space. A basis has many hidden channels, \
so it is drawn along the one direction in which it varies most, on a scale of its own."""
_ROLES = """\
A mode is switched off by leaving it out at every frame, with no further training. Its energy is \
the squared norm of its coefficient times its basis, inside the network."""
_SPECTRA = """\
This is the spectrum of what each mode adds to the first predicted frame, divided by the mean \
square change between frames. Peaks at multiples of the number of patches come from their edges."""
_APART = """\
The correlation is the mean absolute Pearson correlation over all pairs of bases. The effective \
rank is K if the bases are orthogonal, and 1 if they are equal; it is the exponential of the \
entropy of their Gram matrix's eigenvalues. Bases are compared over places and hidden channels \
together, so two orthogonal ones can have the same shape in space."""
_SLICES = """\
 Transolver has slices in place of bases. Each is a set of weights over the points, and the mean \
is over heads and layers, so the two correlations are only roughly alike."""
_INFORMATION = """\
This is the mutual information, in nats, between the input and each basis. Without noise it would \
be infinite, since a basis is a function of the input. So at {samples:,} random places, each is \
reduced to {components} principal components of mean variance 1, and gets Gaussian noise of \
deviation {noise}. The first estimate uses nearest neighbours, which training never saw. Shuffling \
the input should bring it to 0. CLUB is the upper bound that training uses, fitted again here."""
_POD = """\
So this form is no compression, and is not meant as one. Each frame has bases and coefficient \
fields of its own, and the forecast adds the modes' change to the last frame, so no frame is ever \
rebuilt from them. The form to compare with POD is the compact one, model.form: compact. Below, \
"Stored once" counts POD's mean and modes, or our weights, and the error is that of the last given \
frame."""

_MODES = """\
POD's modes are the same for every frame. Ours follow the frame, which here is the last given one \
of two test trajectories. Mode k is what the k-th latent coordinate adds to the frame that those \
before it give."""
_RANKS = """\
An error here is that of the true test frames, rebuilt from their first latent coordinates. It \
says nothing about forecasts. A share is of the variance of the training frames."""
_COLUMNS = {"energy": "Share of the variance", "by_rank": "Error", "by_rank_of_pod": "POD's error"}


def modes(results: Results) -> Iterator[Block]:
    """The analyses after the first picture are there only where the pipeline made them."""
    shown, first = results.showcase, results.ours.seeds[0]
    if shown.bases is None or results.ours.references:
        return
    yield HEADING
    yield Conclusion(_conclusion(results))
    yield mode_figures.contributions_picture(results)
    has_more = shown.bases.shape[2] == MOST_MODES
    yield _ADDED.format(
        whole=shown.whole.lower(),
        unit=results.unit,
        others=f", and any after the first {MOST_MODES}" * has_more,
    )
    yield Bullets([*roles(results)])
    if results.pod and "compression" in first:
        yield from (Heading(4, "Beside POD"), Conclusion(_beside_pod(results)), _POD)
        yield mode_figures.storage_table(results)
        yield Detail("POD's modes and our bases", [pod_picture(results, "basis")])
    if not shown.is_compact:
        yield Detail("Bases and coefficients", [_FACTORS, mode_figures.factors_picture(results)])
    if "switched_off" not in first:
        return
    tested = f" This and the analyses below use {results.analysed:,} test {results.units}."
    yield Detail("Without each mode", [_ROLES + tested, mode_figures.roles_table(results)])
    if first["spectra"]:
        picture = mode_figures.spectra_picture(results)
        yield Detail("The scales that each mode holds", [_SPECTRA, picture])
    if "gram" in first:
        sliced = any(scores.each("slice_correlation")[0] for scores in results.models.values())
        figures = mode_figures.correlation_table(results), mode_figures.gram_picture(results)
        yield Detail("How different the modes are", [_APART + _SLICES * sliced, *figures])
    if information := first["information"]:
        text = _INFORMATION.format(**information["definition"])
        if in_paper(results.dataset):
            text += " The paper does not define its own figures, so compare only their order."
        yield Detail(
            "The information in each mode", [text, mode_figures.information_table(results)]
        )


def _beside_pod(results: Results) -> str:
    ours = results.ours.each("compression")
    error, count = fmean(each["error"] for each in ours), ours[0]["coefficients"] + ours[0]["bases"]
    pod = next((each for each in results.pod if each["error"] < error), results.pod[-1])
    return (
        f"{counted(pod['modes'], 'POD number')} rebuild a frame "
        f"{'better' if pod['error'] < error else 'less well'} than this model's {count:,} do, "
        f"with an error of {number(pod['error'])} against {number(error)}."
    )


def _conclusion(results: Results) -> str:
    first, correlation = results.ours.seeds[0], results.ours.mode_correlation
    sentence = "The model has a single mode"
    if correlation is not None:
        how = "overlap heavily" if correlation > COLLAPSED else "are distinct"
        sentence = f"The modes {how}, with a mean correlation of {number(correlation)}"
    finite = [error for error in first.get("switched_off", ()) if error is not None]
    if finite and first["all_on"]:
        factor = times(min(finite) / first["all_on"])
        sentence += f", and switching one off multiplies the error by {factor} or more"
    return f"{sentence}."


def compact_modes(results: Results) -> Iterator[Block]:
    if results.ours.references:
        return
    by_rank = [list(zip(*results.ours.each(key), strict=True)) for key in _COLUMNS]
    shares, ours, plain = ([*map(fmean, each)] for each in by_rank)
    ranks = range(1, len(ours) + 1)
    energy = [Line("", ranks, shares, is_dots=True)]
    errors = [Line("POD", ranks, plain, 1), Line("OrthoSolver", ranks, ours)]
    charts = [
        log_chart("Each mode's share", "mode", "share of the variance", energy, 9),
        log_chart("A rebuilt frame", "modes used", "error", errors, 9),
    ]
    rows: list[list[Cell]] = [
        [k, *map(over_seeds, row)] for k, *row in zip(ranks, *by_rank, strict=True)
    ]
    table = dataset_table(results, "ranks", "errors by rank", ["Rank", *_COLUMNS.values()], rows)
    yield HEADING
    yield Conclusion(
        f"With {counted(len(ours), 'number')} for a frame, OrthoSolver rebuilds it with an error "
        f"of {number(ours[-1])}, and POD with one of {number(plain[-1])}."
    )
    yield dataset_picture(results, "ranks", "shares, and errors by rank", charts)
    yield _RANKS
    yield replace(pod_picture(results, "mode"), name=f"{results.dataset}/modes")
    yield _MODES
    yield Detail("The figures at each rank", [table])
