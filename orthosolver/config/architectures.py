"""The networks that come with the package. A new one is a file in models/baselines/ and a line
here."""

from dataclasses import dataclass
from typing import Final


@dataclass(frozen=True)
class Architecture:
    """A class, imported only on use. Its keywords are its settings."""

    title: str
    name: str
    home: str | None = None  # in models/, if not the baseline that has its key for a name


_CLASSICAL = "baselines.classical"
ARCHITECTURES = {
    "orthosolver": Architecture("OrthoSolver", "LeanOrthoSolver", "lean"),
    "resnet": Architecture("ResNet", "ResNet"),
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
    "meshgraphnets": Architecture("MeshGraphNets", "MeshGraphNets"),
    "pod": Architecture("POD", "POD", _CLASSICAL),
    "pod_deeponet": Architecture("POD-DeepONet", "PODDeepONet", _CLASSICAL),
    "dmd": Architecture("DMD", "DMD", _CLASSICAL),
    "linear_filter": Architecture("Linear filter", "LinearFilter", _CLASSICAL),
}

LEAN: Final = "lean"
PAPER: Final = "paper"
COMPACT: Final = "compact"
PARAMETRIC: Final = "parametric"  # which is no forecaster, and so no form
# The network of each of OrthoSolver's forms. The default one goes by the model's own name.
FORMS = {LEAN: "orthosolver", PAPER: PAPER, COMPACT: COMPACT}
SHIPPED = ARCHITECTURES | {
    PAPER: Architecture("OrthoSolver in the paper's form", "OrthoSolver", "orthosolver"),
    COMPACT: Architecture("Compact OrthoSolver", "LatentModel", "latent"),
}


def network_in(form: str, profile: str) -> str:
    """The paper's profile reproduces the paper, and so has its form in place of the lean one."""
    return FORMS[PAPER if (form, profile) == (LEAN, PAPER) else form]


def home_of(name: str) -> tuple[str, str]:
    """The module and the name of a class."""
    entry = SHIPPED[name]
    return f"orthosolver.models.{entry.home or f'baselines.{name}'}", entry.name


def title(name: str) -> str:
    """A user's own model goes by its name."""
    if name in SHIPPED:
        return SHIPPED[name].title
    return name.capitalize() if name in ("persistence", "climatology") else name
