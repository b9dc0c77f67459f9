"""Follow systems from sensors, and learn from records with gaps and noise, beside the peers."""

import argparse
import warnings

import torch

from benchmarks import study
from benchmarks.sensors import following, records
from orthosolver.utils.devices import describe
from orthosolver.utils.progress import without_progress


def main() -> None:
    parts = {"dapper": following.on_dapper, "wake": following.on_wake, "shred": following.on_shred}
    parts |= {"gaps": records.with_gaps, "noise": records.with_noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=[*parts])
    for name in parser.parse_args().only:
        record = study.provenance() | {"hardware": describe(torch.device("cpu")), "seed": 0}
        with warnings.catch_warnings(action="ignore"), without_progress():
            study.keep("sensors", name, record | parts[name]())


if __name__ == "__main__":
    main()
