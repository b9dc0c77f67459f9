"""Note a baseline's settings, with those that it takes from OrthoSolver, for DVC to watch."""

from orthosolver.config.schema import Params
from orthosolver.support.files import write_json
from orthosolver.support.layout import network_folder

from .common import run_stage


def main(params: Params, baseline: str) -> None:
    write_json(network_folder(baseline) / "settings.json", params.active.networks[baseline].values)


if __name__ == "__main__":
    run_stage(main)
