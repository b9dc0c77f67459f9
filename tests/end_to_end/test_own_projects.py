"""Projects that `init` makes for files from elsewhere, run as their users run them."""

import json
import re
import sys

import h5py
import numpy as np
import xarray as xr

from tests.helpers import ROOT, waves, write_groups, write_params
from tests.repository import run

ABSENT = ("cftime", "filelock", "hdf5plugin", "netCDF4", "requests", "zarr")


def test_the_tutorial_on_sea_temperatures(tmp_path):
    text = (ROOT / "docs/tutorials/sea-temperature.md").read_text()
    printed, text = "", text.replace("exp run -S", "exp run -S train.steps=10 -S")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        printed += run(tmp_path, *{"python": ["python"], "sh": ["sh", "-e"]}[language], "-c", code)

    assert "38 frames in all" in printed
    metrics = json.loads((tmp_path / "reports" / "metrics.json").read_text())["sea"]
    assert metrics["persistence"]["skill_persistence"] == 0
    assert 0 < metrics["orthosolver"]["anomaly_correlation"] < 1
    assert r"RMSE of surface\_temperature (K)" in (tmp_path / "reports" / "report.md").read_text()
    assert 0.1 < float(re.search(r"RMSE: (\S+) K", printed)[1]) < 3
    source, later = (xr.load_dataset(tmp_path / f) for f in ("ostia_monthly.nc", "later.nc"))
    assert later.surface_temperature.shape == (1, 3, 432, 18)
    assert (
        later.surface_temperature[0, -1].isnull().sum()
        == source.surface_temperature[0].isnull().sum()
        > 0
    )
    assert list(later.time.dt.strftime("%Y-%m-%d")) == ["2010-10-16", "2010-11-16", "2010-12-16"]


def test_dvc_notices_a_change_behind_a_link_to_a_virtual_dataset(tmp_path):
    values, project = waves()[..., 0], tmp_path / "project"
    layout = h5py.VirtualLayout(values.shape, "f4")
    layout[:] = h5py.VirtualSource("part.h5", "u", values.shape)
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["u"] = values
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("u", layout)
    with h5py.File(tmp_path / "top.h5", "w") as file:
        file["u"] = h5py.ExternalLink("virtual.h5", "u")
    run(tmp_path, "orthosolver", "init", "project", "--data", "top.h5", "--axes", "sample,time,x")

    def mean():
        run(project, "dvc", "repro", "preprocess")
        description = project / "data" / "prepared" / "mine" / "description.json"
        return json.loads(description.read_text())["statistics"]["mean"][0]

    before = mean()
    assert "up to date" in run(project, "dvc", "status", "preprocess")
    with h5py.File(tmp_path / "part.h5", "r+") as file:
        file["u"][:] = values + 1
    np.testing.assert_allclose(mean(), before + 1)


def test_the_stages_need_no_library_of_other_formats_for_pdebenchs(tmp_path):
    write_params(tmp_path, {"baselines": [], "ablate": {"K": [], "drop": []}})
    write_groups(tmp_path / "waves.h5", waves())
    with h5py.File(tmp_path / "waves.h5", "r+") as file:
        file.update({"0000/grid/x": np.arange(32) / 32, "0000/grid/t": np.arange(5) / 2})
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
        f"sys.modules.update(dict.fromkeys({ABSENT}))\n"
        "import pathlib; from orthosolver.config.params import load_params\n"
        "from stages import check, download, evaluate, preprocess, report, train\n"
        "params = load_params(pathlib.Path('params.yaml'))\n"
        "for stage in (download, preprocess): stage.main(params, 'waves')\n"
        "train.main(params, 'waves', 0); evaluate.main(params, 'waves')"
    )
    run(tmp_path, sys.executable, "-c", code)
    scores = json.loads((tmp_path / "data/results/waves/main/scores.json").read_text())
    assert scores["data"]["clock"]["step"] == 0.5
    assert scores["data"]["axes"][0]["spacing"] == 1 / 32
