"""Test the intervals of the pretrained models on runs that they were not calibrated on."""

from functools import partial

import torch
from scipy.stats import spearmanr

import orthosolver
from benchmarks import fresh, runner
from benchmarks.apebench.scenarios import runs_of
from benchmarks.records import Record
from orthosolver.api.forecaster import Forecaster
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.evaluation.scores import LEVEL
from orthosolver.utils.shapes import Frames

FRAMES, SEED = (1, 10, 50), 4
OF_APEBENCH = ("burgers", "kdv", "ks")


@torch.no_grad()
def checked(model: Forecaster, history: Frames, truth: Frames) -> Record:
    """The share of values inside, and how the widths rank the trajectories by their error."""
    frames, low, high = model.rollout(history, truth.shape[1], interval=LEVEL)
    std = truth.new_tensor(model.config.data.statistics.std)

    def at(frame: int) -> dict[str, float]:
        inside = ((low <= truth) & (truth <= high))[:, frame - 1]
        sizes = (
            (each[:, frame - 1] / std).flatten(1).norm(dim=1)
            for each in (high - low, frames - truth)
        )
        return {"coverage": inside.double().mean().item(), "spearman": float(spearmanr(*sizes)[0])}

    kind = model.surrogate.calibration and model.surrogate.calibration.kind
    return {"spread": kind, "runs": len(truth), "by_frame": {frame: at(frame) for frame in FRAMES}}


def on_benchmark(name: str) -> Record:
    model, path = orthosolver.load(name), fresh.long_runs(name, max(FRAMES), SEED)
    return checked(model, *fresh.history_and_truth(model, path, max(FRAMES)))


def on_apebench(name: str) -> Record:
    runs = torch.from_numpy(runs_of(name, "test")[:, : 1 + max(FRAMES)])
    return checked(orthosolver.load(f"apebench_{name}"), *runs.tensor_split([1], dim=1))


def main() -> None:
    parts = {name: partial(on_benchmark, name) for name in PUBLISHED}
    parts |= {f"apebench_{name}": partial(on_apebench, name) for name in OF_APEBENCH}
    runner.run("error_bars", parts, runner.parser(__doc__).parse_args())


if __name__ == "__main__":
    main()
