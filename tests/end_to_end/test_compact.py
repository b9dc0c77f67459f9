"""The compact form, through the commands and through its tutorial."""

import re
from pathlib import Path

import pytest
import torch
from matplotlib import pyplot

import orthosolver
from orthosolver.cli import main
from orthosolver.training.optimizers import Optimizers
from tests.helpers import ROOT, read_all, write_groups
from tests.rounding import assert_same
from tests.surrogate.test_compact import SPEEDS, fronts

PARTS = ("encoder", "step", "decoder")

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")


def test_the_commands_train_resume_predict_and_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_groups("runs.h5", fronts(SPEEDS[:6]))
    flags = "--model compact --K 3 --steps 8 --set width=8"
    train = ["train", "runs.h5", *flags.split(), "--out"]
    main([*train, "whole.safetensors"])
    step, taken = Optimizers.prepare, []

    def interrupted(optimizers, number):
        taken.append(number)
        if len(taken) in (6, 16):  # once in each part
            raise KeyboardInterrupt
        return step(optimizers, number)

    monkeypatch.setattr(Optimizers, "prepare", interrupted)
    for _ in range(2):
        with pytest.raises(SystemExit, match="130"):
            main([*train, "m.safetensors"])
    main([*train, "m.safetensors"])
    assert len(taken) == 16 + 2 + 2
    assert Path("m.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()
    assert not list(Path().glob("*checkpoint*"))

    model, history = orthosolver.load("m.safetensors"), torch.from_numpy(fronts(SPEEDS[:6]))
    main(["predict", "m.safetensors", "runs.h5", "--steps", "2", "--modes", "2", "--out", "p.nc"])
    assert_same(torch.tensor(read_all("p.nc")).float(), model.rollout(history, 2, modes=2))
    main(["export", "m.safetensors", "--steps", "2", "--out", "m.pt2"])
    read = history[:, -model.config.encoding.frames_read :]
    assert_same(torch.export.load("m.pt2").module()(read), model.rollout(history, 2))
    encoder, step, decoder = (torch.export.load(f"m_{n}.pt2").module() for n in PARTS)
    later = step(torch.stack([*map(encoder, read.unbind(1))], dim=1))
    assert_same(decoder(later[:, -1]), model.rollout(history, 2)[:, -1])


def test_the_tutorial_for_users_of_pod(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs/tutorials/from-pod.md").read_text().replace("steps=1000", "steps=150")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    pyplot.close("all")
    found = {k: float(v) for k, v in re.findall(r"(\w+): ([\d.]+)", capsys.readouterr().out)}
    assert 10 * found["sensors"] < found["2"] < found["POD"]
    assert found["Forecast"] < 1  # which persistence is above
    assert min(path.stat().st_size for path in tmp_path.glob("*.png")) > 10_000
