"""From a frame to K ordered latent coordinates, and back from the first k: POD, and learned
corrections."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.ffno import ffno_block
from orthosolver.nn.geometry import Grid
from orthosolver.nn.modules import Layers, ResidualMLP, zeroed
from orthosolver.nn.patches import from_patches, patch_shape, to_patches
from orthosolver.nn.pod import Pod
from orthosolver.utils.shapes import Field, Latent, Ranks, Rows

ChannelScaling: TypeAlias = Literal["auto", "physical", "channel"]

MOST_RATIO_FOR_PHYSICAL = 10  # between the deviations of two channels
ENCODER_READS, ENCODER_WIDTH = 32, 64  # POD coefficients, if K is fewer

KERNEL_SIZE = 3
DETAIL_GAIN = 4  # a field varies less inside a patch than over the domain
FRAMES_AT_ONCE = 128


class Autoencoder(nn.Module):
    """Frames are normalized. It starts as POD, and is POD at any rank whose gain is 0."""

    weights: Float[Tensor, " channel"]  # of normalized values, in the norm that POD minimizes
    unit: Float[Tensor, ""]  # of a code, in the units that users see
    gains: Float[Tensor, " K"]  # of the corrections, by rank
    learned: Float[Tensor, " K"]  # 1 for a number that is no longer POD's coefficient

    def __init__(
        self,
        data: Metadata,
        K: int,
        rank: int,
        width: int,
        depth: int,
        refiner: "Refiner | None",
    ) -> None:
        super().__init__()
        self.K, self._shape = K, (*data.grid, len(data.channels))
        rank = max(K + 1, min(rank, math.prod(self._shape)))
        self._read = min(rank, max(K, ENCODER_READS))
        self.pod, self.refiner = Pod(math.prod(self._shape), rank), refiner
        self.encoder = ResidualMLP(self._read, ENCODER_WIDTH, K, 1) if depth else None
        self.decoder = ResidualMLP(2 * K, width, rank, depth) if depth else None
        self.completer = ResidualMLP(2 * K, width, K, depth - 1) if depth else None
        for network in filter(None, (self.encoder, self.decoder, self.completer)):
            zeroed(network.last)
        for name, shape in {"weights": self._shape[-1:], "unit": (), "gains": (K,)}.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("learned", torch.zeros(K))

    def set_weights(self, std: Float[Tensor, " channel"], scaling: ChannelScaling) -> None:
        is_alike = std.max() <= MOST_RATIO_FOR_PHYSICAL * std.min()
        is_physical = scaling == "physical" or (scaling == "auto" and is_alike)
        scales = std if is_physical else torch.ones_like(std)
        self.weights.copy_(scales / scales.max())
        self.unit.copy_(scales.max())

    def rows(self, frames: Field) -> Rows:
        return (frames * self.weights).flatten(1)

    def encode(self, frames: Field, *, as_pod: bool = False) -> Latent:
        pod = self.pod
        coefficients = pod.anomalies(self.rows(frames)) @ pod.modes[: self._read].T
        latent = coefficients[:, : self.K]
        if self.encoder is None or as_pod:
            return latent
        change: Latent = self.encoder(pod.standardized(coefficients))
        return latent + change * (self.learned * pod.spread[: self.K])

    def decode(self, latent: Float[Tensor, "batch k"], *, as_pod: bool = False) -> Field:
        count = latent.shape[1]
        ranks = torch.full((latent.shape[0],), count, device=latent.device)
        linear, correction = self.parts(
            functional.pad(latent, (0, self.K - count)), ranks, as_pod=as_pod
        )
        rows = linear + self.gains[count - 1] * correction if count else linear
        return rows.view(-1, *self._shape) / self.weights

    def by_rank(
        self, latent: Float[Tensor, "batch k"]
    ) -> Float[Tensor, "batch rank *space channel"]:
        """The frames from the first 0, 1, ... k of the coordinates."""
        return torch.stack([self.decode(latent[:, :k]) for k in range(latent.shape[1] + 1)], dim=1)

    def parts(self, latent: Latent, ranks: Ranks, *, as_pod: bool = False) -> tuple[Rows, Rows]:
        """Each from its first `ranks` coordinates: POD's frame, and what the networks add to
        that."""
        pod, leading = self.pod, self.pod.modes[: self.K]
        known = self._known(ranks)
        latent = latent * known
        linear = pod.mean + latent @ leading
        correction = torch.zeros_like(linear)
        if as_pod:
            return linear, correction
        if self.decoder is not None:
            whole = self.completed(latent, ranks)
            sizes = pod.spread.maximum(pod.spread[self.K] / 4)
            more = self.decoder(torch.cat([pod.standardized(whole), known], dim=1)) * sizes
            correction = (whole - latent) @ leading + more @ pod.modes
        if self.refiner is not None:
            blurred = (linear + correction).view(-1, *self._shape) / self.weights
            correction = correction + self.refiner(blurred, known).flatten(1) * self._tail()
        # Where a number is POD's coefficient, the frame's part along that mode is known.
        exact = (correction @ leading.T) * (known * (1 - self.learned))
        return linear, correction - exact @ leading

    def completed(self, latent: Latent, ranks: Ranks) -> Latent:
        """With a guess for each number after the first `ranks`. Where those fix the frame, this is
        a far smoother thing to learn than the frame, and the decoder then has one job."""
        assert self.completer is not None
        known = self._known(ranks)
        guess = self.completer(torch.cat([self.pod.standardized(latent * known), known], dim=1))
        return latent.where(known > 0, guess * self.pod.spread[: self.K])

    def _known(self, ranks: Ranks) -> Float[Tensor, "batch K"]:
        return (torch.arange(self.K, device=ranks.device) < ranks[:, None]).to(self.gains)

    def _tail(self) -> Tensor:
        """The usual size at a point of what half of the modes leave."""
        left = self.pod.total**2 - self.pod.spread[: self.K // 2].square().sum()
        return (left.clamp_min(0) / len(self.pod.mean)).sqrt()


class Refiner(nn.Module):
    """A local network that restores the fronts that a few modes blur. It is the same at each
    place."""

    def __init__(self, data: Metadata, K: int, patch: int, width: int, depth: int) -> None:
        super().__init__()
        self._data, self._patch = data, patch_shape(data.grid, patch, padded=True)
        self._grid = Grid(data.grid, data.periodic)
        values = math.prod(self._patch) * len(data.channels)
        patches = max(points // side for points, side in zip(data.grid, self._patch, strict=True))
        # Each layer reaches twice as far as the last, until they span the domain.
        scales = max(1, (patches // 4).bit_length())
        self.lift, self.rank = nn.Linear(2 * values, width), nn.Linear(K, width)
        block = ffno_block(data.periodic, 0, KERNEL_SIZE, "dense")
        self.layers = Layers.of(block, width, (2 ** (n % scales) for n in range(depth)))
        self.project = zeroed(nn.Linear(width, values))

    def forward(self, blurred: Field, known: Float[Tensor, "batch K"]) -> Field:
        """What to add. `known` is 1 for each number that `blurred` was made from."""
        data = self._data
        patches = to_patches(blurred, self._patch, self._grid)
        points = torch.unflatten(patches, -1, (-1, len(data.channels)))
        detail = (points - points.mean(dim=-2, keepdim=True)).flatten(-2) * DETAIL_GAIN
        rank = self.rank(known / math.sqrt(known.shape[1]))[:, *[None] * len(data.grid)]
        hidden = self.layers(self.lift(torch.cat([patches, detail], dim=-1)) + rank)
        return from_patches(self.project(hidden), self._patch, self._grid)


def in_batches(chunks: Iterable[Field]) -> Iterable[Field]:
    return (frames for chunk in chunks for frames in chunk.split(FRAMES_AT_ONCE))


@torch.no_grad()
def gram_of_modes(autoencoder: Autoencoder, chunks: Iterable[Field]) -> Float[Tensor, "K K"]:
    """The products of the modes, summed over these frames and their points."""
    gram = autoencoder.gains.new_zeros(autoencoder.K, autoencoder.K, dtype=torch.float64)
    for frames in in_batches(chunks):
        modes = autoencoder.by_rank(autoencoder.encode(frames)).diff(dim=1) * autoencoder.weights
        modes = modes.masked_fill(frames.isnan()[:, None], 0).flatten(2)
        gram += (modes @ modes.mT).double().sum(dim=0)
    return gram


def mean_cosine(gram: Float[Tensor, "K K"]) -> float:
    """Over pairs of modes, and absolute. A mode that is zero is orthogonal to every other."""
    sizes = gram.diagonal().sqrt()
    first, second = torch.triu_indices(len(gram), len(gram), offset=1)
    return (gram / sizes / sizes[:, None]).nan_to_num(0, 0, 0)[first, second].abs().mean().item()
