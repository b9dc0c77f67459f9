import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch

import orthosolver
from orthosolver.cli import main, outputs
from tests.helpers import INPUTS, TUNED, forecaster, waves
from tests.rounding import ROUNDING

MODEL = "model.safetensors"
ALONE = """
import sys, torch
sys.modules["orthosolver"] = None
arguments = torch.load("arguments.pt")
torch.save(torch.export.load("mon modèle.pt2").module()(*arguments), "frames.pt")
"""


def export(model, out, *flags):
    model.save(Path(MODEL))
    main(["export", MODEL, "--out", out, *flags])


@pytest.mark.parametrize(("architecture", "size"), [("orthosolver", {"K": 2}), ("fno", {})])
def test_a_pt2_file_runs_without_this_package(project, architecture, size):
    model = forecaster(architecture, inputs=INPUTS, depth=1, **size)
    export(model, "mon modèle.pt2", "--steps", "2")
    history, nu, mask = torch.randn(1, 2, 8, 2), torch.rand(1), torch.rand(1, 8)
    torch.save((history, nu, mask), "arguments.pt")
    subprocess.run([sys.executable, "-c", ALONE], check=True)
    expected = model.rollout(history, 2, {"nu": nu, "mask": mask})
    torch.testing.assert_close(torch.load("frames.pt"), expected, **ROUNDING)
    assert outputs.EXPORT.matches(Path("mon modèle.pt2"))


@pytest.mark.parametrize(
    ("architecture", "form"),
    [
        ("orthosolver", {"fourier_modes": 0, "patch": 2, "headroom": 2, "K": 2}),
        ("paper", TUNED | {"K": 2}),
        ("ffno", {}),
    ],
)
def test_onnxruntime_gives_the_rollout_at_any_batch_size(project, architecture, form):
    settings = {"inputs": INPUTS, "log_channels": ("v",), "depth": 1}
    model = forecaster(architecture, (True, False), **settings, **form).requires_grad_(False)
    export(model, "mon modèle.onnx")
    assert outputs.EXPORT.matches(Path("mon modèle.onnx"))
    session = onnxruntime.InferenceSession("mon modèle.onnx")
    for batch in (1, 5):
        history = torch.rand(batch, 2, 8, 8, 2) + 1
        inputs = {"nu": torch.rand(batch), "mask": torch.rand(batch, 8, 8)}
        feed = {f"inputs.{name}": values.numpy() for name, values in inputs.items()}
        (frames,) = session.run(["frames"], {"history": history.numpy(), **feed})
        np.testing.assert_allclose(frames, model.rollout(history, 1, inputs), rtol=1e-4, atol=1e-4)


def test_a_file_that_differs_from_the_model_is_not_written(project, monkeypatch):
    persistence = SimpleNamespace(module=lambda: lambda history: history[:, -1:])
    monkeypatch.setattr(torch.export, "load", lambda _: persistence)
    with pytest.raises(SystemExit, match="not written, since it differs from the model"):
        export(forecaster("fno", depth=1), "model.pt2")
    assert not Path("model.pt2").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["model.pt"], "must end in .pt2, for torch.export, or in .onnx"),
        ([MODEL], "is also an input"),
        (["model.pt2", "--steps", "101"], "past the limit of 100"),
        (["model.onnx"], "cannot translate this model to ONNX"),
    ],
)
def test_what_cannot_be_exported_is_one_line(project, flags, message):
    with pytest.raises(SystemExit, match=rf"^error: .*{message}.*\Z"):
        export(forecaster("fno", depth=1), *flags)
    assert [path.name for path in Path().iterdir()] == [MODEL]


def test_an_export_has_the_reference_forecast_in_it(project):
    model, history = (
        orthosolver.fit(waves(12, 8), floor="linear", steps=1, width=8, K=1),
        waves(2, 1),
    )
    export(model, "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    (found,) = session.run(None, {session.get_inputs()[0].name: history})
    with torch.no_grad():
        np.testing.assert_allclose(found.ravel(), model.rollout(history, 1).ravel(), atol=1e-4)
