"""AdamW, with Muon on the hidden matrices if asked, on a schedule that decays to zero."""

import math

import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.training.muon import Muon

# Muon orthogonalizes an update, which suits only matrices between hidden layers.
_OUTER_LAYERS = ("lift.", "project.2.")


class Optimizers:
    def __init__(self, network: nn.Module, settings: schema.Train, steps: int) -> None:
        self._parameters, self._settings, self._steps = list(network.parameters()), settings, steps
        hidden: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            is_hidden = (
                parameter.ndim == 2
                and min(parameter.shape) > 1
                and not name.startswith(_OUTER_LAYERS)
            )
            (hidden if is_hidden and settings.muon_lr else others).append(parameter)
        decay = settings.weight_decay
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, lr=settings.lr, weight_decay=decay, fused=True)
        ]
        if settings.muon_lr:
            self._optimizers.append(Muon(hidden, settings.muon_lr, decay))
        self._schedules = [
            torch.optim.lr_scheduler.LambdaLR(optimizer, self._rate)
            for optimizer in self._optimizers
        ]

    def step(self, loss: torch.Tensor) -> float:
        """Descend on `loss`, and return the norm that its gradient had before clipping."""
        for optimizer in self._optimizers:
            optimizer.zero_grad()
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._settings.clip, foreach=True)
        for optimizer, schedule in zip(self._optimizers, self._schedules, strict=True):
            optimizer.step()
            schedule.step()
        return norm.item()

    def _rate(self, step: int) -> float:
        done = step / self._steps
        return (
            1 - done if self._settings.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
        )
