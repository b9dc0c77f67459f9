"""The networks that come with the package. A new one is a file in baselines/ and a line here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """A class, imported only on use. Its keywords are its settings."""

    title: str
    name: str
    home: str | None = None  # if it is not the file of baselines/ that has its key for a name
    trainer: str | None = None  # a module with a `train`, if it is not trained as the others are


ARCHITECTURES = {
    "orthosolver": Architecture("OrthoSolver", "OrthoSolver", "model.network"),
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
    "transolver_plus": Architecture("Transolver++", "TransolverPlus"),
    "pod": Architecture("POD", "POD"),
    "pod_deeponet": Architecture("POD-DeepONet", "PODDeepONet"),
    "dmd": Architecture("DMD", "DMD"),
    "linear_filter": Architecture("Linear filter", "LinearFilter"),
}

COMPACT = "compact"
# With the compact form, which is no map between fields and no baseline.
SHIPPED = ARCHITECTURES | {
    COMPACT: Architecture("Compact OrthoSolver", "Compact", "compact.network", "compact.training")
}


def home_of(name: str) -> tuple[str, str]:
    """The module and the name of a class."""
    entry = SHIPPED[name]
    return f"orthosolver.{entry.home or f'baselines.{name}'}", entry.name


def own_trainer(name: str) -> tuple[str, str] | None:
    module = SHIPPED[name].trainer
    return (f"orthosolver.{module}", "train") if module else None


def title(name: str) -> str:
    """A user's own model goes by its name."""
    if name in SHIPPED:
        return SHIPPED[name].title
    return "Persistence" if name == "persistence" else name
