"""Flow past a cylinder on a triangulation: case 2D-2 of Schäfer and Turek (1996), at any Reynolds
number. Lengths are in diameters, and speeds in the mean speed of the inflow.

scikit-fem assembles Taylor-Hood elements. Time goes by the second-order pressure correction of
Guermond, Minev and Shen (2006), with explicit convection. A frame has the values at the vertices.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int

from orthosolver.datasets.simulators.equation import Centres, Equation, Start
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, PerSample

LENGTH, HEIGHT, CENTRE, RADIUS = 22, 4.1, 2, 0.5
AROUND, RINGS = 48, 11  # points on each ring about the cylinder
FINE_UNTIL, FINE, COARSE = 8, 0.2, 0.4  # the spacing, which widens towards the outlet
FRAME_INTERVAL, STEPS_PER_FRAME = 1 / 6, 32  # a frame is about a twentieth of a period
SETTLING_FRAMES = 200


def _vertices() -> Float[np.ndarray, "point 2"]:
    radii = RADIUS * (1 + 0.87 * 2 * np.pi / AROUND) ** np.arange(RINGS)
    angles = 2 * np.pi / AROUND * (np.arange(AROUND) + np.arange(RINGS)[:, None] / 2)
    rings = CENTRE * (1 + 1j) + radii[:, None] * np.exp(1j * angles)
    columns = [0.0]
    while columns[-1] < LENGTH:
        columns.append(columns[-1] + 0.87 * _spacing(columns[-1]))
    lattice = []
    for number, x in enumerate(np.multiply(columns, LENGTH / columns[-1])):
        ends = np.linspace(0, HEIGHT, 1 + round(HEIGHT / _spacing(x)))
        staggered = np.concatenate([[0], (ends[1:] + ends[:-1]) / 2, [HEIGHT]])
        lattice += [*(x + 1j * (staggered if number % 2 else ends))]
    outside = [each for each in lattice if abs(each - CENTRE * (1 + 1j)) > radii[-1] + 0.6 * FINE]
    every = np.concatenate([rings.ravel(), outside])
    return np.stack([every.real, every.imag], axis=1)


def _spacing(x: float) -> float:
    return float(np.interp(x, (FINE_UNTIL, LENGTH), (FINE, COARSE)))


VERTICES = _vertices()


def mesh() -> tuple[Float[np.ndarray, "point 2"], Int[np.ndarray, "cell 3"]]:
    from scipy.spatial import Delaunay

    # Sheared a little, so that no four points lie on a circle, and rounding decides no edge.
    triangles = Delaunay(VERTICES @ [[1, 0], [2**-10, 1]]).simplices
    sides = VERTICES[triangles[:, 1:]] - VERTICES[triangles[:, :1]]
    is_kept = (triangles >= AROUND).any(axis=1) & (np.abs(np.linalg.det(sides)) > 1e-9)
    return VERTICES, triangles[is_kept]


def draw(x: Centres, rng: np.random.Generator) -> Start:
    """The parabola, led round the cylinder, with an eddy behind that which starts the shedding."""
    eddy = np.array([CENTRE + rng.uniform(1.5, 2.5), CENTRE])

    def stream(places: np.ndarray) -> np.ndarray:
        flux = np.polyval(
            [-2 / HEIGHT**2, 3 / HEIGHT, 0, 0], [places[:, 1], 0 * places[:, 1] + CENTRE]
        )
        swirl = 0.5 * np.exp(-2 * np.square(places - eddy).sum(axis=1))
        gap = np.linalg.norm(places - CENTRE, axis=1) - RADIUS
        return np.asarray((flux[0] - flux[1] + swirl) * -np.expm1(-2 * gap**2))

    along_x, along_y = (stream(VERTICES + d) - stream(VERTICES - d) for d in 1e-4 * np.eye(2))
    return np.stack([along_y / 2e-4, -along_x / 2e-4, 0 * along_x], axis=-1)


def evolve(start: Field, Re: PerSample) -> Iterator[Field]:
    """The first frame is from after the shedding has set in. It runs on the CPU."""
    if not find_spec("skfem"):
        raise OrthoSolverError("cylinder: its simulator needs: pip install scikit-fem")
    runs = (_steps(own, 1 / n) for own, n in zip(start.cpu().numpy(), Re.tolist(), strict=True))
    first = SETTLING_FRAMES * STEPS_PER_FRAME
    for frames in zip(*(islice(each, first, None, STEPS_PER_FRAME) for each in runs), strict=True):
        yield torch.from_numpy(np.stack(frames))


def _inflow(y: np.ndarray) -> np.ndarray:
    return np.asarray(6 * y * (HEIGHT - y) / HEIGHT**2)


def _steps(start: Start, viscosity: float) -> Iterator[Start]:
    import skfem
    from scipy import sparse
    from skfem.models import laplace, mass

    triangles = skfem.MeshTri(*(np.ascontiguousarray(each.T) for each in mesh()))
    speeds = skfem.Basis(triangles, skfem.ElementTriP2(), intorder=4)
    pressures, dt = speeds.with_element(skfem.ElementTriP1()), FRAME_INTERVAL / STEPS_PER_FRAME
    value, *slopes = _at_quadrature(speeds)
    weights = sparse.diags_array(speeds.dx.ravel())
    integral, inertia = (value.T @ weights).tocsr(), mass.assemble(speeds) / dt
    divergence = [(_at_quadrature(pressures)[0].T @ weights @ each).tocsr() for each in slopes]

    is_outlet = triangles.p[0, triangles.facets].min(axis=0) > LENGTH - 1e-9
    walls = speeds.get_dofs(np.setdiff1d(triangles.boundary_facets(), np.flatnonzero(is_outlet)))
    held, (x, y) = np.zeros((speeds.N, 2)), speeds.doflocs
    held[x == 0, 0] = _inflow(y[x == 0])
    momentum = _solver(1.5 * inertia + viscosity * laplace.assemble(speeds), walls.all(), held)
    outlet, zero = pressures.get_dofs(np.flatnonzero(is_outlet)).all(), np.zeros(pressures.N)
    poisson = _solver(laplace.assemble(pressures), outlet, zero)

    def convection(u: np.ndarray) -> Any:
        at = value @ u
        return integral @ (at[:, :1] * (slopes[0] @ u) + at[:, 1:] * (slopes[1] @ u))

    u = before = np.concatenate([start, start[triangles.facets].mean(axis=0)])[:, :2]
    p, correction, earlier, carried = zero, zero, zero, convection(u)
    while True:
        guess, now = p + (4 * correction - earlier) / 3, convection(u)
        force = np.stack([each.T @ guess for each in divergence], axis=1) - 2 * now + carried
        before, u, carried = u, momentum(inertia @ (2 * u - before / 2) + force), now
        spread = divergence[0] @ u[:, 0] + divergence[1] @ u[:, 1]
        earlier, correction = correction, poisson(-1.5 / dt * spread)
        p = p + correction
        yield np.column_stack([u[: len(p)], p])


def _at_quadrature(basis: Any) -> list[Any]:
    """The matrices that give a function's values there, and its derivatives along x and y."""
    from scipy import sparse

    parts = np.array([[np.asarray(each), *each.grad] for (each,) in basis.basis])
    places = np.arange(basis.dx.size).reshape(basis.dx.shape)
    where = [each.ravel() for each in np.broadcast_arrays(places, basis.element_dofs[..., None])]
    return [sparse.csr_array((each.ravel(), (where[0], where[1]))) for each in parts.swapaxes(0, 1)]


def _solver(matrix: Any, fixed: np.ndarray, values: np.ndarray) -> Any:
    """For unknowns that keep their `values` at the `fixed` places."""
    from scipy.sparse.linalg import splu

    free = np.setdiff1d(np.arange(len(values)), fixed)
    options = {"SymmetricMode": True}
    factors = splu(matrix[free][:, free].tocsc(), "MMD_AT_PLUS_A", 0, options=options)
    known = values.copy()
    known[free] = 0
    offset = (matrix @ known)[free]

    def solve(right: np.ndarray) -> np.ndarray:
        solution = known.copy()
        solution[free] = factors.solve(right[free] - offset)
        return solution

    return solve


EQUATION = Equation(
    layout="plain",
    channels=("u", "v", "p"),
    domain=(0, LENGTH),
    grid=(len(VERTICES),),
    frame_interval=FRAME_INTERVAL,
    draw=draw,
    evolve=evolve,
    dtype=torch.float64,
    batch=1,
    stream=11,
    parameters={"Re": (70, 160)},
    keeps_start=False,
    mesh=mesh,
)
