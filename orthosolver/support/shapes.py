"""The tensor convention: (batch, time, *space, channel), with one to three space axes."""

from typing import TypeAlias

from jaxtyping import Float
from torch import Tensor

Frames: TypeAlias = Float[Tensor, "batch time *space channel"]
Field: TypeAlias = Float[Tensor, "batch *space channel"]
PerSample: TypeAlias = Float[Tensor, "batch"]
Scalar: TypeAlias = Float[Tensor, ""]
