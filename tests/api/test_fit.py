import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
import yaml

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.cli import main
from orthosolver.config.params import load_params
from orthosolver.training.auto import search
from orthosolver.utils.paths import MODEL_FILE, Run
from stages import download, preprocess, train
from tests.helpers import waves

SMALL = {"steps": 4, "width": 8, "floor": "none", "device": "cpu", "verbose": False}
VALUES = waves(12, 8)


def fit(data=VALUES, **settings):
    return orthosolver.fit(data, **SMALL | settings)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_it_learns_and_brings_its_curves_and_scores():
    values = waves(40, 8) ** 2  # which no linear step of one frame gives away
    model = fit(values, steps=120, width=16, test=0.2)
    validation = model.scores["validation"]
    assert validation["rel_l2"] < validation["persistence_rel_l2"] / 4
    best = min(model.curves["validation"].values())
    assert validation["rel_l2"] <= 1.05 * best  # the slack of its extra damping
    model.surrogate.configure(extra_damping=0)
    assert orthosolver.evaluate(model, values[28:32])["rel_l2"] == pytest.approx(best, 1e-3)
    assert set(model.curves) >= {"prediction", "orthogonality"}
    assert set(model.scores) == {"validation", "test"}


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (VALUES[..., 0], {}),
        (VALUES.astype(np.float64), {}),
        (torch.from_numpy(VALUES), {}),
        (list(VALUES), {}),
        ({"u": VALUES[..., 0]}, {}),
        (VALUES[..., 0].T, {"axes": "x,time,sample"}),
        (xr.DataArray(VALUES[..., 0].T, dims=("x", "time", "sample")), {}),
        (xr.Dataset({"u": (("sample", "time", "x"), VALUES[..., 0])}), {}),
    ],
)
def test_every_form_of_the_data_gives_the_same_model(model, data, settings):
    assert_same_weights(fit(data, **settings), model)


def test_a_stage_the_command_and_fit_give_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("runs.npy", waves(20, 8)[..., 0])
    reading = ["--axes", "sample,time,x"]
    main(["init", ".", "--data", "runs.npy", *reading])
    content = yaml.safe_load(Path("params.yaml").read_text())
    content["train"] |= {"steps": 5, "floor": "none"}
    Path("params.yaml").write_text(yaml.safe_dump(content | {"seeds": [3], "model": {"K": 2}}))
    params = load_params(Path("params.yaml"))
    download.main(params, "mine")
    preprocess.main(params, "mine")
    train.main(params, "mine", 3)
    staged = orthosolver.load(Run("mine", "main", "orthosolver", 3).folder / MODEL_FILE)

    flags = "--steps 5 --K 2 --seed 3 --set test=0.2 --set floor=none --out m.safetensors"
    main(["train", "runs.npy", *reading, *flags.split()])
    assert_same_weights(orthosolver.load("m.safetensors"), staged)
    settings = {"steps": 5, "K": 2, "seed": 3, "test": 0.2, "floor": "none", "verbose": False}
    assert_same_weights(orthosolver.fit(np.load("runs.npy"), **settings), staged)
    assert not list(Path().glob("*checkpoint*"))


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(search, "TIMED_STEPS", 2)
    monkeypatch.setattr(search, "FEWEST_TRIAL_STEPS", 0)
    monkeypatch.setattr(search, "SHARE_FOR_A_TRIAL", 1e-3)


@pytest.mark.parametrize("bar", [0.0, 1e9])  # no candidate wins, and each does
def test_what_it_prints_repeats_a_timed_run(capsys, monkeypatch, hasty, bar):
    monkeypatch.setattr(search, "TO_REPLACE_THE_BEST", bar)
    timed = orthosolver.fit(VALUES, minutes=0.01, floor="none")
    (call,) = re.findall(r"To repeat this run: (.*)", capsys.readouterr().err)
    assert "minutes" not in call
    assert (timed.config.settings["depth"] == 2) == bool(bar)
    assert_same_weights(eval(call, {"orthosolver": orthosolver, "data": VALUES}), timed)


def test_a_search_leaves_alone_what_the_user_set(monkeypatch, hasty):
    monkeypatch.setattr(search, "TO_REPLACE_THE_BEST", 1e9)
    given = {"width": 8, "depth": 1, "patch": 2, "frames_read": 2, "lr": 0.001}
    settings = fit(steps=None, minutes=0.01, **given).settings
    assert {key: settings[key] for key in given} == given


def test_what_the_command_prints_repeats_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("my runs.npy", VALUES[..., 0])
    flags = "--axes sample,time,x --model fno --steps 3 --set floor=none --out m.safetensors"
    main(["train", "my runs.npy", *flags.split()])
    first = orthosolver.load("m.safetensors")
    assert first.config.architecture == "fno"
    Path("m.safetensors").unlink()
    main(shlex.split(re.search(r"this run: orthosolver (.*)", capsys.readouterr().err)[1]))
    assert_same_weights(orthosolver.load("m.safetensors"), first)


