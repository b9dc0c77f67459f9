"""A solver's own files, through pyvista: XDMF, PVD and VTU, OpenFOAM, Exodus and Nek5000."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

from orthosolver.data.io.arrays import Arrays, Where, along, at_hand, lazy
from orthosolver.data.io.meshes import CELL
from orthosolver.data.metadata.mesh import COORDINATES, POINT, Mesh
from orthosolver.utils.errors import OrthoSolverError, one_line

# A series is one file that lists or holds every frame, and often has others beside it.
SERIES_SUFFIXES = (".pvd", ".xdmf", ".xmf", ".foam", ".e", ".exo", ".ex2", ".exii", ".nek5000")
FRAME_SUFFIXES = (".vtu", ".pvtu", ".vtp", ".vts", ".vtk")

_CONTROL = "system/controlDict"  # of an OpenFOAM case
_LINK = re.compile(r'(?:file|href|Source)="([^"]+)"|>\s*([^<>:\s]+):/')
_DERIVED = re.compile(r".* Magnitude|vtk.*|cellID")  # by VTK's readers, or by foamToVTK


def is_on_mesh(path: Path) -> bool:
    if path.is_dir():
        return (path / _CONTROL).is_file()
    return path.suffix.lower() in (*SERIES_SUFFIXES, *FRAME_SUFFIXES)


def files_beside(path: Path) -> list[Path]:
    """The other files and folders that hold a series' values."""
    suffix = path.suffix.lower()
    if suffix == ".foam":
        parts = r"constant|system|processors?\d+.*|[\d.e+-]+"
        return sorted(each for each in path.parent.iterdir() if re.fullmatch(parts, each.name))
    if suffix == ".nek5000":
        return sorted(path.parent.glob("*.f[0-9]*"))
    if suffix not in (".pvd", ".pvtu", ".xdmf", ".xmf"):
        return []
    names = {a or b for a, b in _LINK.findall(path.read_text(encoding="utf-8", errors="replace"))}
    found = sorted(each for name in names if (each := path.parent / name).is_file())
    return found + [part for each in found if each.suffix == ".pvtu" for part in files_beside(each)]


def pyvista_for(path: Path) -> ModuleType:
    try:
        import pyvista
    except ImportError:
        raise OrthoSolverError(f"{path}: mesh files need: pip install pyvista") from None
    return pyvista


def vtk_arrays(path: Path) -> Arrays:
    """An array for each field of floats, which reads a frame only when it is asked for."""
    series = _Series(path)
    first, times = series.frame(0), series.times
    source = first.field_data.get("source", [""])[0]
    arrays = [at_hand(str(path), "time", np.array(times))] * bool(times)
    for dimension, fields in ((POINT, first.point_data), (CELL, first.cell_data)):
        for name, values in fields.items():
            is_new = all(each.name != name for each in arrays)
            if values.dtype.kind == "f" and is_new and not _DERIVED.fullmatch(name):
                arrays.append(series.array(name, dimension, values).assign_attrs(source=source))
    series.frame(series.frames - 1)  # so that a mesh that moves is refused at once
    return Arrays.of(str(path), arrays, series.mesh)


