"""All that is measured on one problem, for our model and its peers."""

import time
from itertools import islice
from typing import Any

import numpy as np
import torch

import orthosolver
from benchmarks import study
from benchmarks.compact.peers import Peers
from benchmarks.compact.problems import FOLDER, PROBLEMS, SEED, Problem, Splits, error, splits_of
from benchmarks.measure import seconds_in_turns
from orthosolver.api.forecaster import Forecaster
from orthosolver.datasets.simulators import inflow
from orthosolver.models.autoencoder import gram_of_modes, mean_cosine
from orthosolver.surrogate.compact import as_compact
from orthosolver.utils.devices import describe

RANKS, SENSORS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32), (4, 8, 16)
PEERS_RANKS = (*RANKS, 64)
MOST_QUADRATIC_RANK = 32
FRAMES_FROM_SENSORS = 200
BATCHES = (1, 1000)


def measure(name: str, problem: Problem) -> dict[str, Any]:
    splits, record = splits_of(problem), study.provenance()
    began = time.process_time()
    model = orthosolver.fit(
        problem.file(),
        model="compact",
        seed=SEED,
        device="cpu",
        **problem.reading | problem.settings,
    )
    origin = "simulated by a classical numerical solver" if name in PROBLEMS else splits.data.origin
    record |= {"hardware": describe(torch.device("cpu")), "data": origin}
    record |= {"training_minutes": round((time.process_time() - began) / 60, 1)}
    model.save(FOLDER / f"{name}.safetensors")
    record |= {"settings": model.settings, "windows": splits.data.trajectories}
    record |= of_the_model(model, splits)
    for measured, by_method in of_the_peers(splits).items():
        record[measured] |= by_method
    return record | ({"speed": speed(model)} if name == "inflow" else {})


@torch.no_grad()
def of_the_model(model: Forecaster, splits: Splits) -> dict[str, Any]:
    data, truth = splits.data, splits.test.frames[:, splits.data.frames_in :]
    frames = np.full((*truth.shape[:2], len(splits.live)), np.nan)
    frames[..., splits.live] = truth
    frames = frames.reshape(*truth.shape[:2], *data.grid, -1)

    def error_of(rebuilt: torch.Tensor, true: np.ndarray = truth) -> dict[str, float]:
        return {"test": error(rebuilt.flatten(2).numpy()[..., splits.live], true)}

    def from_sensors(count: int) -> dict[str, float]:
        at, some = model.sensors(count), _some(truth)
        readings = frames[some][:, :, *at.T]
        return error_of(model.reconstruct(readings, at=at), truth[some])

    latent, scores = model.encode(frames), model.scores["test"]
    gram = gram_of_modes(
        as_compact(model.surrogate).autoencoder, model.surrogate.normalize(torch.from_numpy(frames))
    )
    return {
        "mean_cosine": mean_cosine(gram),
        "energy": model.energy.tolist(),
        "by_rank": {
            "compact": {k: error_of(model.decode(latent[..., :k])) for k in RANKS if k <= len(gram)}
        },
        "rollout": {
            "compact": {
                "test": scores["rel_l2"],
                "validation": model.scores["validation"]["rel_l2"],
            },
            "persistence": {"test": scores["persistence_rel_l2"]},
        },
        "sensors": {"compact": {count: from_sensors(count) for count in SENSORS}},
    }


def of_the_peers(splits: Splits) -> dict[str, Any]:
    peers, data = Peers(splits), splits.data
    methods = {"POD": peers.pod, "quadratic manifold": peers.quadratic_manifold}
    methods |= {"shifted POD": peers.shifted_pod} if data.periodic == (True,) else {}
    few = Peers(splits.tested_on(_some(splits.test.frames[:, data.frames_in :])))
    return {
        "by_rank": {
            name: {
                rank: peers.tuned(method(rank))
                for rank in PEERS_RANKS
                if rank <= MOST_QUADRATIC_RANK or name != "quadratic manifold"
            }
            for name, method in methods.items()
        },
        "rollout": {
            "DMD": peers.tuned(peers.dmd()),
            "operator inference": peers.tuned(peers.operator_inference()),
        },
        "sensors": {"gappy POD": {count: few.tuned(few.gappy_pod(count)) for count in SENSORS}},
    }


@torch.no_grad()
def speed(model: Forecaster) -> dict[int, dict[str, float]]:
    """The seconds to the last frame of a run, by the size of the batch."""
    steps, found = model.config.data.frames_out, {}
    for batch in BATCHES:
        mu = {"mu1": torch.linspace(4.3, 5.4, batch), "mu2": torch.linspace(0.016, 0.029, batch)}
        first = torch.ones(batch, *inflow.EQUATION.grid, 1)
        start = next(islice(inflow.evolve(first, **mu), 4, None))

        def simulated(start: torch.Tensor = start, mu: Any = mu) -> object:
            return next(islice(inflow.evolve(start, **mu), steps - 1, None))

        def predicted(start: torch.Tensor = start, mu: Any = mu) -> object:
            return model.rollout(start[:, None], steps, mu, every=steps)

        found[batch] = dict(
            zip(("simulator", "compact"), seconds_in_turns(simulated, predicted), strict=True)
        )
    return found


def _some(truth: np.ndarray) -> slice:
    """The first test windows, since each frame from sensors is a small search."""
    return slice(max(1, FRAMES_FROM_SENSORS // truth.shape[1]))
