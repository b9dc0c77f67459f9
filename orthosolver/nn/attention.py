"""What the transformers among the baselines share."""

from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.nn.modules import mlp

Tokens: TypeAlias = Float[Tensor, "batch token width"]
Heads: TypeAlias = Float[Tensor, "batch head token head_width"]


def split_heads(tokens: Tokens, heads: int) -> Heads:
    return torch.unflatten(tokens, -1, (heads, -1)).transpose(-2, -3)


def merge_heads(heads: Heads) -> Tokens:
    return heads.transpose(-2, -3).flatten(-2)


class Attention(nn.Module):
    """Softmax attention from `tokens` to `context`, or to themselves."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self,
        tokens: Tokens,
        context: Tokens | None = None,
        bias: Float[Tensor, "batch head token context"] | None = None,
    ) -> Tokens:
        context = tokens if context is None else context
        projected = (self.query(tokens), self.key(context), self.value(context))
        query, key, value = (split_heads(each, self.heads) for each in projected)
        output: Tokens = self.out(merge_heads(self.attend(query, key, value, bias)))
        return output

    def attend(self, query: Heads, key: Heads, value: Heads, bias: Tensor | None) -> Heads:
        return functional.scaled_dot_product_attention(query, key, value, bias)


class Block(nn.Module):
    """A transformer's layer, with a norm before the `mixer` and before the MLP."""

    def __init__(self, width: int, mixer: nn.Module, hidden: int) -> None:
        super().__init__()
        self.norm, self.mixer = nn.LayerNorm(width), mixer
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), mlp(width, hidden, width))

    def forward(self, state: Tensor, *context: Tensor) -> Tensor:
        state = state + self.mixer(self.norm(state), *context)
        return torch.add(state, self.feed_forward(state))


def start_small(module: nn.Module) -> None:
    """The initialization of vision transformers, for `Module.apply`."""
    if type(module) is nn.Linear:
        nn.init.normal_(module.weight, std=0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)
