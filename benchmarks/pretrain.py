"""Train a model that the package ships, calibrate its intervals, and write it to
data/pretrained/."""

from functools import partial

import orthosolver
from benchmarks import fresh, runner, study
from benchmarks.apebench.scenarios import PROBLEMS
from benchmarks.apebench.training import within_the_rules
from benchmarks.error_bars import FRAMES
from benchmarks.records import Record
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.architectures import LEAN, PAPER
from orthosolver.config.schema import Form
from orthosolver.datasets.benchmarks import PUBLISHED

CALIBRATION_SEED = 3


def on_benchmark(name: str, form: Form) -> Record:
    trained = study.train(study.in_form(study.full_profile(), form), name)
    ship(name, orthosolver.load(trained.path))
    return trained.record


def ship(name: str, model: Forecaster) -> None:
    runs = fresh.long_runs(name, max(FRAMES), CALIBRATION_SEED)
    orthosolver.calibrate(model, runs, steps=max(FRAMES))
    model.surrogate.prior = None  # its frames would outweigh the network in the wheel
    model.save(study.PRETRAINED / f"{name}.safetensors")


def on_apebench(name: str, form: Form) -> Record:
    model, record = within_the_rules(name, form)
    model.save(study.PRETRAINED / f"apebench_{name}.safetensors")
    return record


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--form", choices=(LEAN, PAPER), default=LEAN)
    parser.add_argument("--calibrate", action="store_true", help="only that, with no training")
    flags = parser.parse_args()
    if not flags.parts:
        parser.error("name the models to replace, such as burgers or apebench_ks")
    if flags.calibrate:
        for name in flags.parts:
            ship(name, orthosolver.load(name))
        return
    parts = {name: partial(on_benchmark, name, flags.form) for name in PUBLISHED}
    parts |= {f"apebench_{name}": partial(on_apebench, name, flags.form) for name in PROBLEMS}
    runner.run("pretrained", parts, flags, alone=True)


if __name__ == "__main__":
    main()
