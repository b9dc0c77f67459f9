"""What each departure buys in the paper's form: the `full` profile on Burgers, with one undone.

Runs are short, on 1,000 trajectories, and scored on the validation split.
"""

from dataclasses import replace
from typing import Any

from benchmarks import study
from orthosolver.config.architectures import PAPER
from orthosolver.config.params import shipped_profiles

SHORT = {"steps": 600, "epochs": None, "batch_size": 8, "validations": 1, "compile": False}
UNDONE: dict[str, dict[str, Any]] = {
    "nothing": {},
    "soap": {"optimizer": "adamw"},
    "soap, for muon": {"optimizer": "adamw", "lr": 0.002, "muon_lr": 0.01},
    "local kernel": {"local_taps": 0, "fourier_modes": 12},
    "dense stencil": {"stencil": "depthwise", "local_taps": 7},
    "no fourier modes": {"fourier_modes": 12},
    "patches": {"patch": 1, "dilations": (16, 8, 4, 1)},
    "increment": {"predicts": "frame"},
    "one frame read": {"frames_read": 10},
    "no coordinates": {"coordinates": "all"},
    "bounded coefficients": {"bounded": "basis"},
    "small solvers": {"solver_width": None, "solver_depth": None},
    "symmetries": {"symmetries": ()},
    "input noise": {"input_noise": 0},
}


def main() -> None:
    full = study.full_profile()
    full = study.in_form(replace(full, size={"trajectories": 1000}), PAPER)
    variants = {name: (full, changes) for name, changes in UNDONE.items()} | {
        "nothing, seed 1": (replace(full, seeds=(1,)), {}),
        "scaled losses": (full, shipped_profiles()["paper"].objective),
        "everything": (replace(full, profile="paper"), {}),
    }
    records = {
        name: study.train(study.changed(params, PAPER, SHORT | changes), "burgers").record
        for name, (params, changes) in variants.items()
    }
    study.keep("departures", "burgers", records)


if __name__ == "__main__":
    main()
