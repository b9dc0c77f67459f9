"""`orthosolver train`: `fit`, into a file, and resumed if it was stopped."""

import argparse
import json
import shlex
import sys
from pathlib import Path
from typing import Any

from orthosolver.fitting.fit import fit_as_told, outcome
from orthosolver.forecast.loading import model_file
from orthosolver.project.code import shipped_code
from orthosolver.support.files import md5
from orthosolver.support.identity import digest
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.identity import checkpoint_key
from orthosolver.training.request import Request

_FLAGS = ("model", "K", "steps", "seed")


def train_to_file(flags: argparse.Namespace, given: dict[str, Any]) -> None:
    out: Path = flags.out
    checkpoints: list[Checkpoint] = []

    def checkpoint_for(prepared: Path, request: Request) -> Checkpoint:
        start = [md5(model_file(flags.start_from))] if flags.start_from else []
        names = [request.blueprint.architecture, request.seed, request.dropped]
        key = digest([checkpoint_key(request, prepared, *start), *names])
        code = shipped_code(request.blueprint.architecture)
        checkpoints.append(Checkpoint(out.with_name(f"{out.name}.checkpoint-{key}"), code))
        return checkpoints[-1]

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
        minutes=flags.minutes,
        start_from=flags.start_from,
        seed=flags.seed,
        device=flags.device,
        announce=announce,
        checkpoint_for=checkpoint_for,
    )
    model.save(out)
    for checkpoint in checkpoints:
        checkpoint.remove()
    print(f"{outcome(model)}\nWrote {out}")
