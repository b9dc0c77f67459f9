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
    roots: Float[Tensor, "*space 1"] | None  # of the cells' sizes, which weigh that norm too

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
        self.register_buffer("roots", None, persistent=False)

    def set_weights(self, std: Float[Tensor, " channel"], scaling: ChannelScaling) -> None:
        is_alike = std.max() <= MOST_RATIO_FOR_PHYSICAL * std.min()
        is_physical = scaling == "physical" or (scaling == "auto" and is_alike)
        scales = std if is_physical else torch.ones_like(std)
        self.weights.copy_(scales / scales.max())
        self.unit.copy_(scales.max())

    @property
    def scales(self) -> Float[Tensor, "*space channel"]:
        return self.weights if self.roots is None else self.weights * self.roots

    def rows(self, frames: Field) -> Rows:
        return (frames * self.scales).flatten(1)

    def frames(self, rows: Rows) -> Field:
        return rows.view(-1, *self._shape) / self.scales

    def projected(self, frames: Field, count: int = 0) -> Float[Tensor, "batch count"]:
        """POD's first coefficients, by default those that the encoder reads."""
        return self.pod.anomalies(self.rows(frames)) @ self.pod.modes[: count or self._read].T

    def summaries(self, frames: Field) -> Float[Tensor, "batch rank+1"]:
        """All of POD's coefficients, and the norm of what they leave. Without a refiner, that is
        all that the distance to any decoded frame depends on."""
        anomalies = self.pod.anomalies(self.rows(frames))
        coefficients = anomalies @ self.pod.modes.T
        left = anomalies.addmm_(coefficients, self.pod.modes, alpha=-1).norm(dim=1, keepdim=True)
        return torch.cat([coefficients, left], dim=1)

    def encode(self, frames: Field, *, as_pod: bool = False) -> Latent:
        coefficients = self.projected(frames)
        return coefficients[:, : self.K] if as_pod else self.latent_of(coefficients)

    def latent_of(self, coefficients: Float[Tensor, "batch rank"]) -> Latent:
        latent = coefficients[:, : self.K]
        if self.encoder is None:
            return latent
        change: Latent = self.encoder(self.pod.standardized(coefficients[:, : self._read]))
        return latent + change * (self.learned * self.pod.spread[: self.K])

    def decode(self, latent: Float[Tensor, "batch k"], *, as_pod: bool = False) -> Field:
        pod, count = self.pod, latent.shape[1]
        if as_pod or not count:
            return self.frames(pod.mean + latent @ pod.modes[:count])
        ranks = torch.full((latent.shape[0],), count, device=latent.device)
        latent, gain = functional.pad(latent, (0, self.K - count)), self.gains[count - 1]
        if self.refiner is None:
            linear, correction = self.coefficients(latent, ranks)
            return self.frames(pod.mean + (linear + gain * correction) @ pod.modes)
        linear, correction = self.parts(latent, ranks)
        return self.frames(linear + gain * correction)

    def by_rank(
        self, latent: Float[Tensor, "batch k"]
    ) -> Float[Tensor, "batch rank *space channel"]:
        """The frames from the first 0, 1, ... k of the coordinates."""
        return torch.stack([self.decode(latent[:, :k]) for k in range(latent.shape[1] + 1)], dim=1)

    def parts(self, latent: Latent, ranks: Ranks) -> tuple[Rows, Rows]:
        """Each from its first `ranks` coordinates: POD's frame, and what the networks add to
        that."""
        pod, leading, known = self.pod, self.pod.modes[: self.K], self._known(ranks)
        linear = pod.mean + (latent * known) @ leading
        if self.refiner is None:
            return linear, self.coefficients(latent, ranks)[1] @ pod.modes
        correction = torch.zeros_like(linear)
        if self.decoder is not None:
            correction = self._decoded(latent, ranks) @ pod.modes
        detail = self.refiner(self.frames(linear + correction), known) * self._tail()
        correction = correction + (detail if self.roots is None else detail * self.roots).flatten(1)
        return linear, correction - ((correction @ leading.T) * self._exact(ranks)) @ leading

    def coefficients(
        self, latent: Latent, ranks: Ranks
    ) -> tuple[Float[Tensor, "batch rank"], Float[Tensor, "batch rank"]]:
        """The same `parts` in terms of POD's modes, for a model without a refiner."""
        spare = (0, len(self.pod.modes) - self.K)
        linear = functional.pad(latent * self._known(ranks), spare)
        if self.decoder is None:
            return linear, torch.zeros_like(linear)
        is_open = (1 - functional.pad(self._exact(ranks), spare)) * (self.pod.spread > 0)
        return linear, self._decoded(latent, ranks) * is_open

    def _decoded(self, latent: Latent, ranks: Ranks) -> Float[Tensor, "batch rank"]:
        """What the decoder adds to each of POD's coefficients."""
        assert self.decoder is not None
        pod, known, whole = self.pod, self._known(ranks), self.completed(latent, ranks)
        sizes = pod.spread.maximum(pod.spread[self.K] / 4)
        more: Tensor = self.decoder(torch.cat([pod.standardized(whole), known], dim=1)) * sizes
        return more + functional.pad(whole - latent * known, (0, len(pod.modes) - self.K))

    def _exact(self, ranks: Ranks) -> Float[Tensor, "batch K"]:
        """1 where a number is POD's coefficient, so that the frame's part along that mode is
        known."""
        return self._known(ranks) * (1 - self.learned)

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
    is_plain = autoencoder.refiner is None
    for frames in in_batches(chunks):
        latent, masked = autoencoder.encode(frames), frames.isnan()
        if is_plain and (masked == masked[:1]).all():  # then POD's modes are 0 at the mask
            modes = _by_rank_in_pod(autoencoder, latent).diff(dim=1)
        else:
            modes = autoencoder.by_rank(latent).diff(dim=1) * autoencoder.scales
            modes = modes.masked_fill(masked[:, None], 0).flatten(2)
        gram += (modes @ modes.mT).double().sum(dim=0)
    return gram


def _by_rank_in_pod(autoencoder: Autoencoder, latent: Latent) -> Float[Tensor, "batch K+1 rank"]:
    ranks = torch.arange(autoencoder.K + 1, device=latent.device).repeat(len(latent))
    linear, correction = autoencoder.coefficients(
        latent.repeat_interleave(autoencoder.K + 1, 0), ranks
    )
    gains = functional.pad(autoencoder.gains, (1, 0))[ranks, None]
    return (linear + gains * correction).view(len(latent), autoencoder.K + 1, -1)


def mean_cosine(gram: Float[Tensor, "K K"]) -> float:
    """Over pairs of modes, and absolute. A mode that is zero is orthogonal to every other."""
    sizes = gram.diagonal().sqrt()
    first, second = torch.triu_indices(len(gram), len(gram), offset=1)
    return (gram / sizes / sizes[:, None]).nan_to_num(0, 0, 0)[first, second].abs().mean().item()
