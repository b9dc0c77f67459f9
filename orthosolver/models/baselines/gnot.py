"""The general neural operator transformer, GNOT (Hao et al., 2023).

The queries and the input function are on the same grid here, so both carry the frames. The
OrthoSolver paper's GNOT scores 0.9999 on two benchmarks. A likely cause is that the library that it
uses drops the residual stream, which the authors' code and this one keep.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config.schema import Depth, HeadCount, Width
from orthosolver.nn.attention import Attention, Heads, Tokens
from orthosolver.nn.geometry import positions
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.modules import ResidualMLP, mlp
from orthosolver.utils.shapes import Field

EXPERTS = 3
EXPANSION = 4
ENCODER_DEPTH = 2


class NormalizedLinearAttention(Attention):
    """Queries and keys are each made to sum to 1, so the cost is linear in the points."""

    def attend(self, query: Heads, key: Heads, value: Heads, bias: Tensor | None) -> Heads:
        query, key = query.softmax(dim=-1), key.softmax(dim=-1)
        return query + query @ (key.mT @ value) / (query @ key.sum(dim=-2)[..., None])


class Experts(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.experts = nn.ModuleList(mlp(width, EXPANSION * width, width) for _ in range(EXPERTS))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tokens, shares: Float[Tensor, "token expert"]) -> Tokens:
        pairs = zip(self.experts, shares.split(1, dim=-1), strict=True)
        output: Tokens = self.norm(sum(share * expert(tokens) for expert, share in pairs))
        return output


class GNOTBlock(nn.Module):
    """Attention to the input function and then among the points, each followed by experts whose
    shares depend on position alone."""

    def __init__(self, width: int, heads: int, dimensions: int) -> None:
        super().__init__()
        hidden = EXPANSION * width
        self.gate = mlp(dimensions, hidden, hidden)
        self.gate.extend([nn.GELU(), nn.Linear(hidden, EXPERTS), nn.Softmax(dim=-1)])
        self.query_norm, self.source_norm, self.norm = (nn.LayerNorm(width) for _ in range(3))
        self.cross, self.among = (NormalizedLinearAttention(width, heads) for _ in range(2))
        self.first, self.second = Experts(width), Experts(width)

    def forward(self, state: Tokens, source: Tokens, places: Float[Tensor, "token axis"]) -> Tokens:
        shares = self.gate(places)
        state = state + self.cross(self.query_norm(state), self.source_norm(source))
        state = state + self.first(state, shares)
        state = state + self.among(self.norm(state))
        return torch.add(state, self.second(state, shares))


class GNOT(nn.Module):
    """The queries and the input function are on the same points, so both carry the features."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        mesh: MeshGeometry | None = None,
        width: Width = 40,
        depth: Depth = 3,
        heads: HeadCount = 4,
    ) -> None:
        super().__init__()
        self._mesh = [mesh]  # in a list, since it is not ours
        dimensions = mesh.dimensions if mesh else len(periodic)
        inputs = in_channels + dimensions
        self.trunk = ResidualMLP(inputs, width, width, ENCODER_DEPTH)
        self.branch = ResidualMLP(inputs, width, width, ENCODER_DEPTH)
        self.blocks = nn.ModuleList(GNOTBlock(width, heads, dimensions) for _ in range(depth))
        self.project = ResidualMLP(width, width, out_channels, ENCODER_DEPTH)

    def forward(self, features: Field) -> Field:
        (mesh,), points = self._mesh, features.flatten(1, -2)
        places = mesh.features[:, : mesh.dimensions] if mesh else positions(features).flatten(0, -2)
        points = torch.cat([points, places.expand(features.shape[0], -1, -1)], dim=-1)
        state, source = self.trunk(points), self.branch(points)
        for block in self.blocks:
            state = block(state, source, places)
        output: Field = self.project(state).unflatten(1, features.shape[1:-1])
        return output
