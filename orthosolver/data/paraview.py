"""Write a prediction on a mesh as a series that ParaView opens: a PVD file that lists a VTU file
for each frame, in a folder beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from orthosolver.data.io import cf
from orthosolver.data.io.vtk import pyvista_for
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.predicted import Output
from orthosolver.utils.files import atomic, atomic_folder

SUFFIX = ".pvd"
POLYHEDRON, CONVEX_POINTS = 42, 41  # VTK's numbers; the first needs faces, which no model keeps


def folder_of(out: Path) -> Path:
    return out.with_name(f"{out.stem}_frames")


class SeriesWriter:
    """Several runs are parts of one series. Its times count the steps ahead, unless all runs have
    the same."""

    def __init__(
        self, folder: Path, mesh: Mesh, fields: Sequence[Output], times: Sequence[Coordinate]
    ) -> None:
        self._folder, self._fields, self._grid = folder, fields, _grid(mesh, folder)
        self._grid.field_data["source"] = [cf.PREDICTED]
        self._arrays = self._grid.cell_data if mesh.on_cells else self._grid.point_data
        self._times, self.listing = np.asarray(times[0].values), ElementTree.Element("Collection")
        if not all(np.array_equal(np.asarray(each.values), self._times) for each in times):
            self._times = np.arange(1, len(self._times) + 1)

    def write_frame(
        self, first: int, frame: int, values: Float[np.ndarray, "run point channel"]
    ) -> None:
        for run, own in enumerate(values, start=first):
            for field in self._fields:
                columns = [np.nan * own[:, 0] if c is None else own[:, c] for c in field.columns]
                self._arrays[field.name] = np.stack(columns, axis=1).squeeze()
            self._grid.save(path := self._folder / f"run{run}_frame{frame:05}.vtu")
            entry = {"timestep": repr(self._times[frame].item()), "part": str(run)}
            file = f"{self._folder.name}/{path.name}"
            ElementTree.SubElement(self.listing, "DataSet", entry, file=file)


@contextmanager
def series_writer(
    out: Path, mesh: Mesh, fields: Sequence[Output], times: Sequence[Coordinate]
) -> Iterator[SeriesWriter]:
    with atomic(out) as draft, atomic_folder(folder_of(out)) as folder:
        yield (writer := SeriesWriter(folder, mesh, fields, times))
        root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        root.extend([ElementTree.Comment(cf.PREDICTED), writer.listing])
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)


def _grid(mesh: Mesh, out: Path) -> Any:
    pyvista = pyvista_for(out)
    if mesh.source is not None:
        return mesh.source.copy()
    if not len(mesh.counts):
        return pyvista.PolyData(mesh.nodes).cast_to_unstructured_grid()
    cells = np.insert(mesh.corners, mesh.counts.cumsum() - mesh.counts, mesh.counts)
    kinds = np.where(mesh.kinds == POLYHEDRON, CONVEX_POINTS, mesh.kinds).astype(np.uint8)
    return pyvista.UnstructuredGrid(cells, kinds, mesh.nodes)
