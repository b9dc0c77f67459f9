"""The `orthosolver` command. It imports torch only once the arguments are read."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from orthosolver.sources.benchmarks import BENCHMARKS
from orthosolver.support.errors import OrthoSolverError, exit_on_user_error


def main(arguments: Sequence[str] | None = None) -> None:
    flags = _parser().parse_args(arguments)
    with exit_on_user_error():
        flags.run(flags)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="orthosolver", description="Surrogates of time-dependent PDEs.", allow_abbrev=False
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[..., None], summary: str) -> argparse.ArgumentParser:
        each = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        each.set_defaults(run=run)
        each.add_argument(
            "--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default: auto)"
        )
        return each

    add = command("evaluate", _evaluate, "score a model on every trajectory of a file").add_argument
    add("model", type=Path, metavar="MODEL", help="a trained model's .safetensors file")
    add("file", type=Path, metavar="FILE", help="an HDF5 file in one of PDEBench's layouts")
    add("--json", action="store_true", help="print JSON")

    simulate = command("simulate", _simulate, "simulate one of PDEBench's problems into a file")
    add = simulate.add_argument
    add("name", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    add("--out", type=Path, required=True, metavar="FILE", help="the file to write or replace")
    add("--trajectories", type=_at_least(1), metavar="N", help="with --start-from, all by default")
    add("--frames", type=_at_least(1), default=20, metavar="N", help="with the first (default: 20)")
    start = simulate.add_mutually_exclusive_group().add_argument
    start("--seed", type=_at_least(0), help="of the initial conditions (default: 0)")
    start("--start-from", type=Path, metavar="FILE", help="take each first frame from this file")
    return parser


def _at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be a whole number from {lowest}, not {text!r}")
        return int(text)

    return whole_number


def _evaluate(flags: argparse.Namespace) -> None:
    from orthosolver.analysis.summary import summarize_file
    from orthosolver.forecast.storage import load
    from orthosolver.support.device import use_device

    model = load(flags.model).to(use_device(flags.device, "--device"))
    metrics = summarize_file(model, flags.file)
    if flags.json:
        print(json.dumps(metrics, indent=2))
    else:
        print("\n".join(f"{name:<18} {_show(value)}" for name, value in metrics.items()))


def _show(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_show(each)}" for name, each in value.items())
    if isinstance(value, tuple):
        return " to ".join(map(_show, value))
    return "n/a" if value is None else format(value, ".3g" if isinstance(value, float) else "")


def _simulate(flags: argparse.Namespace) -> None:
    if not (flags.trajectories or flags.start_from):
        raise OrthoSolverError("give --trajectories, or --start-from")
    if flags.out.is_dir():
        raise OrthoSolverError(f"{flags.out}: is a folder; --out takes the name of a file")

    from orthosolver.simulate.run import simulate, simulate_from
    from orthosolver.support.device import use_device

    device = use_device(flags.device, "--device")
    size = {"trajectories": flags.trajectories, "frames": flags.frames}
    if flags.start_from:
        simulate_from(flags.name, flags.out, flags.start_from, **size, device=device)
    else:
        simulate(flags.name, flags.out, **size, seed=flags.seed or 0, device=device)
