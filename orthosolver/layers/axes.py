"""The view that lets one code path serve every space axis."""

import math

from jaxtyping import Float
from torch import Tensor

from orthosolver.support.shapes import Field


def along(field: Field, axis: int) -> Float[Tensor, "before points after channel"]:
    """View `field` with the axes before and after space axis `axis` each merged into one."""
    shape = field.shape
    return field.reshape(math.prod(shape[: axis + 1]), shape[axis + 1], -1, shape[-1])
