"""Simulate, download or find a dataset's file, and record which it was."""

from pathlib import Path

from orthosolver.config.schema import Params, for_dataset
from orthosolver.simulate import SIMULATORS
from orthosolver.sources.benchmarks import BENCHMARKS
from orthosolver.sources.download import download
from orthosolver.support.files import atomic_folder, write_record
from orthosolver.support.layout import DOWNLOADS, RECORD_VERSION, SOURCE_FILE, source_folder

SIMULATED_FILE = "simulated.hdf5"


def obtain(params: Params, name: str) -> None:
    """Only a simulated file enters the stage's output, so DVC never copies or deletes the rest."""
    data, folder = params.data, source_folder(name)
    periodic = name in BENCHMARKS and BENCHMARKS[name].periodic
    with atomic_folder(folder) as draft:
        if local := data.local.get(name):
            path = Path(local.path)
            origin = f"the local file {path.name}"
            periodic = periodic if local.periodic is None else local.periodic
        elif data.source == "pdebench":
            benchmark = BENCHMARKS[name]
            path = DOWNLOADS / benchmark.file
            origin = f"PDEBench's published {benchmark.file}, MD5 {benchmark.md5}"
            download(benchmark.url, path, benchmark.md5)
        else:
            path = folder / SIMULATED_FILE
            origin = (
                f"simulated by OrthoSolver with seed {data.seed}, not PDEBench's published file"
            )
            count = for_dataset(params.active.size.trajectories, name, BENCHMARKS[name].dimensions)
            frames = data.frames_in + data.frames_out
            SIMULATORS[name](draft / SIMULATED_FILE, count, frames, data.seed)
        record = {"path": path.as_posix(), "origin": origin, "periodic": periodic}
        write_record(draft / SOURCE_FILE, RECORD_VERSION, record)
