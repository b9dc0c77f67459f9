"""Where the stages keep their files, from the project's root. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PARAMS = Path("params.yaml")
CHECKED = Path("data/checked")
REQUESTS = Path("data/requests")
DOWNLOADS = Path("data/downloads")
CHECKPOINTS = Path("data/checkpoints")
REPORTS = Path("reports")
STUDY_VERDICTS = Path(__file__).parent.parent / "report" / "study_verdicts.csv"
NETWORKS = Path("data/networks")
PRETRAINED = Path("data/pretrained")

SOURCE_FILE = "source.json"
MODEL_FILE = "model.safetensors"
TRAINING_FILE = "training.json"
SCORES_FILE = "scores.json"
EXAMPLE_FILE = "example.safetensors"
SHOWCASE_FILE = "showcase.safetensors"
RECORD_VERSION = 1  # of the JSON files that one stage leaves for another

# `main` holds OrthoSolver and the baselines.
Group = Literal["main", "ablations"]


@dataclass(frozen=True)
class Run:
    dataset: str
    group: Group
    name: str
    seed: int

    @property
    def folder(self) -> Path:
        return Path("data/models", self.dataset, self.group, f"{self.name}-{self.seed}")

    def __str__(self) -> str:
        return f"{self.name} on {self.dataset}, seed {self.seed}"


def locate(path: Path) -> Path:
    """Some files stay in the project, even when DVC runs an experiment in a copy and deletes it."""
    stays = path.is_relative_to(DOWNLOADS) or path.is_relative_to(CHECKPOINTS)
    return Path(os.environ.get("DVC_ROOT", ""), path) if stays else path


def shipped(path: Path) -> Path:
    """A file of the repository: where a wheel has it, or in an editable install, the checkout's."""
    package = Path(__file__).parent.parent
    return (package / "pipeline" if (package / "pipeline").is_dir() else package.parent) / path


def source_folder(dataset: str) -> Path:
    return Path("data/raw", dataset, "source")


def checksum_file(dataset: str, files: Literal["local", "test"]) -> Path:
    return Path("data/raw", dataset, f"{files}.md5")


def linked_folder(dataset: str) -> Path:
    return Path("data/raw", dataset, "linked")


def network_folder(baseline: str) -> Path:
    return NETWORKS / baseline


def prepared_folder(dataset: str) -> Path:
    return Path("data/prepared", dataset)


def plans_folder(dataset: str) -> Path:
    return Path("data/plans", dataset)


def results_folder(dataset: str, group: Group) -> Path:
    return Path("data/results", dataset, group)


def with_modes(K: int) -> str:
    """The name of a run in the sweep over K."""
    return f"K{K}"


def without(term: str) -> str:
    """The name of a run that drops a loss term."""
    return f"without_{term}"
