"""Renew dvc.lock and the leaderboard's records after a change that leaves the numbers alone.

It checks that first, with `benchmarks.probe` in this tree and in the last commit of dvc.lock.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from benchmarks.leaderboard.protocol import SMALL_PROFILE, entries
from benchmarks.measure import checkout
from orthosolver.config.load import load_params
from orthosolver.config.schema import Params
from orthosolver.project.requests import identity_of, request_of
from orthosolver.project.side_by_side import commit_to_dvc, stale_jobs
from orthosolver.project.training import stored_identity
from orthosolver.support import layout
from orthosolver.support.errors import OrthoSolverError, exit_on_user_error
from orthosolver.support.files import write_json

Probes: TypeAlias = dict[str, dict[str, str]]

LEADERBOARD = layout.REPORTS / "studies" / "leaderboard"
METRICS = layout.REPORTS / "metrics.json"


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
        command += ["--leaderboard"] if LEADERBOARD.exists() else []
        started = [
            subprocess.Popen([*command, out], cwd=tree, env=os.environ | {"OMP_NUM_THREADS": "1"})
            for tree, out in zip((earlier, Path()), outs, strict=True)
        ]
        if sum(abs(each.wait()) for each in started):
            raise OrthoSolverError("a probe failed; its message is above")
        before, after = (json.loads(out.read_text(encoding="utf-8")) for out in outs)
    return before, after


def restamp_models(params: Params, before: Probes) -> None:
    """Those that were up to date, and whose request is the same. DVC trains any others."""
    restamped = []
    for job in stale_jobs(params):
        identity = identity_of(params, job, request_of(params, job)[0])
        earlier = identity | {"code": before.get(job.stage, {}).get("stamp")}
        if stored_identity(job.run) == earlier:
            path = job.run.folder / layout.TRAINING_FILE
            write_json(path, json.loads(path.read_text(encoding="utf-8")) | {"identity": identity})
            restamped.append(job)
    commit_to_dvc(restamped)


def restamp_records(params: Params, before: Probes) -> None:
    """A fingerprint is SETTINGS.CODE, and only its second half may change."""
    stamps = {}
    for table in entries(replace(params, profile=SMALL_PROFILE)).values():
        for entry in (entry for entry in table if str(entry) in before):
            old, new = before[str(entry)]["stamp"], entry.fingerprint()
            if old.partition(".")[0] == new.partition(".")[0]:
                stamps[old] = new
    for path in LEADERBOARD.rglob("*.json"):
        record = json.loads(path.read_text(encoding="utf-8"))
        if "fingerprints" in record:
            record["fingerprints"] = {
                k: stamps.get(v, v) for k, v in record["fingerprints"].items()
            }
        else:
            record["fingerprint"] = stamps.get(record["fingerprint"], record["fingerprint"])
        write_json(path, record)


def main() -> None:
    params, metrics = load_params(layout.PARAMS), METRICS.read_bytes()
    commit = output_of("git", "log", "--max-count=1", "--format=%h", "--", "dvc.lock")
    before, after = probe_both(commit)
    common = [name for name in after if name in before]
    if changed := [name for name in common if before[name]["numbers"] != after[name]["numbers"]]:
        raise OrthoSolverError(
            f"since {commit}, the numbers have changed for {'; '.join(changed)}. Nothing was "
            "renewed: `make` trains the pipeline's models again"
        )
    restamp_records(params, before)
    output_of(sys.executable, "-m", "dvc", "repro", "plan")
    restamp_models(params, before)
    output_of(sys.executable, "-m", "dvc", "repro")
    if METRICS.read_bytes() != metrics:
        raise OrthoSolverError(f"{METRICS} has changed; `dvc metrics diff` shows how")
    print(f"All {len(common)} probes agree with {commit}, and the metrics are the same.")


if __name__ == "__main__":
    with exit_on_user_error():
        main()
