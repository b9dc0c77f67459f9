"""Whether rollouts of 1,000 frames stay within the range that the true solution keeps."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

import orthosolver
from benchmarks import fresh, runner
from benchmarks.apebench.scenarios import PROBLEMS, channels_last, scenario_of
from benchmarks.records import Record
from orthosolver.api.forecaster import Forecaster
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.surrogate.guards import Limits
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.shapes import Field, PerSample

Ranges: TypeAlias = Float[Tensor, "batch low_and_high channel"]

STATES, FRAMES, KS_RUNS = 100, 1000, 200
TOLERANCE = 0.1  # of the true range's width


def long_rollouts(name: str) -> Record:
    """The first true frames give a range within the whole run's. So only the runs whose rollouts
    leave that one are simulated to the end."""
    model = orthosolver.load(name)
    data = model.config.data
    every = fresh.history_and_truth(model, fresh.test_runs(name), data.frames_out)
    history, truth = (each[:STATES] for each in every)
    size = rollout_batch_size(model.surrogate)
    ranges, runaways = [], 0
    with torch.no_grad():
        for given in history.split(size):
            ranges.append(
                _range(
                    islice(model.surrogate.frames_after(model.surrogate.recent(given), []), FRAMES)
                )
            )
            ends = ranges[-1].view(len(given), 2, *[1] * len(data.grid), -1)
            runaways += int(Limits(model.surrogate, given).first_outside(ends).count_nonzero())
    predicted, true = torch.cat(ranges), _range(torch.cat([history, truth], dim=1).unbind(1))
    excess = _excess(model, predicted, true)
    is_open = (excess > TOLERANCE) & excess.isfinite()
    for indices in is_open.nonzero()[:, 0].split(EQUATIONS[name].batch) if is_open.any() else ():
        true[indices] = _true_range(name, indices.tolist(), data.frames_in + FRAMES).to(true)
    excess = _excess(model, predicted, true)
    return {
        "states": STATES,
        "frames": FRAMES,
        "runaways": runaways,
        "not_finite": int(excess.isinf().sum()),
        "simulated_to_the_end": int(is_open.sum()),
        "past_the_tolerance": int((excess > TOLERANCE).sum()),
        "largest_finite_excess": excess.nan_to_num(posinf=0).max().item(),
    }


def _range(frames: Iterable[Field]) -> Ranges:
    ends = [torch.stack(each.flatten(1, -2).mT.contiguous().aminmax(dim=2)) for each in frames]
    lows, highs = torch.stack(ends, dim=1)
    return torch.stack([lows.amin(dim=0), highs.amax(dim=0)], dim=1)


def _true_range(name: str, indices: list[int], frames: int) -> Ranges:
    equation = EQUATIONS[name]
    starts = np.stack([equation.random_start(fresh.SEED, index) for index in indices])
    first = torch.tensor(starts, dtype=equation.dtype)
    return _range(islice(chain([first] * equation.keeps_start, equation.evolve(first)), frames))


def _excess(model: Forecaster, predicted: Ranges, true: Ranges) -> PerSample:
    """How far a rollout goes outside the true range, in its widths."""
    (least, most), (low, high) = predicted.unbind(1), true.unbind(1)
    # A channel that is nearly uniform is held to a hundredth of its deviation in training.
    width = (high - low).clamp_min(0.01 * low.new_tensor(model.config.data.statistics.std))
    excess = torch.maximum(low - least, most - high) / width
    return excess.nan_to_num(torch.inf, torch.inf).amax(dim=1)


def ks_statistics() -> Record:
    scenario = scenario_of(PROBLEMS["ks"], num_test_samples=KS_RUNS, test_temporal_horizon=FRAMES)
    runs = channels_last(scenario.get_test_data())
    scores = orthosolver.evaluate("apebench_ks", runs, steps=FRAMES)
    kept = ("trajectories", "runaways", "correlated_frames", "spectrum_error", "distribution_error")
    return {key: scores[key] for key in (*kept, "mean_drift")}


def main() -> None:
    parts = {name: partial(long_rollouts, name) for name in PUBLISHED}
    runner.run("stability", {**parts, "ks": ks_statistics}, runner.parser(__doc__).parse_args())


if __name__ == "__main__":
    main()
