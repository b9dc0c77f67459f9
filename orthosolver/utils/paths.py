"""Where the stages keep their files, from the project's root. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PARAMS = Path("params.yaml")
PLANS = Path("data/plans")
CHECKSUMS = Path("data/checksums.json")
DOWNLOADS = Path("data/downloads")
CHECKPOINTS = Path("data/checkpoints")
REPORTS = Path("reports")
STUDY_VERDICTS = Path(__file__).parent.parent / "report" / "study_verdicts.csv"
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
    stays = any(map(path.is_relative_to, (DOWNLOADS, CHECKPOINTS, CHECKSUMS)))
    return Path(os.environ.get("DVC_ROOT", ""), path) if stays else path


def shipped(path: Path) -> Path:
    """A file of the repository: where a wheel has it, or in an editable install, the checkout's."""
    package = Path(__file__).parent.parent
    return (package / "repository" if (package / "repository").is_dir() else package.parent) / path


def source_folder(dataset: str) -> Path:
    return Path("data/raw", dataset)


def prepared_folder(dataset: str) -> Path:
    return Path("data/prepared", dataset)


def results_folder(dataset: str, group: Group) -> Path:
    return Path("data/results", dataset, group)


def with_modes(K: int) -> str:
    """The name of a run in the sweep over K."""
    return f"K{K}"


def without(term: str) -> str:
    """The name of a run that drops a loss term."""
    return f"without_{term}"
