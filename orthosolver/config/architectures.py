"""The networks that come with the package. A new one is a file in models/baselines/ and a line
here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """A class, imported only on use. Its keywords are its settings."""

    title: str
    name: str
    home: str | None = None  # in models/, if not the baseline that has its key for a name


_CLASSICAL = "baselines.classical"
ARCHITECTURES = {
    "orthosolver": Architecture("OrthoSolver", "OrthoSolver", "orthosolver"),
    "fno": Architecture("FNO", "FNO"),
    "ffno": Architecture("F-FNO", "FFNO"),
    "mwt": Architecture("MWT", "MWT"),
    "gnot": Architecture("GNOT", "GNOT"),
    "factformer": Architecture("FactFormer", "FactFormer"),
    "erwin": Architecture("Erwin", "Erwin"),
    "upt": Architecture("UPT", "UPT"),
    "unet": Architecture("U-Net", "UNet"),
    "ufno": Architecture("U-FNO", "UFNO"),
    "uno": Architecture("U-NO", "UNO"),
    "lsm": Architecture("LSM", "LSM"),
    "transolver": Architecture("Transolver", "Transolver"),
    "transolver_plus": Architecture("Transolver++", "TransolverPlus", "baselines.transolver"),
    "pod": Architecture("POD", "POD", _CLASSICAL),
    "pod_deeponet": Architecture("POD-DeepONet", "PODDeepONet", _CLASSICAL),
    "dmd": Architecture("DMD", "DMD", _CLASSICAL),
    "linear_filter": Architecture("Linear filter", "LinearFilter", _CLASSICAL),
}

COMPACT = "compact"
# With the compact form, which is no map between fields and no baseline.
SHIPPED = ARCHITECTURES | {COMPACT: Architecture("Compact OrthoSolver", "LatentModel", "latent")}


def home_of(name: str) -> tuple[str, str]:
    """The module and the name of a class."""
    entry = SHIPPED[name]
    return f"orthosolver.models.{entry.home or f'baselines.{name}'}", entry.name


def title(name: str) -> str:
    """A user's own model goes by its name."""
    if name in SHIPPED:
        return SHIPPED[name].title
    return "Persistence" if name == "persistence" else name
