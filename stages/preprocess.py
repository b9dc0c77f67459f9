"""Split a dataset, and store it as normalized tensors."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.data.prepare import prepare
from orthosolver.support.files import read_record
from orthosolver.support.layout import (
    RECORD_VERSION,
    SOURCE_FILE,
    locate,
    prepared_folder,
    source_folder,
)

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    source = read_record(source_folder(dataset) / SOURCE_FILE, RECORD_VERSION)
    prepare(
        locate(Path(source["path"])),
        prepared_folder(dataset),
        name=dataset,
        origin=source["origin"],
        periodic=source["periodic"],
        data=params.data,
        size=params.active.size,
        vectors=tuple(map(tuple, source["vectors"])) if "vectors" in source else None,
    )


if __name__ == "__main__":
    run_stage(main)
