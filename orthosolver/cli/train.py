"""`orthosolver train`: `fit`, into a file, and resumed if it was stopped."""

import argparse
import json
import shlex
import sys
from pathlib import Path
from typing import Any

from orthosolver.api.fit import fit_as_told, outcome
from orthosolver.surrogate.storage import model_file
from orthosolver.training.checkpoint import Checkpoints, checkpoint_key
from orthosolver.training.config import RunConfig
from orthosolver.utils.digests import digest
from orthosolver.utils.files import md5
from orthosolver.utils.migrations import first_name

_FLAGS = ("model", "profile", "K", "steps", "seed")


def train_to_file(flags: argparse.Namespace, given: dict[str, Any]) -> None:
    out: Path = flags.out
    start = [md5(model_file(flags.start_from))] if flags.start_from else []

    def folder_of(prepared: Path, run: RunConfig) -> Path:
        key = digest(
            [
                checkpoint_key(run, prepared, *start),
                first_name(run.model.architecture),
                run.seed,
                run.dropped,
            ]
        )
        return out.with_name(f"{out.name}.checkpoint-{key}")

    checkpoints = Checkpoints(folder_of)

    def announce(chosen: dict[str, Any]) -> None:
        words = ["orthosolver", "train", flags.file, "--out", out]
        words += ["--start-from", flags.start_from] if flags.start_from else []
        for key, value in chosen.items():
            text = json.dumps(value, ensure_ascii=False)
            words += [f"--{key}", value] if key in _FLAGS else ["--set", f"{key}={text}"]
        print(f"To repeat this run: {shlex.join(map(str, words))}", file=sys.stderr)

    model = fit_as_told(
        flags.file,
        given,
        model=flags.model,
        profile=flags.profile,
        minutes=flags.minutes,
        start_from=flags.start_from,
        seed=flags.seed,
        device=flags.device,
        announce=announce,
        checkpoints=checkpoints,
    )
    model.save(out)
    checkpoints.remove()
    print(f"{outcome(model)}\nWrote {out}")
