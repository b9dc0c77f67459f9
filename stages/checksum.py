"""Record a local file's MD5, so that later stages notice when the file changes."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.support.files import md5, write_text
from orthosolver.support.layout import checksum_file
from stages.common import run_stage


def main(params: Params, dataset: str) -> None:
    write_text(checksum_file(dataset), md5(Path(params.data.local[dataset].path)) + "\n")


if __name__ == "__main__":
    run_stage(main)
