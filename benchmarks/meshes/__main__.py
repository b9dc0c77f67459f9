"""Train on meshes beside the peers: a dye, a cylinder's wake, and a mesh of 100,000 nodes."""

from functools import partial
from pathlib import Path

from benchmarks import runner
from benchmarks.meshes import large, runs

if __name__ == "__main__":
    parser = runner.parser(__doc__)
    parser.add_argument("--kratos", type=Path, help="a folder with EZyRB's cylinder, as .npy files")
    flags = parser.parse_args()
    parts = {"dye": runs.on_dye, "cylinder": runs.on_cylinder, "large": large.measure}
    parts |= {"kratos": partial(runs.on_kratos, flags.kratos)} if flags.kratos else {}
    runner.run("meshes", parts, flags)
