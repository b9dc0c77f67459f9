"""Renew dvc.lock, without training again, after a change that leaves the numbers alone.

It checks that first, with `benchmarks.probe` in this tree and in the last commit of dvc.lock.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

from benchmarks.measure import checkout
from orthosolver.utils import paths
from orthosolver.utils.errors import OrthoSolverError, exit_on_user_error

Probes: TypeAlias = dict[str, str]

SETTINGS = ("params.yaml", "orthosolver/config/profiles.yaml")  # of which a probe overrides some
METRICS = paths.REPORTS / "metrics.json"


def output_of(*command: str) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise OrthoSolverError(f"`{' '.join(command)}` failed; its message is above")
    return result.stdout.strip()


def probe_both(commit: str) -> tuple[Probes, Probes]:
    """That commit's and this tree's, side by side."""
    with tempfile.TemporaryDirectory() as temporary:
        earlier = checkout(commit, Path(temporary, "tree"))
        outs = [Path(temporary, name) for name in "ab"]
        command = [sys.executable, "-m", "benchmarks.probe"]
        started = [
            subprocess.Popen([*command, out], cwd=tree, env=os.environ | {"OMP_NUM_THREADS": "1"})
            for tree, out in zip((earlier, Path()), outs, strict=True)
        ]
        if sum(abs(each.wait()) for each in started):
            raise OrthoSolverError("a probe failed; its message is above")
        before, after = (json.loads(out.read_text(encoding="utf-8")) for out in outs)
    return before, after


def main() -> None:
    metrics = METRICS.read_bytes()
    commit = output_of("git", "log", "--max-count=1", "--format=%h", "--", "dvc.lock")
    if output_of("git", "diff", "--name-only", commit, "--", *SETTINGS):
        raise OrthoSolverError(f"settings have changed since {commit}; `make` trains what they ask")
    before, after = probe_both(commit)
    if changed := [stage for stage in after if before.get(stage) != after[stage]]:
        raise OrthoSolverError(
            f"since {commit}, the numbers have changed for {'; '.join(changed)}. Nothing was "
            "renewed: `make` trains the pipeline's models again"
        )
    output_of(sys.executable, "-m", "dvc", "repro", "preprocess")
    output_of(sys.executable, "-m", "dvc", "commit", "--force", *after)
    output_of(sys.executable, "-m", "dvc", "repro")
    if METRICS.read_bytes() != metrics:
        raise OrthoSolverError(f"{METRICS} has changed; `dvc metrics diff` shows how")
    print(f"All {len(after)} probes agree with {commit}, and the metrics are the same.")


if __name__ == "__main__":
    with exit_on_user_error():
        main()
