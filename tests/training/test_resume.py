import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.api import fit
from orthosolver.cli import main
from orthosolver.config.params import load_params
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.optimizers import Optimizers
from orthosolver.training.trainer import Trainer
from orthosolver.utils.paths import CHECKPOINTS, MODEL_FILE, TRAINING_FILE, Run, prepared_folder
from stages import train
from tests.helpers import ROOT, prepare_waves, waves

RUN = Run("waves", "main", "orthosolver", 0)
TRAIN = "train"


def outputs(folder=Path()):
    return [(folder / RUN.folder / name).read_bytes() for name in (MODEL_FILE, TRAINING_FILE)]


@pytest.fixture
def steps(monkeypatch):
    """The steps taken. Put a step in `steps.stop` for a run to be interrupted before it."""

    class Taken(list):
        stop = None

    taken, take = Taken(), Trainer.step

    def step(self, number, *batch):
        if number == taken.stop:
            taken.stop = None
            taken.clear()
            raise KeyboardInterrupt
        taken.append(number)
        return take(self, number, *batch)

    monkeypatch.setattr(Trainer, "step", step)
    return taken


def interrupt(params, steps, at):
    steps.stop = at
    with pytest.raises(KeyboardInterrupt):
        train.main(params, "waves", 0)


def test_muon_resumes_to_the_same_bytes(project, steps):
    params = project({f"{TRAIN}.optimizer": "adamw", f"{TRAIN}.muon_lr": 0.01})
    prepare_waves(params)
    train.main(params, "waves", 0)
    unbroken = outputs()
    interrupt(params, steps, at=5)
    train.main(params, "waves", 0)
    assert steps == [4, 5, 6]
    assert outputs() == unbroken


@pytest.mark.parametrize(
    "change",
    [
        {f"{TRAIN}.lr": 0.001},
        {"networks.orthosolver.dilations": [3]},
        {"objective.weights.mi": 0.5},
        {"loss.drop": ["mi"]},
        {"model.K": 3},
        "data",
    ],
)
def test_a_checkpoint_of_other_settings_or_data_is_left_alone(project, steps, change):
    prepare_waves(project())
    interrupt(project(), steps, at=5)
    if change == "data":  # in another order, so that only the values tell them apart
        values = waves()
        values[:2] = values[1::-1].copy()
        prepare_waves(project(), values)
    train.main(project({} if change == "data" else change), "waves", 0)
    assert steps == [1, 2, 3, 4, 5, 6]
    assert len(list(CHECKPOINTS.iterdir())) == 1


def test_a_damaged_checkpoint_is_named(project, steps):
    prepare_waves(project())
    interrupt(project(), steps, at=5)
    (path,) = CHECKPOINTS.glob("*/*")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(OrthoSolverError, match=f"{path}: cannot be read.*Delete it"):
        train.main(project(), "waves", 0)


def test_a_stored_checkpoint_resumes_as_it_did(project, steps):
    stored = ROOT / "tests" / "stored" / "version3"
    shutil.copytree(stored / "prepared", prepared_folder("waves"))
    shutil.copytree(stored / "checkpoints", CHECKPOINTS)
    (path,) = CHECKPOINTS.glob("*/*")
    checkpoint = Checkpoint(Path(), "code")
    checkpoint.path = path
    before = checkpoint.read()["parts"]["model"]
    # As the changelog has it: the old profile, with the values that it used to get by default.
    content = yaml.safe_load((stored / "params.yaml").read_text())
    content["train"] = {"error": "relative", "floor": "none", "conserve": False, "damping": 0}
    content["train"] |= {"scale_by_activity": False, "soap_kernels": False}
    (networks,) = (each["networks"] for each in content["profiles"].values())
    content["model"]["form"], networks["paper"] = "paper", networks.pop("orthosolver")
    Path("params.yaml").write_text(yaml.safe_dump(content | {"objective": {"every": 1}}))
    train.main(load_params(Path("params.yaml")), "waves", 0)
    assert steps == [20, 21, 22]
    assert list(json.loads(outputs()[1])["validation"]) == ["4", "7", "10", "13", "16", "19", "22"]
    ours = orthosolver.load(RUN.folder / MODEL_FILE).surrogate.state_dict()
    expected = orthosolver.load(stored / "orthosolver.safetensors").surrogate.state_dict()

    def distance(weights):
        return torch.cat([(weights[name] - expected[name]).flatten() for name in expected]).norm()

    # SOAP magnifies another processor's rounding in a few weights, so they count all together.
    assert distance(ours) < 0.25 * distance(before)


PAPER = "paper", "floor=linear solver_width=2", [5, 6, 7, 8]
COMPACT = "compact", "rank=4 depth=0 local_depth=1 local_width=4 solver_width=4"


@pytest.mark.parametrize(
    ("version", "form", "settings", "left"),
    [
        *((version, *PAPER) for version in (12, 13)),
        *((version, *COMPACT, [5, 6, 7, 8, *range(1, 9)]) for version in (12, 13)),
        (14, "lean", "floor=linear", [5, 6, 7, 8]),
    ],
)
def test_the_command_resumes_from_a_stored_checkpoint(
    project, monkeypatch, version, form, settings, left
):
    stored, taken, prepare = ROOT / "tests" / "stored", [], Optimizers.prepare
    name = "compact" if form == "compact" else "orthosolver"
    shutil.copytree(stored / f"version{version}", ".", dirs_exist_ok=True)
    if version == 14:  # whose prepared data is as it was
        shutil.copytree(stored / "version13" / "prepared", "prepared")
    shutil.copy(stored / "version12" / "source.nc", ".")
    (folder,) = Path().glob(f"{name}.*.checkpoint-*")
    # The folder is named for the prepared data too, which another processor would round
    # differently.
    monkeypatch.setattr(
        fit,
        "prepare_for_fit",
        lambda source, keywords, to, earlier: shutil.copytree("prepared", to) and {},
    )
    monkeypatch.setattr(
        Optimizers, "prepare", lambda *given: taken.append(given[1]) or prepare(*given)
    )
    flags = [f"--set={each}" for each in f"width=4 frames_read=1 validations=4 {settings}".split()]
    main(
        [
            "train",
            "source.nc",
            "--model",
            form,
            "--out",
            f"{name}.safetensors",
            "--steps=8",
            "--K=2",
            "--device=cpu",
            *flags,
        ]
    )
    assert taken == left
    assert not folder.exists()
