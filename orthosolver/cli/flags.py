"""The `orthosolver` command and its flags."""

import argparse
import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from orthosolver.cli import handlers
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.utils.errors import exit_on_user_error

_DATA = "a file, a folder, or a pattern in quotes such as 'runs/*.npy'"


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parser().parse_args(arguments)
    with exit_on_user_error():
        flags.run(flags)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    whole = _Parser(
        "orthosolver",
        description="Learn to forecast a field in time, from simulations or measurements.",
        allow_abbrev=False,
    )
    whole.add_argument("--version", action="version", version=f"%(prog)s {version('orthosolver')}")
    commands = whole.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[..., None], summary: str) -> argparse.ArgumentParser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        each = commands.add_parser(name, help=summary, description=sentence, allow_abbrev=False)
        each.set_defaults(run=run)
        return each

    each = command(
        "inspect", handlers.run_inspect, "show what a file holds, and how it would be read"
    )
    each.add_argument("file", type=Path, metavar="FILE", help=_DATA)
    _add_entry(each)

    each = command("init", handlers.run_init, "make a DVC project for your own data")
    each.add_argument("folder", type=Path, metavar="DIR", help="the folder, which may be new")
    each.add_argument("--data", dest="file", type=Path, metavar="FILE", help=_DATA)
    _add_entry(each)

    each = command("train", handlers.run_train, "train a model on a file, with no project")
    add = each.add_argument
    add("file", type=Path, metavar="FILE", help=_DATA)
    _add_out(each, "MODEL", "the model file to write")
    add(
        "--model",
        default="orthosolver",
        metavar="NAME",
        help="a form (lean by default, paper or compact), or a baseline such as fno",
    )
    add(
        "--profile",
        default="auto",
        metavar="NAME",
        help="auto (the default) takes the settings from the data; or quick, full or paper",
    )
    add(
        "--K",
        type=_at_least(1),
        metavar="N",
        help="the number of modes (default: 4, or 16 in the compact form)",
    )
    length = each.add_mutually_exclusive_group().add_argument
    length(
        "--steps",
        type=_at_least(1),
        metavar="N",
        help="how many steps to train for (default: 1000)",
    )
    length(
        "--minutes",
        type=float,
        metavar="M",
        help="how long to train for, with short trials of other settings",
    )
    add(
        "--start-from",
        metavar="MODEL",
        help="fine-tune this model, given as a file or a pretrained name",
    )
    add("--seed", type=_at_least(0), default=0, help="the random seed (default: 0)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change any other setting, as in lr=0.003; you may repeat this",
    )
    _add_entry(each)
    _add_device(each)

    each = command(
        "predict", handlers.run_predict, "forecast the frames that follow each run in a file"
    )
    _add_model_and_file(each)
    add = each.add_argument
    add("--steps", type=_at_least(1), required=True, metavar="N", help="how many frames to predict")
    _add_out(each, "FILE", "the NetCDF-4 file to write, or on a mesh a .pvd file for ParaView")
    add(
        "--after",
        type=_at_least(0),
        metavar="FRAME",
        help="start after this frame, counted from 0 (default: the last)",
    )
    add("--modes", type=_at_least(1), metavar="K", help="use only the first modes (default: all)")
    add(
        "--as-source",
        action="store_true",
        help="give the output the same dimensions and order as the input",
    )
    add(
        "--interval",
        type=float,
        metavar="P",
        help="also write error bars that hold the truth with this probability, such as 0.9",
    )
    add(
        "--calibrate",
        type=Path,
        metavar="FILE",
        help="first set the error bars from these runs, which the model must not have trained on",
    )

    each = command("assimilate", handlers.run_assimilate, "follow a system from a few sensors")
    _add_model(each)
    add = each.add_argument
    add("file", type=Path, metavar="READINGS", help="a table or a NetCDF file of the readings")
    _add_out(each, "FILE", "the NetCDF-4 file to write")
    add(
        "--noise",
        type=_number_or_pairs,
        required=True,
        metavar="SD",
        help="the deviation of a reading's error, as 0.1 or u=0.1,v=0.2",
    )
    add(
        "--at",
        type=Path,
        metavar="FILE",
        help="a table of the sensors' places, if READINGS has none",
    )
    add("--inputs", type=_number_or_pairs, metavar="A=X", help="the model's parameters, as nu=0.01")
    add("--estimate", type=_names, default=[], metavar="A,B", help="parameters that are not known")
    add("--smooth", action="store_true", help="let each frame use later readings too")
    add(
        "--interval",
        type=float,
        default=0.9,
        metavar="P",
        help="the probability that the error bars hold the truth (default: 0.9)",
    )
    add(
        "--calibrate",
        type=Path,
        metavar="FILE",
        help="first measure the model on these runs, which it must not have trained on",
    )
    _add_device(each)

    each = command("evaluate", handlers.run_evaluate, "score a model on the runs in a file")
    _add_model_and_file(each)
    _add_frames_to_score(each)
    each.add_argument("--json", action="store_true", help="print every score, as JSON")

    each = command("report", handlers.run_report, "write a web page on how a model does on a file")
    _add_model_and_file(each)
    _add_out(each, "PAGE", "the HTML file to write")
    _add_frames_to_score(each)

    each = command("export", handlers.run_export, "write a model that runs without this package")
    _add_model(each)
    _add_out(each, "FILE", "a .pt2 (torch.export) or .onnx file")
    each.add_argument(
        "--steps",
        type=_at_least(1),
        default=1,
        metavar="N",
        help="how many frames each call predicts (default: 1)",
    )

    each = command("simulate", handlers.run_simulate, "simulate one of the benchmarks into a file")
    add = each.add_argument
    add("name", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    _add_out(each, "FILE", "the HDF5 file to write")
    add(
        "--trajectories",
        type=_at_least(1),
        metavar="N",
        help="how many runs to simulate (with --start-from, all by default)",
    )
    add(
        "--frames",
        type=_at_least(1),
        default=20,
        metavar="N",
        help="how many frames in each run, counting the first (default: 20)",
    )
    start = each.add_mutually_exclusive_group().add_argument
    start("--seed", type=_at_least(0), help="the random seed of the initial states (default: 0)")
    start("--start-from", type=Path, metavar="FILE", help="take each first frame from this file")
    _add_device(each)
    return whole


def _add_out(command: argparse.ArgumentParser, metavar: str, what: str) -> None:
    add = command.add_argument
    add("--out", type=Path, required=True, metavar=metavar, help=what)
    add("--force", action="store_true", help="let --out replace a file of another kind")


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how to read the file, where it does not say").add_argument
    add(
        "--axes",
        type=_names,
        metavar="A,B",
        help="what each axis is, in the file's order, such as sample,x,y,time",
    )
    add("--variables", type=_names, metavar="A,B", help="the arrays that are the fields")
    add(
        "--group", metavar="NAME", help="the group that has the fields, or a pattern such as 'run*'"
    )
    add(
        "--join",
        choices=("runs", "frames", "variables"),
        help="whether several files or groups are separate runs, or parts of one",
    )
    add(
        "--points",
        metavar="NAME",
        help="the coordinates of a mesh's points: an array of the file, or a .npy or .csv file",
    )
    add("--cells", metavar="NAME", help="the points of each of a mesh's cells, given likewise")
    add("--shape", type=_counts, metavar="N,M", help="the grid, if each frame is flattened")
    add(
        "--spacing",
        type=_number_or_pairs,
        metavar="DX",
        help="the distance between points, as 0.1 or x=0.1,y=0.2",
    )
    add("--time-step", type=float, metavar="DT", help="the time between the file's frames")
    add(
        "--units",
        type=_pairs,
        metavar="A=B",
        help="the units, as in 'time=days since 2000-01-01,u=m/s'",
    )
    add("--rename", type=_pairs, metavar="A=B", help="other names for channels, as in temp=sst")
    add(
        "--same-domain",
        action="store_true",
        default=None,
        help="it covers the model's domain, though no coordinates show that",
    )
    add("--calendar", metavar="NAME", help="the calendar of the dates, such as noleap")
    add("--fill-value", type=float, metavar="X", help="the value that marks missing points")
    add("--mask", metavar="NAME", help="an array that is not 0 at missing points, or 'not NAME'")


def _add_entry(command: argparse.ArgumentParser) -> None:
    _add_reading(command)
    add = command.add_argument
    add(
        "--parameters",
        type=_names,
        metavar="A,B",
        help="inputs that have one number for each run, such as a viscosity",
    )
    add("--static", type=_names, metavar="A,B", help="input fields that do not change in time")
    add("--forcing", type=_names, metavar="A,B", help="inputs that are given for every frame")
    add(
        "--cycles",
        type=_names,
        metavar="A,B",
        help="let the model read the time_of_year or the time_of_day",
    )
    add(
        "--vectors",
        type=_names,
        action="append",
        metavar="U,V",
        help="the channels that form a vector; repeat this for each vector",
    )
    add(
        "--weights",
        metavar="NAME",
        help="an array of cell sizes, which weigh the losses and the scores",
    )
    add(
        "--periodic", type=_names, metavar="A,B", help="the space axes whose ends join, such as x,y"
    )
    add("--name", default="mine", help="what to call the dataset (default: mine)")


def _add_frames_to_score(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--steps",
        type=_at_least(1),
        metavar="N",
        help="how many frames to score (default: as many as in training)",
    )


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a trained model's file, or a pretrained one's name",
    )


