"""What `--out` may replace, and what a training that is stopped leaves behind."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import orthosolver
from orthosolver.cli import main, outputs
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.scratch import temporary_folder
from tests.helpers import ROOT, forecaster, waves

RUNS = waves(3, grid=(8,))[..., 0]
AXES = "--axes sample,time,x"
COMMANDS = {
    "train": f"train FILE {AXES} --steps 1",
    "predict": f"predict m.safetensors FILE {AXES} --steps 1",
    "calibrate": f"predict m.safetensors runs.npy {AXES} --steps 1 --interval 0.9 --calibrate FILE",
    "report": f"report m.safetensors FILE {AXES}",
    "simulate": "simulate advection --frames 2 --start-from FILE",
    "export": "export m.safetensors",
}


@pytest.fixture
def files(project):
    forecaster(channels=1).save("m.safetensors")
    np.save("runs.npy", RUNS)
    with h5py.File("data.h5", "w") as file:
        file["u"] = RUNS
    with h5py.File("link.h5", "w") as file:
        file["u"] = h5py.ExternalLink("data.h5", "u")
    with h5py.File("virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(RUNS.shape, RUNS.dtype)
        layout[:] = h5py.VirtualSource("link.h5", "u", RUNS.shape)
        file.create_virtual_dataset("u", layout)
    Path("symbolic.h5").symlink_to("data.h5")


def run(command, file, out):
    main([*COMMANDS[command].replace("FILE", file).split(), "--out", *out.split()])


@pytest.mark.parametrize("command", [*COMMANDS][:-1])
def test_not_even_force_replaces_what_the_input_links_to(files, command):
    for file in ("link.h5", "virtual.h5", "symbolic.h5"):
        with pytest.raises(SystemExit, match=r"data.h5: (holds data of the|is also an) input"):
            run(command, file, "data.h5 --force")


@pytest.mark.filterwarnings("ignore")
def test_nothing_is_written_into_a_zarr_store_that_is_read(files):
    xr.Dataset({"u": (("sample", "time", "x"), RUNS)}).to_zarr("runs.zarr")
    with pytest.raises(SystemExit, match="is inside the input"):
        run("predict", "runs.zarr", "runs.zarr/u/zarr.json --force")
    Path("runs.zarr/u").rename("elsewhere")
    Path("runs.zarr/u").symlink_to("../elsewhere")
    with pytest.raises(SystemExit, match="holds data of the input"):
        run("predict", "runs.zarr", "elsewhere/zarr.json --force")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_of_another_kind_is_kept(files, command):
    Path("notes.pt2").write_text("mine")
    for out in ("data.h5", "notes.pt2"):
        with pytest.raises(SystemExit, match=f"{out}: exists, and is no .* --force"):
            run(command, "runs.npy", out)


def test_force_replaces_it_and_an_earlier_output_needs_none(files):
    run("predict", "runs.npy", "data.h5 --force")
    run("predict", "runs.npy", "data.h5")
    assert xr.load_dataset("data.h5").u.shape == (3, 1, 8)


def test_each_kind_knows_its_own_files_alone(files):
    run("report", "runs.npy", "page.html")
    main(["simulate", "advection", "--trajectories", "1", "--frames", "2", "--out", "new.h5"])
    stored = ROOT / "tests" / "stored"
    own = {
        Path("page.html"): outputs.PAGE,
        Path("new.h5"): outputs.SIMULATION,
        Path("m.safetensors"): outputs.MODEL,
        stored / "version1/fno.safetensors": outputs.MODEL,
        stored / "version4/predicted.nc": outputs.PREDICTION,
        stored / "version6/checkpoint.safetensors": None,
        stored / "version4/rollouts.safetensors": None,
    }
    for path, wanted in own.items():
        for kind in {*filter(None, own.values()), outputs.EXPORT}:
            refused = pytest.raises(OrthoSolverError, match=f"exists, and is no {kind.name}")
            with nullcontext() if kind is wanted else refused:
                outputs.require_free(path, kind, [], force=False)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_temporary_folder_goes_however_its_process_ends(tmp_path, monkeypatch, ending):
    script = (
        "import signal\nfrom orthosolver.utils.scratch import temporary_folder\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"  # as it is not under nohup
        "with temporary_folder() as folder:\n"
        f"    (folder / 'train.npy').touch()\n    signal.raise_signal(signal.{ending})"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", script], env=environment, cwd=ROOT)
    assert ended.returncode == -getattr(signal, ending)
    assert bool([*tmp_path.rglob("*")]) == (ending == "SIGKILL")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with temporary_folder() as one, temporary_folder():
        assert one.exists()
    assert not [*tmp_path.iterdir()]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_fit_keeps_its_copy_of_the_data_in_such_a_folder(tmp_path, monkeypatch):
    class Probe(orthosolver.OrthoSolver):
        def __init__(self, in_channels, out_channels, periodic):
            assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
            assert [*tmp_path.glob(".partial-*/**/train.npy")]
            raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        orthosolver.fit(waves(), model=Probe, steps=1)
    assert not [*tmp_path.rglob("*.npy")]
