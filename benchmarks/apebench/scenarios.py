"""APEBench's problems, data and score."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Float

import orthosolver
from benchmarks import study
from benchmarks.records import Record
from orthosolver.surrogate.guards import Limits
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.files import atomic

Runs = Float[np.ndarray, "sample time *space channel"]

SCORED_FRAMES, CHECKED_FRAMES = 100, (1, 10, 50, 100)


@dataclass(frozen=True)
class Problem:
    scenario: str
    published: float  # the best of its five architectures, read off the paper's plot
    options: dict[str, int] = field(default_factory=dict)
    steps: int = 10_000
    is_large: bool = False  # 160 x 160 points, where the full budget takes hours on a CPU

    @property
    def dimensions(self) -> int:
        return self.options.get("num_spatial_dims", 1)


_PLANE, _CUBE = {"num_spatial_dims": 2}, {"num_spatial_dims": 3, "num_points": 32}
PROBLEMS = {
    "burgers": Problem("diff_burgers", 0.013),
    # On validation data no network beats the linear step, so more steps would change nothing.
    "dispersion": Problem("diff_disp", 0.033, steps=300),
    "kdv": Problem("diff_kdv", 0.077),
    "ks": Problem("diff_ks", 0.157),
    "ks2d": Problem("diff_ks", 0.293, _PLANE | {"num_points": 32}),
    "burgers2d": Problem("diff_burgers", 0.054, _PLANE, is_large=True),
    "gray_scott": Problem("phy_gs_type", 0.056, _PLANE, steps=55_000, is_large=True),
    "kolmogorov": Problem("phy_kolm_flow", 0.691, _PLANE, is_large=True),
    "burgers3d": Problem("diff_burgers", 0.15, _CUBE, steps=1500),
    "swift_hohenberg3d": Problem("phy_sh", 0.05, _CUBE, steps=1500),
    "ks3d": Problem("diff_ks", 0.37, _CUBE, steps=1500),
}


def scenario_of(problem: Problem, **options: int) -> Any:
    import apebench
    import jax

    # Newer versions of JAX would draw other numbers from the benchmark's seeds.
    jax.config.update("jax_threefry_partitionable", False)
    return apebench.scenarios.scenario_dict[problem.scenario](**problem.options | options)


def runs_of(name: str, split: Literal["train", "test"]) -> Runs:
    """Kept on disk, since Kolmogorov flow takes a quarter of an hour to make."""
    path = study.WORK / "apebench" / f"{name}-{split}-{version('apebench')}.npy"
    if not path.exists():
        scenario = scenario_of(PROBLEMS[name], test_temporal_horizon=SCORED_FRAMES)
        runs = getattr(scenario, f"get_{split}_data")()
        with atomic(path) as draft:
            np.save(draft, channels_last(runs))
    kept: Runs = np.load(path)
    return kept


def channels_last(runs: Any) -> Runs:
    return np.moveaxis(np.array(runs), 2, -1)


@torch.no_grad()
def scored(name: str) -> Record:
    """The geometric mean of the error over the frames, for the pretrained model."""
    problem, model = PROBLEMS[name], orthosolver.load(f"apebench_{name}").surrogate
    test = torch.from_numpy(runs_of(name, "test")[:, : 1 + SCORED_FRAMES])
    start, truth = test.tensor_split([1], dim=1)
    batches = start.split(rollout_batch_size(model, SCORED_FRAMES))
    predicted = torch.cat([model.rollout(each, SCORED_FRAMES) for each in batches])
    runaways = int(Limits(model, start, truth).first_outside(predicted).count_nonzero())
    record = {"published": problem.published, "runaways": runaways}
    if not predicted.isfinite().all():
        return record
    both = (each.movedim(-1, 2).numpy() for each in (predicted, truth))
    errors = np.array(scenario_of(problem).perform_tests_on_rollout(*both)["mean_nRMSE"][0], float)
    return record | {
        "score": float(np.exp(np.log(errors).mean())),
        "by_frame": {frame: errors[frame - 1] for frame in CHECKED_FRAMES},
    }
