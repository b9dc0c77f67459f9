"""MeshGraphNets (Pfaff et al., 2021): messages along the edges, with a state on each edge too.

Each point has edges from a fixed number of its nearest neighbours in the mesh, which is six on a
triangulation, where the authors take the mesh's own edges. It has no edges in world space, since
the mesh does not move. On a grid, the edges run along the axes.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config.schema import Depth, Width
from orthosolver.nn.ffno import neighbours
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.utils.shapes import Field

Edges = Float[Tensor, "batch *space neighbour width"]


def _layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = (nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # The edge's first matrix in three parts, of which two act once for each point.
        self.ends = nn.Linear(width, 2 * width, bias=False)
        self.edge, self.node = (
            _layers(inputs, width, width).append(nn.LayerNorm(width))
            for inputs in (width, 2 * width)
        )


class MeshGraphNets(nn.Module):
    """`depth` is the number of times that messages are passed."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        mesh: MeshGeometry | None = None,
        width: Width = 32,
        depth: Depth = 6,
    ) -> None:
        super().__init__()
        self._periodic, self._mesh = tuple(periodic), [mesh]  # in a list, since it is not ours
        inputs = (in_channels, 1 + (len(periodic) if mesh is None else mesh.dimensions))
        self.nodes, self.edges = (
            _layers(n, width, width).append(nn.LayerNorm(width)) for n in inputs
        )
        self.blocks = nn.ModuleList(_Block(width) for _ in range(depth))
        self.project = _layers(width, width, out_channels)

    def forward(self, features: Field) -> Field:
        offsets = self._offsets(features)
        nodes = self.nodes(features)
        edges = self.edges(torch.cat([offsets, offsets.norm(dim=-1, keepdim=True)], dim=-1))
        for block in self.blocks:
            assert isinstance(block, _Block)
            sending, receiving = block.ends(nodes).chunk(2, dim=-1)
            first, *others = block.edge
            messages = first(edges) + self._around(sending) + receiving.unsqueeze(-2)
            for layer in others:
                messages = layer(messages)
            nodes = nodes + block.node(torch.cat([nodes, messages.sum(dim=-2)], dim=-1))
            edges = edges + messages
        output: Field = self.project(nodes)
        return output

    def _offsets(self, like: Field) -> Float[Tensor, "... neighbour axis"]:
        if (mesh := self._mesh[0]) is not None:
            return mesh.offsets
        each = torch.eye(len(self._periodic), dtype=like.dtype, device=like.device)
        return torch.stack([-each, each], dim=1).flatten(0, 1)

    def _around(self, field: Field) -> Edges:
        if (mesh := self._mesh[0]) is not None:
            return mesh.around(field)
        return torch.stack(neighbours(field, 3, 1, self._periodic), dim=-2)
