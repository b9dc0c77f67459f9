"""Meshes: as arrays and as solvers' files, in both forms, and through the commands."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import pyvista
import torch
from scipy.spatial import Delaunay

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.cli import main
from orthosolver.config.params import load_params
from orthosolver.data.io import open_trajectories
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.neighbours import derivatives, neighbours_at
from orthosolver.evaluation.canvas import Canvas
from tests.helpers import read_all, sample, surrogate
from tests.stages import run_stages

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")

QUICK = {"steps": 2, "frames_read": 1, "width": 8, "verbose": False}


def triangulated(x, y):
    points = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    return points, Delaunay(points @ [[1, 0], [1e-3, 1]]).simplices


def square(side=9):
    points, cells = triangulated(*[np.linspace(0, 1, side)] * 2)
    sides = points[cells[:, 1:]] - points[cells[:, :1]]
    return points**1.3, cells[np.abs(np.linalg.det(sides)) > 1e-9]


POINTS, CELLS = square()


def drifting(points, runs=8, frames=8, seed=0):
    """(run, time, point, 1)."""
    a, b, c = np.random.default_rng(seed).normal(size=(3, runs, 1, 1))
    x, y = points[:, 0] - 0.05 * np.arange(frames)[:, None], points[:, 1]
    return (2 * a * np.sin(3 * x) + b * np.cos(3 * x) + 0.5 * c * np.cos(3 * y + x))[..., None]


def write_series(path, values, on_cells=False, moved=0):
    grid = pyvista.UnstructuredGrid(
        {pyvista.CellType.TRIANGLE: CELLS}, np.c_[POINTS, 0 * POINTS[:, 0]]
    )
    rows = ""
    for number, frame in enumerate(values):
        (grid.cell_data if on_cells else grid.point_data)["dye"] = frame[:, 0]
        grid.translate((moved * number, 0, 0)).save(
            path.with_name(name := f"{path.stem}{number}.vtu")
        )
        rows += f'<DataSet timestep="{number / 2}" file="{name}"/>'
    path.write_text(f'<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>')
    return path


def test_the_sizes_add_up_to_the_domain_however_the_arrays_are_kept():
    for points, cells in ((POINTS, CELLS), (POINTS.T, CELLS.T + 1.0)):
        assert Mesh.of(points, cells, "").sizes.sum() == pytest.approx(1)
    cube = np.array([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0]] * 2) + np.repeat([0, 3], 4)[
        :, None
    ] * [0, 0, 1]
    assert Mesh.of(cube, [[*range(8)]], "").sizes == pytest.approx([0.75] * 8)


def test_the_stencil_has_the_exact_derivatives_of_a_quadratic():
    near = neighbours_at(Mesh.of(POINTS, CELLS, ""), 0, 12)
    weights, (x, y) = derivatives(POINTS[near] - POINTS[:, None]), POINTS.T

    def terms(field):
        return np.einsum("ptn,pn->tp", weights, field[near])

    inside = ((POINTS > 0.2) & (POINTS < 0.9)).all(axis=1)
    unit = terms(x)[0, inside].mean()
    found = terms(x * y + 2 * x * x)[:, inside] / [[unit], [unit], [2 * unit**2], [1]]
    true = np.array([y + 4 * x, x, 0 * x + 1, 0 * x])[:, inside]
    np.testing.assert_allclose(found, true, atol=0.03)


def test_refining_a_part_of_the_mesh_leaves_the_modes_as_they_are():
    even = np.linspace(0, 1, 17)
    found = []
    for x in (even, np.union1d(even, np.linspace(0, 0.25, 33))):
        points, cells = triangulated(x, even)
        model = orthosolver.fit(
            drifting(points), points=points, cells=cells, model="compact", K=3, depth=0, **QUICK
        )
        modes = model.decode(torch.eye(3)) - model.decode(torch.zeros(3))
        found.append((model.energy, modes[:, np.isin(points[:, 0], even), 0].detach()))
    (energy, modes), (finer_energy, finer_modes) = found
    torch.testing.assert_close(energy, finer_energy, atol=2e-3, rtol=0)
    assert torch.cosine_similarity(modes, finer_modes).abs().min() > 0.999


def test_the_field_form_learns_from_its_neighbours_and_its_score_weighs_by_size(tmp_path):
    settings = QUICK | {"steps": 80, "width": 16, "K": 2, "floor": "none", "batch_size": 4}
    model = orthosolver.fit(drifting(POINTS, 20), points=POINTS, cells=CELLS, **settings)
    model.save(tmp_path / "model.safetensors")
    new, sizes = drifting(POINTS, 3, seed=1), Mesh.of(POINTS, CELLS, "").sizes[:, None]
    frames = orthosolver.load(tmp_path / "model.safetensors").rollout(new[:, :4], 4).numpy()
    missed, size = (
        np.sqrt((e**2 * sizes).sum(axis=(1, 2, 3))) for e in (frames - new[:, 4:], new[:, 4:])
    )
    scores = orthosolver.evaluate(model, new)
    assert scores["rel_l2"] == pytest.approx((missed / size).mean(), rel=1e-3)
    assert scores["rel_l2"] < 0.4 * scores["persistence_rel_l2"]


@pytest.mark.parametrize("name", ["resnet", "meshgraphnets", "transolver", "gnot"])
def test_the_networks_for_meshes_train_on_a_bare_cloud(name):
    model = orthosolver.fit(drifting(POINTS), points=POINTS, model=name, floor="none", **QUICK)
    scores = model.scores["validation"]
    assert scores["rel_l2"] < 2 * scores["persistence_rel_l2"]


@pytest.mark.parametrize("on_cells", [False, True])
def test_a_series_goes_through_the_commands_and_back_to_paraview(tmp_path, monkeypatch, on_cells):
    monkeypatch.chdir(tmp_path)
    values = drifting(POINTS[CELLS].mean(axis=1) if on_cells else POINTS, 1, 30)[0]
    np.testing.assert_array_equal(
        read_all(write_series(Path("dye.pvd"), values, on_cells))[0], values
    )
    main(
        [
            "train",
            "dye.pvd",
            "--out",
            "m.safetensors",
            "--steps",
            "2",
            "--set",
            "width=8",
            "--set",
            "frames_read=1",
        ]
    )
    for _ in range(2):  # the second replaces the first
        main(
            [
                "predict",
                "m.safetensors",
                "dye.pvd",
                "--steps",
                "2",
                "--interval",
                "0.9",
                "--out",
                "later.pvd",
            ]
        )
    reader, model = pyvista.get_reader("later.pvd"), orthosolver.load("m.safetensors")
    first = reader.read()[0]
    fields = first.cell_data if on_cells else first.point_data
    assert (reader.time_values, {*fields.keys()}) == ([15, 15.5], {"dye", "dye_low", "dye_high"})
    np.testing.assert_allclose(fields["dye"], model.rollout(values[None], 1).ravel(), atol=1e-5)
    for command in (
        "evaluate m.safetensors later.pvd",
        "predict m.safetensors dye.pvd --steps 1 --out dye.pvd",
    ):
        with pytest.raises(SystemExit, match=r"is a forecast|dye\.pvd: "):
            main(command.split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cells": CELLS + 5}, "`cells` names point 85, and there are 81"),
        ({"points": POINTS[1:], "cells": None}, "81 points, but its mesh has 80|state `axes`"),
        ({"model": "fno"}, "fno needs a grid"),
        ({"patch": 2}, "needs a grid, and must be 1"),
    ],
)
def test_what_cannot_work_on_a_mesh_is_refused(settings, message):
    with pytest.raises(OrthoSolverError, match=message):
        orthosolver.fit(drifting(POINTS), **{"points": POINTS, "cells": CELLS} | QUICK | settings)


def test_a_mesh_that_moves_is_refused(tmp_path):
    with pytest.raises(OrthoSolverError, match="its mesh changes in time"):
        read_all(write_series(tmp_path / "dye.pvd", drifting(POINTS)[0], moved=0.1))


@pytest.mark.parametrize(
    ("name", "field", "block"),
    [
        ("mug.e", "convected", "Element Blocks"),
        ("dolfinx/no_checkpoint.xdmf", None, None),
        ("nek5000/eddy_uv.nek5000", "Pressure", None),
        ("OpenFOAM.zip", "p", "internalMesh"),
    ],
)
def test_files_that_others_made_are_read_as_they_are(tmp_path, name, field, block):
    path = sample(f"meshes/formats/{name}")
    if path.suffix == ".zip":
        shutil.unpack_archive(path, tmp_path)
        path = next(tmp_path.rglob("cavity/*.foam"))
    reader = pyvista.get_reader(path)
    reader.set_active_time_point(len(reader.time_values) - 1)
    last = reader.read()
    last = pyvista.MultiBlock([last[block] if block else last]).combine()
    with open_trajectories(path, None) as file:
        field = field or file.channels[0]
        assert (file.frames, len(file.mesh.counts)) == (len(reader.time_values), last.n_cells)
        found = file.read(0, (slice(-1, None),))[0, :, file.channels.index(field)]
        fields = last.cell_data if file.mesh.on_cells else last.point_data
        np.testing.assert_allclose(found, fields[field], rtol=1e-6)


def test_a_picture_is_blank_exactly_where_the_mesh_has_a_hole():
    is_hole = (np.abs(POINTS[CELLS].mean(axis=1) - 0.5) < 0.15).all(axis=1)
    mesh = Mesh.of(POINTS, CELLS[~is_hole], "")
    canvas = Canvas._of_mesh(surrogate().config.data, mesh)
    assert canvas.is_blank.mean() == pytest.approx(1 - mesh.volumes.sum(), rel=0.03)


def test_a_new_project_on_a_mesh_runs_through_every_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("dye.npz", dye=drifting(POINTS, frames=4)[..., 0])
    np.save("points.npy", POINTS)
    np.savetxt("cells.csv", CELLS, "%d", ",")
    main(["init", ".", "--data", "dye.npz", "--points", "points.npy", "--cells", "cells.csv"])
    params = load_params(Path("params.yaml"))
    params = replace(params, train={"steps": 2, "floor": "none"}, encoding={"frames_read": 1})
    metrics, text = run_stages(params)
    assert {"orthosolver", "meshgraphnets", "resnet"} < metrics["mine"].keys()
    assert "on a mesh of 81 points in 2D" in text
