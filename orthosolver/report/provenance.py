"""Where a result comes from."""

import subprocess
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from importlib import metadata

# Not HEAD itself, which would differ after each commit of the report.
_DECIDING = ("orthosolver", "stages", "dvc.yaml", "params.yaml")


@dataclass(frozen=True)
class Provenance:
    data: str
    profile: str
    seeds: str
    hardware: str
    commit: str

    def __str__(self) -> str:
        return " ".join(f"{key.capitalize()}: {value}." for key, value in vars(self).items())


def joint(several: Iterable[Provenance]) -> Provenance:
    columns = zip(*map(astuple, several), strict=True)
    return Provenance(*("; ".join(dict.fromkeys(values)) for values in columns))


def current_commit() -> str:
    """The project's last one that changed the code or the settings, and the installed version."""

    def git(*arguments: str) -> str:
        command = ["git", *arguments, "--", *_DECIDING]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    try:
        commit = git("log", "-1", "--no-show-signature", "--format=%H")[:7]
        commit += ", edited" if commit and git("status", "--porcelain") else ""
    except (OSError, subprocess.CalledProcessError):
        commit = ""
    versions = [f" (OrthoSolver {d.version})" for d in metadata.distributions(name="orthosolver")]
    return (commit or "none") + "".join(versions[:1])
