"""Train one model under the `quick` profile, time it and its rollout, and write the figures."""

import json
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import orthosolver
from benchmarks import study
from benchmarks.measure import peak_mb, seconds_each
from orthosolver.training.trainer import Trainer
from orthosolver.utils import paths
from stages import download

BATCHES = {1: 16, 2: 4}  # of a rollout, by dimension


def train(order: dict[str, Any]) -> tuple[study.Trained, float]:
    """With the seconds from the start of its first step to the end of its last."""
    dataset, network, step, moments = order["dataset"], order["network"], Trainer.step, []
    quick = replace(study.full_profile(), profile="quick", device="cpu")
    params = study.changed(quick, network, order["changes"] | {"validations": 1})

    def timed(*arguments: Any) -> Any:
        moments.append(time.process_time())
        result = step(*arguments)
        moments.append(time.process_time())
        return result

    def given(*_: Any) -> None:
        shutil.copytree(order["source"], paths.source_folder(dataset))

    with mock.patch.object(Trainer, "step", timed), mock.patch.object(download, "main", given):
        return study.train(params, dataset, network), moments[-1] - moments[0]


@torch.no_grad()
def rollout_ms(model: Any) -> float:
    """For one trajectory of a batch. The values do not affect the time."""
    data = model.config.data
    shape = (BATCHES[len(data.grid)], data.frames_in, *data.grid, len(data.channels))
    history = model.surrogate.to_physical(0.1 * torch.randn(shape))
    return 1e3 * seconds_each(lambda: model.rollout(history, data.frames_out)) / len(history)


def main(order: dict[str, Any]) -> None:
    study.WORK = Path(order["work"])
    trained, seconds = train(order)
    (error,) = trained.record["validation_by_step"].values()
    lap = {"steps": order["changes"]["steps"], "seconds": seconds, "validation": error}
    lap |= {"weights": trained.record["parameters"], "peak_mb": peak_mb()}
    if order["rollouts"]:
        model = orthosolver.load(trained.path)
        lap["rollout_ms"] = rollout_ms(model)
        lap["compiled_rollout_ms"] = rollout_ms(model.compile())
    Path(order["out"]).write_text(json.dumps(lap), encoding="utf-8")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