def test_it_leaves_torch_and_the_data_as_they_were():
    values, state = VALUES.copy(), torch.get_rng_state()
    torch.set_deterministic_debug_mode("default")
    with torch.no_grad():
        fit(values)
        assert not torch.is_grad_enabled()
    assert torch.equal(torch.get_rng_state(), state)
    assert not torch.are_deterministic_algorithms_enabled()
    np.testing.assert_array_equal(values, VALUES)


def test_evaluate_agrees_with_a_rollout_by_hand(model):
    values, data = waves(5, 8) + 1, model.config.data
    history, truth = np.split(values, [data.frames_in], axis=1)
    truth = truth[:, : data.frames_out]
    miss = model.rollout(history, data.frames_out).detach().numpy() - truth
    norms = [np.linalg.norm(each.reshape(5, -1), axis=1) for each in (miss, truth)]
    scores = orthosolver.evaluate(model, values[:, : data.frames_in + data.frames_out])
    assert scores["rel_l2"] == pytest.approx(np.mean(norms[0] / norms[1]), 1e-4)


def test_a_model_that_was_tuned_in_a_loop_is_saved_as_it_is(tmp_path):
    model = orthosolver.load("advection")
    history = torch.from_numpy(waves(1, 3, (1024,)) - 3) / 4
    before = model.rollout(history, 1)
    before.square().mean().backward()
    torch.optim.Adam(model.parameters(), 0.01).step()
    model.save(path := tmp_path / "tuned.safetensors")
    after = orthosolver.load(path).rollout(history, 1)
    assert torch.equal(after, model.rollout(history, 1))
    assert not torch.equal(after, before)

    next(model.parameters()).data.fill_(torch.nan)
    with pytest.raises(OrthoSolverError, match=r"tuned.* NaN"):
        model.save(path)
    assert torch.equal(orthosolver.load(path).rollout(history, 1), after)


def test_fine_tuning_starts_from_the_weights_and_never_ends_worse(model):
    before = {name: each.clone() for name, each in model.state_dict().items()}
    ruined = fit(start_from=model, lr=0.4, steps=3)
    before_tuning = model.scores["validation"]["rel_l2"]
    assert ruined.curves["validation"][0] == pytest.approx(before_tuning, rel=1e-3)
    assert_same_weights(ruined, model)
    tuned = fit(start_from=model, steps=30)
    assert tuned.scores["validation"]["rel_l2"] < model.scores["validation"]["rel_l2"]
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (VALUES, {"K": 2}, "K: is 4 in start_from"),
        (VALUES, {"model": "fno"}, "model: is fno, but start_from is orthosolver"),
        (waves(12, 8, channels=2), {}, "channel"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(model, data, settings, message):
    with pytest.raises(OrthoSolverError, match=message):
        fit(data, start_from=model, **settings)


class Scaled(torch.nn.Linear):
    def __init__(self, in_channels, out_channels, periodic, gain=1.0):
        super().__init__(in_channels, out_channels)
        self.gain = gain

    def forward(self, features):
        return self.gain * super().forward(features)


def test_a_class_of_ones_own_has_settings_of_its_own(tmp_path):
    orthosolver.fit(VALUES, model=Scaled, gain=0.5, steps=2, floor="none").save(tmp_path / "m")
    assert orthosolver.load(tmp_path / "m", Scaled).surrogate.network.gain == 0.5


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (VALUES, {"widht": 3}, "widht: .* did you mean width"),
        (VALUES, {"model": "FNOO"}, "did you mean fno"),
        (VALUES, {"minutes": 1}, "steps or minutes"),
        (VALUES, {"lr": -1}, "^lr: must be"),
        (VALUES, {"periodic": "y"}, "periodic: y is not one of the space axes"),
        ([], {}, "empty list"),
        (np.ones(5), {}, r"data.*\(5,\)"),
        ("absent.h5", {}, "absent.h5"),
    ],
)
def test_a_mistake_is_named(data, settings, message):
    with pytest.raises(OrthoSolverError, match=message):
        fit(data, **settings)


def test_an_array_that_looks_transposed_is_refused():
    with pytest.raises(OrthoSolverError, match="state axes"):
        fit(waves(12, 64, (256,))[..., 0].swapaxes(0, 1)[..., ::8], steps=1)


def test_a_pretrained_model_is_found_by_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert orthosolver.load("ns2d").config.data.grid == (64, 64)
    with pytest.raises(OrthoSolverError, match="did you mean burgers"):
        orthosolver.load("burger")


@pytest.mark.parametrize(
    ("given", "window"), [({"frames_in": 3}, (3, 5)), ({"frames_out": 6}, (2, 6))]
)
def test_the_other_half_of_a_window_is_shortened_to_fit(given, window):
    data = fit(**given).config.data
    assert (data.frames_in, data.frames_out) == window
