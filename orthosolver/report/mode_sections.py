"""The report's parts on one dataset's modes."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from orthosolver.config.schema import Params
from orthosolver.report import mode_figures, mode_tables
from orthosolver.report.document import Block, Heading, Picture
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results

_MODES = """\
The median trajectory, for the first seed. A basis has many hidden channels, and is drawn along \
the one direction in which it varies most. The change is what a mode adds to the predicted frame, \
on top of the modes before it; a fine, regular pattern in it comes from the patches, and cancels \
between modes. Each panel has its own scale, given below it: blue through white to red where it \
has both signs, and else dark to light."""
_ROLES = """\
The energy is the squared norm of coefficient times basis, in the hidden space. A mode is \
switched off by leaving it out of the sum at every frame of the rollout, with no further \
training."""
_SPECTRA = """\
The spectrum of what each mode adds to the first predicted frame, for the first seed, over the \
mean square change between frames. Any peaks at multiples of the number of patches come from the \
patches' edges."""
_APART = """\
The correlation is the mean absolute Pearson correlation over pairs of bases. The effective rank \
is the exponential of the entropy of the Gram matrix's eigenvalues: K for orthogonal bases, and 1 \
for equal ones. Bases are compared over places and hidden channels together, so two orthogonal \
ones can have the same shape in space."""
_SLICES = """\
 A slice is its weights over the points, and the mean is over heads and layers. Slices are not \
bases, so the two correlations are only roughly alike."""
_INFORMATION = """\
A basis is a function of the input, so their plain mutual information is infinite. Here a sample \
is one random place of a test trajectory, and there are {samples:,}. The lifted input and the \
basis there are each cut to {components} principal components of mean variance 1, and each gets \
Gaussian noise of deviation {noise}. Training never saw the nearest-neighbour estimator, and \
shuffling the input should bring it to 0. CLUB is the upper bound that training uses, fitted anew \
to these samples."""
_POD = """\
POD's modes are the same for every frame, and a frame is one number for each mode. Ours are not a \
compression: a coefficient is a field, and each frame has bases of its own. Stored once are POD's \
mean and modes, or our weights. The error is that of the last given frame, rebuilt from the \
modes; ours is rebuilt by undoing the linear lift. It says nothing of prediction."""


def mode_sections(params: Params, results: Results) -> Iterator[Block]:
    def picture(name: str, title: str, figure: Figure) -> Picture:
        where = results.dataset
        return Picture(f"{where}/{name}", f"{where}: {title}", figure, results.provenance)

    drawn = results.showcase.bases.shape[2]
    yield Heading(3, "What each mode does")
    yield picture("modes", "each mode over space and time", mode_figures.modes_figure(results))
    yield _MODES + (f" Figures show the first {drawn} modes." if drawn < params.model.K else "")
    yield mode_tables.roles_table(results)
    yield f"{_ROLES} This, the information and POD are of {results.analysed:,} test trajectories."
    yield picture("spectra", "each mode's spectrum", mode_figures.spectra_figure(results))
    yield _SPECTRA
    if params.model.K > 1:
        sliced = any(scores.each("slice_correlation")[0] for scores in results.models.values())
        yield Heading(3, "How far apart the modes are")
        yield mode_tables.correlation_table(results)
        yield _APART + _SLICES * sliced
        yield picture("gram", "Gram matrices of the bases", mode_figures.gram_figure(results))
    if information := results.ours.seeds[0]["information"]:
        yield Heading(3, "Information in each mode")
        yield mode_tables.information_table(results)
        yield _INFORMATION.format(**information["definition"])
        if in_paper(results.dataset):
            yield (
                "The paper's Table 4 falls from each mode to the next. It does not define its "
                "figures, so only the order can be compared."
            )
    yield Heading(3, "Beside POD")
    yield picture("pod", "POD's modes and our bases", mode_figures.pod_figure(results))
    yield mode_tables.storage_table(results)
    yield _POD
