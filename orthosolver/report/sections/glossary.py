"""What do the terms mean?"""

import re
from collections.abc import Iterator, Sequence

from orthosolver.report.document import Block, Heading, Terms
from orthosolver.report.formats import markdown_text

# By the pattern that finds a term in the report.
_TERMS = {
    "ablat": ("Ablation", "A training with one part changed or left out, to see what it does."),
    "channel": ("Channel", "One of the quantities in a frame, such as the pressure."),
    "climatolog": (
        "Climatology",
        "The forecast that each point has its mean of the training data, for the time of year "
        "if the data has dates.",
    ),
    "CLUB": (
        "CLUB",
        "The contrastive log-ratio upper bound (Cheng et al., 2020), an estimate of mutual "
        "information that can be trained on.",
    ),
    "DWA": (
        "DWA",
        "Dynamic weight averaging (Liu et al., 2019), which shifts weight during training to "
        "the losses that fall most slowly.",
    ),
    "error bars": (
        "Error bars",
        "An interval around each predicted value, whose width was set from the errors on "
        "validation data.",
    ),
    "FNO": (
        "FNO and F-FNO",
        "The Fourier neural operator (Li et al., 2021) and its factorized form (Tran et al., "
        "2023), two networks that have no modes.",
    ),
    "frame": ("Frame", "The whole field at one time."),
    r"\bmodes?\b": (
        "Mode",
        "One of the K parts into which the model splits a field. It advances each alone, and "
        "adds them up again.",
    ),
    r"\bMI\b|mutual information|nats": (
        "Mutual information (MI)",
        "How much one quantity tells about another. It is measured in nats, and a nat is 1.44 "
        "bits.",
    ),
    "PDEBench": (
        "PDEBench",
        "A public collection of simulations for testing such models (Takamoto et al., 2022).",
    ),
    "persistence": (
        "Persistence",
        "The forecast that nothing changes: it repeats the last true frame. A useful model has "
        "to beat it.",
    ),
    r"\bPOD\b": (
        "POD",
        "Proper orthogonal decomposition, or principal component analysis: the fixed patterns "
        "whose weighted sums best rebuild the training frames.",
    ),
    "ResNet": (
        "ResNet",
        "A residual network with the same layers as OrthoSolver's lean form, and no modes.",
    ),
    "RMSE": (
        "RMSE",
        "The root of the mean squared error, in the field's own units. nRMSE is that divided by "
        "the field's size.",
    ),
    "rollout": (
        "Rollout",
        "A forecast in which the model feeds on its own predictions, frame after frame.",
    ),
    "blew up": (
        "Blow-up",
        "A rollout that stops being finite, or goes far outside the range of the training data.",
    ),
    "seed": ("Seed", "The number that fixes the random choices of one training."),
    "trajector": (
        "Trajectory",
        "A run of consecutive frames from one simulation or series of measurements.",
    ),
    "validation": (
        "Validation data",
        "Trajectories that are not trained on, and on which choices are made. The test "
        "trajectories serve only for the final scores.",
    ),
}


def glossary(blocks: Sequence[Block]) -> Iterator[Block]:
    """Of the terms that `blocks` use."""
    text = markdown_text(blocks)
    yield Heading(2, "What do the terms mean?", "Terms")
    yield Terms(dict(each for key, each in _TERMS.items() if re.search(key, text, re.IGNORECASE)))
