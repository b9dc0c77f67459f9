"""Train on meshes beside the peers: a dye, a cylinder's wake, and a mesh of 100,000 nodes."""

import argparse
from functools import partial
from pathlib import Path

import torch

from benchmarks import study
from benchmarks.meshes import large, runs
from orthosolver.utils.devices import describe


def main() -> None:
    parts = {"dye": runs.on_dye, "cylinder": runs.on_cylinder, "large": large.measure}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=[*parts])
    parser.add_argument(
        "--kratos", type=Path, metavar="DIR", help="EZyRB's cylinder, as .npy files"
    )
    flags = parser.parse_args()
    chosen = {name: parts[name] for name in flags.only}
    chosen |= {"kratos": partial(runs.on_kratos, flags.kratos)} if flags.kratos else {}
    for name, measure in chosen.items():
        record = study.provenance() | {"hardware": describe(torch.device("cpu")), "seed": 0}
        study.keep("meshes", name, record | measure())


if __name__ == "__main__":
    main()
