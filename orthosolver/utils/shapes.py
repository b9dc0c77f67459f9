"""The tensor convention: (batch, time, *space, channel), with one to three space axes."""

from typing import TypeAlias

from jaxtyping import Float, Int
from torch import Tensor

Frames: TypeAlias = Float[Tensor, "batch time *space channel"]
Field: TypeAlias = Float[Tensor, "batch *space channel"]
Uniform: TypeAlias = Float[Tensor, "batch *ones value"]  # the same at every point
PerSample: TypeAlias = Float[Tensor, "batch"]
Scalar: TypeAlias = Float[Tensor, ""]

Latent: TypeAlias = Float[Tensor, "batch K"]
LatentFrames: TypeAlias = Float[Tensor, "batch time K"]
Rows: TypeAlias = Float[Tensor, "batch value"]  # fields, each flattened
Ranks: TypeAlias = Int[Tensor, " batch"]
LatentInputs: TypeAlias = Float[Tensor, "batch input"]  # the inputs, as the solver reads them
