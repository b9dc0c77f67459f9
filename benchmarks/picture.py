"""Draw the README's picture: a chaotic forecast beside the truth, and two modes beside POD's."""

import numpy as np
import torch
from matplotlib.axes import Axes

import orthosolver
from benchmarks.apebench.scenarios import PROBLEMS, channels_last, scenario_of
from benchmarks.measure import ROOT
from orthosolver.report.style import COLOURS, SIGNED, new_figure
from orthosolver.utils.files import atomic

FRAMES, RANK = 300, 2


def draw_chaos(panels: list[Axes]) -> None:
    scenario = scenario_of(PROBLEMS["ks"], num_test_samples=1, test_temporal_horizon=FRAMES)
    run = channels_last(scenario.get_test_data())
    with torch.no_grad():
        forecast = orthosolver.load("apebench_ks").rollout(run[:, :1], FRAMES).numpy()
    titles, limit = ("A chaotic run", "Our forecast, from one frame"), np.abs(run).max()
    for axes, title, field in zip(panels, titles, (run[:, 1:], forecast), strict=True):
        axes.imshow(
            field[0, ..., 0], SIGNED, vmin=-limit, vmax=limit, origin="lower", aspect="auto"
        )
        axes.set(title=title, xlabel="grid point", ylabel="frame")


def draw_soliton(axes: Axes) -> None:
    """The data of the tutorial for users of POD. The frame is from a run that was held back."""
    rng = np.random.default_rng(0)
    x, t = np.linspace(0, 20, 128, endpoint=False), 0.25 * np.arange(80)[:, None]
    speed, start = rng.uniform(1, 3, (60, 1, 1)), rng.uniform(0, 20, (60, 1, 1))
    u = speed / 2 / np.cosh(np.sqrt(speed) * ((x - start - speed * t) % 20 - 10) / 2) ** 2
    model = orthosolver.fit(u[:50], model="compact", K=4, steps=1000).requires_grad_(False)
    frame, mean = u[50, np.argmax(u[50, :, 64])], u[:50].mean(axis=(0, 1))
    pod = np.linalg.svd((u[:50] - mean).reshape(-1, 128), full_matrices=False).Vh[:RANK]
    ours = model.decode(model.encode(frame[None, None, :, None])[..., :RANK]).flatten()
    axes.plot(x, frame, color="0.75", linewidth=5, label="truth")
    axes.plot(x, ours, color=COLOURS[0], label="our modes")
    axes.plot(x, mean + pod.T @ pod @ (frame - mean), color=COLOURS[1], label="POD's modes")
    axes.set(title="A travelling wave, from two modes", xlabel="x", ylabel="u")
    axes.legend(frameon=False, loc="upper left")


def main() -> None:
    figure = new_figure(2.9, 10.5)
    *chaos, wave = figure.subplots(1, 3, width_ratios=(1, 1, 1.4))
    draw_chaos(chaos)
    draw_soliton(wave)
    with atomic(ROOT / "docs" / "overview.png") as draft:
        figure.savefig(draft, dpi=100, format="png")


if __name__ == "__main__":
    main()
