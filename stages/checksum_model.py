"""Let DVC notice a change to the source of a user's own model."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.support.files import md5, write_text
from orthosolver.support.layout import network_folder

from .common import run_stage


def main(params: Params, baseline: str) -> None:
    model = params.own_models[baseline]
    text = f"{md5(Path(model.source))} {model.network}\n"
    write_text(network_folder(baseline) / "source.md5", text)


if __name__ == "__main__":
    run_stage(main)
