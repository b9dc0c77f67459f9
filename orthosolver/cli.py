"""The `orthosolver` command. It imports torch only once the arguments are read."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from orthosolver.sources.benchmarks import BENCHMARKS
from orthosolver.support.errors import OrthoSolverError


def main(arguments: Sequence[str] | None = None) -> None:
    flags = _parser().parse_args(arguments)
    try:
        flags.run(flags)
    except (OrthoSolverError, OSError) as error:
        sys.exit(f"error: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="orthosolver", description="Surrogates of time-dependent PDEs.", allow_abbrev=False
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    summary = "simulate one of PDEBench's problems into an HDF5 file"
    simulate = commands.add_parser(
        "simulate", help=summary, description=summary, allow_abbrev=False
    )
    simulate.set_defaults(run=_simulate)
    add = simulate.add_argument
    add("name", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    add("--out", type=Path, required=True, metavar="FILE", help="the file to write or replace")
    add("--trajectories", type=_at_least(1), metavar="N", help="with --start-from, all by default")
    add("--frames", type=_at_least(1), default=20, metavar="N", help="with the first (default: 20)")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default: auto)")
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
