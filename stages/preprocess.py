"""Split a dataset, and store it as normalized tensors."""

from pathlib import Path

from orthosolver.config.params import profiles_of, size_in
from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.data.prepare import prepare
from orthosolver.utils import paths
from orthosolver.utils.files import read_record


def main(params: Params, dataset: str) -> None:
    source = read_record(paths.source_folder(dataset) / paths.SOURCE_FILE, paths.RECORD_VERSION)
    prepare(
        paths.locate(Path(source["path"])),
        paths.prepared_folder(dataset),
        name=dataset,
        origin=source["origin"],
        periodic=source["periodic"],
        data=params.data,
        size=size_in(profiles_of(params), dataset),
        vectors=tuple(map(tuple, source["vectors"])) if "vectors" in source else None,
        parameters=tuple(source.get("parameters", ())),
    )


if __name__ == "__main__":
    run_stage(main)
