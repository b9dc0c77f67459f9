"""Whether rollouts of 1,000 frames stay within the range that the true solution keeps."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

import orthosolver
from benchmarks import study
from benchmarks.apebench.scenarios import PROBLEMS, channels_last, scenario_of
from benchmarks.fresh import history_and_truth, simulated
from orthosolver.api.forecaster import Forecaster
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.surrogate.guards import Limits
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.memory import keep_freed_memory
from orthosolver.utils.shapes import Field, PerSample

Ranges: TypeAlias = Float[Tensor, "batch low_and_high channel"]

SEED, FRAMES = 1, 1000
TOLERANCE = 0.1  # of the true range's width
MODE_COUNTS, STEPS_FOR_EACH = range(1, 7), 8000
LAYERS = 8  # at least, so that even one mode sees as far as sound travels in a frame
MANY_STARTS, KS_RUNS = 3000, 200

# The true ranges so far, by benchmark and state, since several models share them.
_WHOLE_RUNS = defaultdict[str, dict[int, Tensor]](dict)


def long_rollouts(
    model: Forecaster, name: str, states: int, to_the_end: bool = True
) -> dict[str, Any]:
    """The first true frames give a range within the whole run's. So only the runs whose rollouts
    leave that one are simulated to the end."""
    data = model.config.data
    path = simulated(name, states, data.frames_in + data.frames_out, SEED)
    history, truth = history_and_truth(model, path, data.frames_out)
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
    is_open = (excess > TOLERANCE) & excess.isfinite() & to_the_end
    wanted, known = is_open.nonzero()[:, 0].tolist(), _WHOLE_RUNS[name]
    new, size = [index for index in wanted if index not in known], EQUATIONS[name].batch
    for indices in (new[first : first + size] for first in range(0, len(new), size)):
        known |= zip(indices, _true_range(name, indices, data.frames_in + FRAMES), strict=True)
    for index in wanted:
        true[index] = known[index]
    excess = _excess(model, predicted, true)
    return {
        "states": states,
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
    starts = np.stack([equation.random_start(SEED, index) for index in indices])
    first = torch.tensor(starts, dtype=equation.dtype)
    return _range(islice(chain([first] * equation.keeps_start, equation.evolve(first)), frames))


def _excess(model: Forecaster, predicted: Ranges, true: Ranges) -> PerSample:
    """How far a rollout goes outside the true range, in its widths."""
    (least, most), (low, high) = predicted.unbind(1), true.unbind(1)
    # A channel that is nearly uniform is held to a hundredth of its deviation in training.
    width = (high - low).clamp_min(0.01 * low.new_tensor(model.config.data.statistics.std))
    excess = torch.maximum(low - least, most - high) / width
    return excess.nan_to_num(torch.inf, torch.inf).amax(dim=1)


def each_mode_count(states: int) -> dict[str, Any]:
    short, records = {"steps": STEPS_FOR_EACH, "batch_size": 8, "validations": 1}, {}
    for K in MODE_COUNTS:
        sizes = {"depth": math.ceil(LAYERS / K)}
        params = study.changed(study.full_profile(), "orthosolver", short | sizes)
        trained = study.train(replace(params, model=replace(params.model, K=K)), "ns1d")
        rollouts = long_rollouts(orthosolver.load(trained.path), "ns1d", states)
        records[f"K = {K}"] = sizes | rollouts
        print(K, rollouts, flush=True)
    return {"steps": STEPS_FOR_EACH} | records


@torch.no_grad()
def many_starts() -> dict[str, Any]:
    """From initial states, whose fronts are the sharpest. They need no simulation."""
    model, draw = orthosolver.load("ns1d"), EQUATIONS["ns1d"].random_start
    starts = torch.from_numpy(np.stack([draw(SEED, i) for i in range(MANY_STARTS)])).float()[
        :, None
    ]
    firsts = torch.cat(
        [
            Limits(model.surrogate, each).first_outside(model.surrogate.rollout(each, 20))
            for each in starts.split(rollout_batch_size(model.surrogate))
        ]
    )
    return {"states": MANY_STARTS, "frames": 20, "runaways": int(firsts.count_nonzero())}


def ks_statistics() -> dict[str, Any]:
    scenario = scenario_of(PROBLEMS["ks"], num_test_samples=KS_RUNS, test_temporal_horizon=FRAMES)
    runs = channels_last(scenario.get_test_data())
    scores = orthosolver.evaluate("apebench_ks", runs, steps=FRAMES)
    kept = ("trajectories", "runaways", "correlated_frames", "spectrum_error", "distribution_error")
    return {key: scores[key] for key in (*kept, "mean_drift", "spectrum")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*PUBLISHED, "ns1d_modes", "ns1d_starts", "ks"])
    parser.add_argument("--states", type=int, default=100)
    parser.add_argument("--short-truth", action="store_true", help="simulate no run to the end")
    flags = parser.parse_args()
    keep_freed_memory()
    others = {"ns1d_modes": lambda: each_mode_count(flags.states)}
    others |= {"ns1d_starts": many_starts, "ks": ks_statistics}
    for name in flags.parts:
        record = (
            others[name]()
            if name in others
            else long_rollouts(orthosolver.load(name), name, flags.states, not flags.short_truth)
        )
        study.keep("stability", name, study.provenance() | record)


if __name__ == "__main__":
    main()
