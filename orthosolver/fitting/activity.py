"""Find the channels whose fluctuations set the size of the change per frame."""

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.forecast.activity import AT_REST, Activity, space_mean
from orthosolver.support.shapes import Field

EXPLAINS = 0.8  # of the spread of the change's logarithm, that a driving channel may leave
FAINT = 0.2  # a fluctuation, in its channel's deviation over all of the data
LARGEST_MISS = 10  # by which the change may exceed its usual ratio to the activity
# The drift of a mean in the quieter half of the frames: beside that in the others, and the change.
SETTLES, STAYS = 0.5, 1e-3


def find_activity(frame: Field, change: Field) -> Activity | None:
    """`frame` is normalized, and `change` is in each channel's usual change."""
    sizes, changes = _sizes(frame - space_mean(frame)), _sizes(change).norm(dim=1, keepdim=True)
    drives = (sizes / changes).log().std(dim=0) < EXPLAINS * changes.log().std()
    if not drives.any():
        return None
    usual = (float(f"{size:.4g}") for size in sizes.square().mean(dim=0).sqrt())
    return Activity(tuple(usual), tuple(drives.tolist()), damps_at_rest=True)


def is_worth_scaling_by(activity: Activity, frame: Field, change: Field) -> bool:
    """Whether a driving channel is too faint beside its means for a network to read well, and the
    data shows that a state at rest stays so: no frame changes much without activity, and the means
    either stay, or move less in the quiet frames."""
    levels = activity.of(frame)
    ratios = _sizes(change / levels).norm(dim=1)
    faintest = min(s for s, drives in zip(activity.sizes, activity.drives, strict=True) if drives)
    drifts = space_mean(change).flatten(1)[levels.flatten().argsort()]
    quiet, lively = (each.square().mean(dim=0).sqrt() for each in drifts.tensor_split(2))
    means_settle = ((quiet < SETTLES * lively) | (quiet < STAYS)).all()
    return faintest < FAINT and bool(means_settle & (ratios.max() < LARGEST_MISS * ratios.median()))


def _sizes(field: Field) -> Float[Tensor, "batch channel"]:
    return torch.sqrt(space_mean(field.square()).flatten(1) + AT_REST**2)
