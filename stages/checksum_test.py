"""Record the MD5 of a dataset's test files, so that later stages notice when they change."""

from pathlib import Path

from orthosolver.config.schema import Params, Reading
from orthosolver.data.checksums import write_checksums
from orthosolver.support.layout import checksum_file

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    path, reading = params.data.test_files[dataset], params.data.local.get(dataset, Reading())
    write_checksums(checksum_file(dataset, "test"), Path(path), reading.glob)


if __name__ == "__main__":
    run_stage(main)
