"""A chaotic system

Two forecasts start 3% apart. They part ways, yet both go on looking like solutions.
"""

import matplotlib.pyplot as plt
import numpy as np

import orthosolver

model = orthosolver.load("apebench_ks").requires_grad_(False)
rng = np.random.default_rng(0)
x = np.arange(160) / 160
wave = sum(rng.normal() * np.sin(2 * np.pi * (k * x + rng.random())) for k in range(1, 6))
settled = model.rollout(wave[None, None, :, None], steps=200)[:, -1:].numpy()
starts = np.concatenate([settled, settled * 1.03])
first, second = model.rollout(starts, steps=400)[..., 0]

figure, panels = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
fields = {"One start": first, "A start nearby": second, "Their difference": first - second}
limit = first.abs().max()
for axes, (title, field) in zip(panels, fields.items(), strict=True):
    image = axes.pcolormesh(x, range(1, 401), field, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set(title=title, xlabel="x")
panels[0].set_ylabel("frame")
figure.colorbar(image, label="u")
figure.savefig("chaos.png")
