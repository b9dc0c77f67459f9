"""Recover an earlier state

A rollout is differentiable, so gradient descent can find the start that leads to a given frame.
"""

import matplotlib.pyplot as plt
import torch

import orthosolver

model = orthosolver.load("burgers").requires_grad_(False)
x = (torch.arange(1024) + 0.5) / 1024
angles = 2 * torch.pi * torch.arange(1, 4)[:, None] * x
waves = torch.cat([angles.sin(), angles.cos()])


def later(amplitudes):
    return model.rollout((amplitudes @ waves).view(1, 1, -1, 1), steps=8)[0, -1, :, 0]


hidden = torch.tensor([0.5, -0.3, 0.2, 0.1, 0.3, 0.0])
seen, guess = later(hidden), torch.full((6,), 0.05, requires_grad=True)
optimizer = torch.optim.Adam([guess], lr=0.05, betas=(0.7, 0.99))
for _ in range(40):
    optimizer.zero_grad()
    (later(guess) - seen).square().mean().backward()
    optimizer.step()

figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
axes.plot(x, hidden @ waves, color="0.7", linewidth=4, label="the hidden start")
axes.plot(x, guess.detach() @ waves, label="recovered")
axes.plot(x, seen, label="frame 8, which was seen")
axes.set(xlabel="x", ylabel="u")
axes.legend()
figure.savefig("earlier_state.png")