def _add_model_and_file(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("file", type=Path, metavar="FILE", help=_DATA)
    add = command.add_argument
    add(
        "--ensemble",
        type=Path,
        nargs="+",
        metavar="MODEL",
        help="average the forecast with those of these other models",
    )
    add("--compile", action="store_true", help="compile the model first, which pays on long jobs")
    _add_reading(command)
    _add_device(command)


def _add_device(command: argparse.ArgumentParser) -> None:
    choices = ("auto", "cpu", "cuda")
    command.add_argument(
        "--device",
        choices=choices,
        default="auto",
        help="where to compute (default: auto, a GPU if there is one)",
    )


def _at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be a whole number from {lowest}, not {text!r}")
        return int(text)

    return whole_number


def _names(text: str) -> list[str]:
    """Also as params.yaml spells a list."""
    listed = re.sub(r"^\[(.*)\]$", r"\1", text.strip())
    return [name.strip() for name in listed.split(",") if name.strip()]


def _counts(text: str) -> list[int]:
    return list(map(_at_least(1), _names(text)))


def _pairs(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in _names(text)]
    if not all(sign for _, sign, _ in pairs):
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, with commas between, not {text!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _number_or_pairs(text: str) -> float | dict[str, float]:
    try:
        return {k: float(v) for k, v in _pairs(text).items()} if "=" in text else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be as 0.1 or a=0.1,b=0.2, not {text!r}") from None
