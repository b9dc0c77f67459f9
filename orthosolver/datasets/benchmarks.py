"""The problems that come with the package, and the published file of each that has one."""

from dataclasses import dataclass

DATAVERSE = "https://darus.uni-stuttgart.de/api/access/datafile"


@dataclass(frozen=True)
class PublishedFile:
    name: str
    id: int
    md5: str

    def url(self, mirror: str | None) -> str:
        return f"{mirror.rstrip('/')}/{self.name}" if mirror else f"{DATAVERSE}/{self.id}"


@dataclass(frozen=True)
class Benchmark:
    """An equation, in the file of simulate/ that has its key for a name."""

    frames: int  # of a whole trajectory
    dimensions: int = 1
    periodic: bool = True
    vectors: tuple[tuple[str, ...], ...] = ()  # beside those whose names say so, such as Vx
    parameters: tuple[str, ...] = ()


BENCHMARKS = {
    "advection": Benchmark(frames=201),
    "burgers": Benchmark(frames=201, vectors=(("u",),)),
    "ns1d": Benchmark(frames=101),
    "diffusion_sorption": Benchmark(frames=101, periodic=False),
    "reaction1d": Benchmark(frames=101),
    "ns2d": Benchmark(frames=21, dimensions=2),
    "reaction2d": Benchmark(frames=101, dimensions=2, periodic=False),
    "inflow": Benchmark(frames=101, periodic=False, parameters=("mu1", "mu2")),
    "wake": Benchmark(301, 2, periodic=False, vectors=(("u", "v"),), parameters=("Re",)),
    "cylinder": Benchmark(frames=241, periodic=False, parameters=("Re",)),  # a mesh has one axis
    "ks": Benchmark(frames=201, vectors=(("u",),)),
    "kdv": Benchmark(frames=101),
}

_GAS = "the compressible Navier-Stokes equations, with shear and bulk viscosities of 0.01"
_WAKE = "the incompressible Navier-Stokes equations, past a cylinder in a channel"
IN_WORDS = {
    "advection": "the advection equation, u_t + 0.1 u_x = 0",
    "burgers": "Burgers' equation, u_t + u u_x = (0.001 / π) u_xx",
    "ns1d": _GAS,
    "diffusion_sorption": "diffusion that is slowed by Freundlich sorption, u_t = D / R(u) u_xx",
    "reaction1d": "Fisher's equation, u_t = 0.5 u_xx + u (1 - u)",
    "ns2d": f"{_GAS}, at Mach 0.1",
    "reaction2d": "the FitzHugh-Nagumo equations, with diffusivities of 0.001 and 0.005",
    "inflow": "Burgers' equation with the inflow mu1, u_t + u u_x = 0.02 exp(mu2 x)",
    "wake": _WAKE,
    "cylinder": _WAKE,
    "ks": "the Kuramoto-Sivashinsky equation, u_t + u u_x + u_xx + u_xxxx = 0",
    "kdv": "the Korteweg-de Vries equation, u_t + u u_x + u_xxx = 0",
}

# The paper's seven are PDEBench's (Takamoto et al., 2022; DOI 10.18419/darus-2986).
PUBLISHED = {
    "advection": PublishedFile(
        "1D_Advection_Sols_beta0.1.hdf5", 255672, "b4be2fc3383f737c76033073e6d2ccfb"
    ),
    "burgers": PublishedFile(
        "1D_Burgers_Sols_Nu0.001.hdf5", 268190, "44cb784d5a07aa2b1c864cabdcf625f9"
    ),
    "ns1d": PublishedFile(
        "1D_CFD_Rand_Eta0.01_Zeta0.01_periodic_Train.hdf5",
        164672,
        "2fdd00138f1d7abc794fb953021a9f43",
    ),
    "diffusion_sorption": PublishedFile(
        "1D_diff-sorp_NA_NA.h5", 133020, "9d466d1213065619d087319e16d9a938"
    ),
    "reaction1d": PublishedFile(
        "ReacDiff_Nu0.5_Rho1.0.hdf5", 133177, "69a429239778d529cd419ed5888ea835"
    ),
    "ns2d": PublishedFile(
        "2D_CFD_Rand_M0.1_Eta0.01_Zeta0.01_periodic_128_Train.hdf5",
        164687,
        "5b21dcccaef4d2145ca579a71153c580",
    ),
    "reaction2d": PublishedFile(
        "2D_diff-react_NA_NA.h5", 133017, "b8d0b86064193195ddc30c33be5dc949"
    ),
}
