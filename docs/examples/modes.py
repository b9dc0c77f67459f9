"""A forecast and its modes

A smooth wave steepens into shocks. Each mode adds a part of the next frame, most of all at the
shock. The fine ripple comes from the patches, and cancels in the sum.
"""

import matplotlib.pyplot as plt
import numpy as np

import orthosolver

model = orthosolver.load("burgers").requires_grad_(False)
x = (np.arange(1024) + 0.5) / 1024
start = 0.6 * np.sin(2 * np.pi * x) + 0.4 * np.sin(6 * np.pi * x + 1) + 0.2
frames = model.rollout(start[None, None, :, None], steps=60)
added = model.decompose(frames[:, :14]).contributions[0, :, :, 0]

figure, panels = plt.subplot_mosaic("FF12;FF34", figsize=(10, 3.6), layout="constrained")
panels["F"].plot(x, start, color="0.6", label="the start")
for frame in (14, 60):
    panels["F"].plot(x, frames[0, frame - 1, :, 0], label=f"forecast of frame {frame}")
panels["F"].set(title="Burgers' equation, forecast from one frame", xlabel="x", ylabel="u")
panels["F"].legend()
for k, mode in enumerate(added, start=1):
    panels[str(k)].plot(x, mode, linewidth=1)
    panels[str(k)].set(title=f"Mode {k} adds to frame 15", xlabel="x" if k > 2 else "")
figure.savefig("modes.png")
