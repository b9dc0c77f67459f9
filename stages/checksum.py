"""Record the MD5 of a dataset's own files, so that later stages notice when they change."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.data.checksums import write_checksums
from orthosolver.support.layout import checksum_file

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    entry = params.data.local[dataset]
    write_checksums(checksum_file(dataset, "local"), Path(entry.path), entry.glob)


if __name__ == "__main__":
    run_stage(main)
