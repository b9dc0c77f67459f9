"""Which optimizer trains which weights, on a schedule that ends at zero."""

import math

import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.support.shapes import Scalar
from orthosolver.training import soap
from orthosolver.training.muon import Muon

# Muon orthogonalizes an update, which suits only matrices between hidden layers.
_OUTER_LAYERS = ("lift.", "project.2.")


class Optimizers:
    def __init__(self, network: nn.Module, settings: schema.Train, steps: int) -> None:
        self._settings, self._steps = settings, steps
        learned = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._parameters = list(learned.values())
        self._axes: dict[torch.Tensor, tuple[int, int]] = {
            parameter: getattr(module, "channel_axes", (0, 1))
            for module in network.modules()
            for parameter in module.parameters(recurse=False)
        }
        shares: dict[str, list[nn.Parameter]] = {}
        for name, parameter in learned.items():
            shares.setdefault(self._choose(name, parameter), []).append(parameter)
        self.parts = {name: self._make(name, share) for name, share in shares.items()}

    @property
    def preconditioned_share(self) -> float:
        """Of the weights that are trained, those that SOAP or Muon takes."""
        plain = self.parts["adamw"].param_groups[0]["params"] if "adamw" in self.parts else []
        return 1 - sum(each.nbytes for each in plain) / sum(e.nbytes for e in self._parameters)

    def descend(self, loss: Scalar, step: int) -> Scalar:
        """Take step `step`, from 1, and return the norm that the gradient had before clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._settings.clip, foreach=True)
        rate = schedule(self._settings, step, self._steps)
        for optimizer in self.parts.values():
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * rate
            optimizer.step()
        return norm

    def _choose(self, name: str, parameter: nn.Parameter) -> str:
        if parameter.ndim < 2 or min(parameter.shape[axis] for axis in self._axes[parameter]) == 1:
            return "adamw"
        if parameter.ndim > 2 or parameter.is_complex():
            return self._settings.optimizer if self._settings.soap_kernels else "adamw"
        if self._settings.muon_lr and not name.startswith(_OUTER_LAYERS):
            return "muon"
        return self._settings.optimizer

    def _make(self, name: str, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        lr, muon_lr, decay = self._settings.lr, self._settings.muon_lr, self._settings.weight_decay
        if name == "muon" and muon_lr:
            return Muon(parameters, muon_lr, decay)
        if name == "soap":
            return soap.Soap(parameters, lr, decay, self._axes)
        fused = not any(parameter.is_complex() for parameter in parameters)
        if self._settings.optimizer == "soap":
            return torch.optim.AdamW(parameters, lr, soap.BETAS, soap.EPSILON, decay, fused=fused)
        return torch.optim.AdamW(parameters, lr, weight_decay=decay, fused=fused)


def schedule(settings: schema.Train, step: int, steps: int) -> float:
    """The share of the learning rate at step `step`, from 1."""
    rising = round(settings.warmup * steps)
    if step <= rising:
        return step / rising
    done = (step - 1 - rising) / (steps - rising)
    return 1 - done if settings.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
