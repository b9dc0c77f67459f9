"""The networks that come with the package. A new one is a file in baselines/ and a line here."""

from dataclasses import dataclass

_SIZE = ("width", "depth")
_SPECTRAL = (*_SIZE, "fourier_modes")
_LAYERS = (*_SPECTRAL, "local_taps", "dilations", "stencil")
_ATTENTION = (*_SIZE, "heads")


@dataclass(frozen=True)
class Architecture:
    """A class, imported only on use so that a stage depends on just the network it trains."""

    title: str
    name: str
    required: tuple[str, ...]  # keys of its section in params.yaml
    optional: tuple[str, ...] = ()

    @property
    def settings(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)


ARCHITECTURES = {
    "orthosolver": Architecture(
        "OrthoSolver", "OrthoSolver", (*_LAYERS, "bounded"), ("solver_width", "solver_depth")
    ),
    "fno": Architecture("FNO", "FNO", _SPECTRAL),
    "ffno": Architecture("F-FNO", "FFNO", _LAYERS),
    "mwt": Architecture("MWT", "MWT", _SPECTRAL),
    "gnot": Architecture("GNOT", "GNOT", _ATTENTION),
    "factformer": Architecture("FactFormer", "FactFormer", _ATTENTION),
    "erwin": Architecture("Erwin", "Erwin", (*_ATTENTION, "tokens")),
    "upt": Architecture("UPT", "UPT", (*_ATTENTION, "tokens", "window")),
    "unet": Architecture("U-Net", "UNet", _SIZE),
    "ufno": Architecture("U-FNO", "UFNO", _SPECTRAL),
    "uno": Architecture("U-NO", "UNO", ("width", "fourier_modes")),
    "lsm": Architecture("LSM", "LSM", (*_ATTENTION, "tokens", "window")),
    "transolver": Architecture("Transolver", "Transolver", (*_ATTENTION, "tokens")),
    "transolver_plus": Architecture("Transolver++", "TransolverPlus", (*_ATTENTION, "tokens")),
    "pod": Architecture("POD", "POD", (*_SIZE, "rank")),
    "pod_deeponet": Architecture("POD-DeepONet", "PODDeepONet", (*_SIZE, "rank")),
    "dmd": Architecture("DMD", "DMD", ("rank",)),
    "linear_filter": Architecture("Linear filter", "LinearFilter", ("window",)),
}


def title(name: str) -> str:
    """A user's own model goes by its name."""
    if name in ARCHITECTURES:
        return ARCHITECTURES[name].title
    return "Persistence" if name == "persistence" else name
