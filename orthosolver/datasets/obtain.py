"""Simulate, download or find a dataset's file, and record which it was."""

from pathlib import Path

from orthosolver.config.schema import LocalFile, Params
from orthosolver.datasets.benchmarks import BENCHMARKS, PUBLISHED
from orthosolver.datasets.simulators.run import ORIGIN, simulate
from orthosolver.datasets.sources import Published, request_for
from orthosolver.utils.devices import use_device
from orthosolver.utils.files import atomic_folder, write_record
from orthosolver.utils.paths import RECORD_VERSION, SOURCE_FILE, source_folder

SIMULATED_FILE = "simulated.hdf5"


def obtain(params: Params, name: str) -> None:
    """Only a simulated file enters the stage's output, so DVC never copies or deletes the rest."""
    request, folder = request_for(params, name), source_folder(name)
    periodic = name in BENCHMARKS and BENCHMARKS[name].periodic
    if isinstance(request, LocalFile):
        path = Path(request.path)
        origin = f"the local {'folder' if path.is_dir() else 'file'} {path.absolute().name}"
    elif isinstance(request, Published):
        from orthosolver.datasets.published import fetch

        path, origin = fetch(PUBLISHED[name], request)
    else:
        path = folder / SIMULATED_FILE
        origin = ORIGIN.format(how=f"with seed {request.seed}")
        with atomic_folder(folder) as draft:
            simulate(
                name,
                draft / SIMULATED_FILE,
                trajectories=request.trajectories,
                frames=request.frames,
                seed=request.seed,
                device=use_device(request.device),
            )
    record: dict[str, object] = {"path": path.as_posix(), "origin": origin, "periodic": periodic}
    if not isinstance(request, LocalFile):
        record |= {"vectors": BENCHMARKS[name].vectors, "parameters": BENCHMARKS[name].parameters}
    write_record(folder / SOURCE_FILE, RECORD_VERSION, record)
