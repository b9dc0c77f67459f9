"""Score each pretrained model on new simulated runs, and on a file from PDEBench's generators."""

from functools import partial
from pathlib import Path

import orthosolver
from benchmarks import fresh, runner
from benchmarks.records import Record
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.utils.files import md5

KEPT = (
    "trajectories",
    "rel_l2",
    "rel_l2_interval",
    "rel_l2_worst",
    "rel_l2_by_channel",
    "runaways",
)


def scored(name: str, files: Path | None) -> Record:
    def on(path: Path) -> Record:
        scores = orthosolver.evaluate(name, path)
        return {key: scores[key] for key in KEPT}

    record: Record = {}
    if files:
        file = files / PUBLISHED[name].name
        record["file"] = on(file) | {"name": file.name}
        record["file"]["is_published"] = md5(file) == PUBLISHED[name].md5
    return record | {"simulated": on(fresh.test_runs(name)) | {"seed": fresh.SEED}}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--files", type=Path, help="a folder with files of the published names")
    flags = parser.parse_args()
    runner.run("accuracy", {name: partial(scored, name, flags.files) for name in PUBLISHED}, flags)


if __name__ == "__main__":
    main()
