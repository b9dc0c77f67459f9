"""Error bars

The model is least sure of its forecast where the shocks are.
"""

import matplotlib.pyplot as plt
import numpy as np

import orthosolver

model = orthosolver.load("burgers").requires_grad_(False)
x = (np.arange(1024) + 0.5) / 1024
start = 0.7 * np.sin(4 * np.pi * x) + 0.3 * np.cos(2 * np.pi * x)
forecast = model.rollout(start[None, None, :, None], steps=30, interval=0.9)
last, low, high = (each[0, -1, :, 0] for each in forecast)

figure, (top, bottom) = plt.subplots(2, figsize=(8, 4), sharex=True, layout="constrained")
top.plot(x, last)
top.set(title="Frame 30", ylabel="u")
bottom.plot(x, high - low)
bottom.set(xlabel="x", ylabel="90% interval's width")
figure.savefig("error_bars.png")
