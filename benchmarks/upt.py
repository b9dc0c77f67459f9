"""Why UPT learns nothing on reaction2d: its validation error as each bottleneck is opened."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from benchmarks import study
from benchmarks.leaderboard.protocol import Entry
from orthosolver.analysis.scores import persistence, score_rollouts
from orthosolver.data.prepared import read_split
from orthosolver.forecast.loading import load
from orthosolver.forecast.scoring import cases_of

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "as it is": ("reaction2d", {}),
    "predicting the frame": ("reaction2d", {"predicts": "frame"}),
    "no pooling, a token for each patch": ("reaction2d", {"patch": 8, "window": 1, "width": 128}),
    "a smooth flow": ("ns2d", {}),
}


def main() -> None:
    params, record = replace(study.full_profile(), profile="quick"), study.provenance()
    for name, (dataset, changes) in VARIANTS.items():
        settings = Entry(params, dataset, "upt").settings(trial=True, lr=0.002, **changes)
        trained = study.train(settings, dataset, "upt")
        cases = cases_of(load(trained.path), read_split(trained.prepared, "validation"))
        record[name] = {
            "dataset": dataset,
            "changes": changes,
            "validation": min(trained.record["validation_by_step"].values()),
            "persistence": fmean(score_rollouts(persistence, cases)["by_trajectory"]),
        }
        print(name, record[name], flush=True)
    study.keep("upt", "bottlenecks", record)


if __name__ == "__main__":
    main()
