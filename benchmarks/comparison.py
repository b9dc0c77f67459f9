"""OrthoSolver, F-FNO and FNO under the `full` profile, each for a tenth of its steps."""

import argparse

from benchmarks import study
from orthosolver.datasets.benchmarks import PUBLISHED

ARCHITECTURES = ("orthosolver", "ffno", "fno")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=PUBLISHED)
    dataset, params, results = parser.parse_args().dataset, study.full_profile(), {}
    for name in ARCHITECTURES:
        steps = study.stated_for(params, dataset).training["steps"]
        # Compiling would take a good part of so short a run.
        short = {"steps": steps // 10, "validations": 2, "compile": False}
        trained = study.train(study.changed(params, name, short), dataset, name)
        results[name] = trained.record | {"simulated_test": trained.score("test")}
    study.keep("comparison", dataset, results)


if __name__ == "__main__":
    main()