class _Series:
    def __init__(self, path: Path) -> None:
        self._path, self._pyvista = path, pyvista_for(path)
        self.frame = functools.lru_cache(maxsize=1)(self._frame)
        with self._refusing():
            self._reader = self._opened()
            self.times = [*getattr(self._reader, "time_values", ())]
            self.frames = max(1, len(self.times))
            first = self._read(0)
            self.mesh = _mesh_of(first)
        self._is_timed = bool(self.times)
        stamps = [first.field_data[n][0] for n in ("TimeValue", "TIME") if n in first.field_data]
        self.times = self.times or stamps[:1]

    def array(self, name: str, dimension: str, like: np.ndarray) -> xr.DataArray:
        def read(where: Where) -> np.ndarray:
            times, rest = (where[0], where[1:]) if self._is_timed else (slice(1), where)
            frames = [values_at(number)[rest] for number in range(self.frames)[times]]
            return np.stack(frames) if self._is_timed else frames[0]

        def values_at(number: int) -> np.ndarray:
            frame = self.frame(number)
            if name not in (fields := frame.point_data if dimension == POINT else frame.cell_data):
                raise OrthoSolverError(f"{self._path}: frame {number} lacks the field `{name}`")
            return np.asarray(fields[name])

        components = like.shape[1:]
        names = [dimension, *(f"component_of_{count}" for count in components)]
        shape, roles = like.shape, ("x", "channel")[: like.ndim]
        if self._is_timed:
            shape, names, roles = (self.frames, *shape), ["time", *names], ("time", *roles)
        array = lazy(name, shape, like.dtype, read, names, source=str(self._path), roles=roles)
        if components not in ((2,), (3,)):
            return array
        return along(array, {array.ndim - 1: xr.DataArray([*COORDINATES[: components[0]]])})

    def _opened(self) -> Any:
        path = self._path
        if not (path.is_dir() or path.suffix.lower() == ".foam"):
            suffix = {".xmf": ".xdmf", ".ex2": ".exo"}.get(path.suffix.lower(), path.suffix.lower())
            return self._pyvista.get_reader(path, force_ext=suffix)
        reader = self._pyvista.POpenFOAMReader(path / _CONTROL if path.is_dir() else path)
        case = path if path.is_dir() else path.parent
        if (case / "processor0").is_dir() and len(reader.time_values) < 2:
            reader.case_type = "decomposed"
        reader.cell_to_point_creation = False  # its values are on the cells
        return reader

    def _frame(self, number: int) -> Any:
        with self._refusing():
            grid = self._read(number)
        is_same = grid.n_cells == len(self.mesh.counts)
        if not (is_same and np.array_equal(grid.points, self.mesh.source.points)):
            raise OrthoSolverError(
                f"{self._path}: its mesh changes in time, since frame {number} has other points "
                "than frame 0; interpolate the frames onto one fixed mesh"
            )
        return grid

    def _read(self, number: int) -> Any:
        """The domain as one grid, without the sets and patches on its boundary."""
        if self.frames > 1:
            self._reader.set_active_time_point(number)
        whole = self._reader.read()
        if not isinstance(whole, self._pyvista.MultiBlock):
            return whole.cast_to_unstructured_grid()
        inside = [name for name in ("internalMesh", "Element Blocks") if name in whole.keys()]  # noqa: SIM118
        return self._pyvista.MultiBlock([whole[inside[0]] if inside else whole]).combine()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """VTK logs what it cannot read, and goes on without it."""
        pyvista = self._pyvista
        try:
            with _quietly(), pyvista.vtk_verbosity("off"), pyvista.VtkErrorCatcher() as log:
                yield
            if log.error_events:
                raise ValueError(log.error_events[0].alert)
        except MemoryError:
            raise
        except Exception as error:  # each reader has its own type for damage
            raise OrthoSolverError(f"{self._path}: not a whole mesh ({one_line(error)})") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """The reader for Nek5000 prints from C++, which would spoil a command's output."""
    usual = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            yield
    finally:
        os.dup2(usual, 1)
        os.close(usual)


def _mesh_of(grid: Any) -> Mesh:
    if not grid.n_cells:
        raise ValueError("it has no cells")
    measures = grid.compute_cell_sizes().cell_data
    by_dimension = (np.abs(measures[name]) for name in ("Volume", "Area", "Length"))
    bare = grid.copy()
    bare.clear_data()
    nodes = np.asarray(grid.points, np.float64)
    if (volumes := next((each for each in by_dimension if each.any()), None)) is None:
        return Mesh(nodes, source=bare)  # its cells are only vertices
    counts = np.diff(grid.GetCells().GetOffsetsArray())
    corners, counts, kinds = (
        np.array(each, np.int64) for each in (grid.cell_connectivity, counts, grid.celltypes)
    )
    return Mesh(nodes, corners, counts, kinds, np.array(volumes), source=bare)
