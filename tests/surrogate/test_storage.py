import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import xarray

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.data.prepared import read_maps, read_metadata, read_split
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.transforms.symmetry import GroupAction
from tests.helpers import ROOT, forecaster, read_all, read_inputs
from tests.meaningful import predicted
from tests.rounding import assert_same

BASELINES = ROOT / "tests" / "stored" / "version5"


class Mine(torch.nn.Linear):
    def __init__(self, in_channels, out_channels, periodic):
        super().__init__(in_channels, out_channels)


@pytest.fixture(params=[1, 2, 3, 4])
def stored(request):
    """Written by earlier releases. Every later one must open them; never write them again."""
    return ROOT / "tests" / "stored" / f"version{request.param}"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "modèle 1.safetensors"
    forecaster().save(path)
    return path


def rewrite(path, change):
    with safetensors.safe_open(path, "pt") as file:
        record = json.loads(file.metadata()["orthosolver"])
    tensors = safetensors.torch.load(path.read_bytes())
    change(record, tensors)
    path.write_bytes(safetensors.torch.save(tensors, {"orthosolver": json.dumps(record)}))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_one_file_restores_a_model_exactly(tmp_path, architecture):
    model, history = forecaster(architecture, (True, False)), torch.randn(1, 3, 8, 8, 2)
    model.rollout(history, 1)  # in training, which moves the statistics of any batch norm
    model.eval()
    model.save(tmp_path / "model.safetensors")
    (path,) = tmp_path.iterdir()
    loaded = orthosolver.load(str(path))
    assert loaded.config == model.config
    assert torch.equal(loaded.rollout(history, 2), model.rollout(history, 2))


def test_the_stored_models_predict_as_they_did(stored):
    frames = safetensors.torch.load_file(stored / "rollouts.safetensors")
    history = frames.pop("history")
    inputs = {key[7:]: frames.pop(key) for key in list(frames) if key.startswith("inputs.")}
    assert {"orthosolver", "fno"} <= set(frames)
    for architecture, expected in frames.items():
        model = orthosolver.load(stored / f"{architecture}.safetensors")
        later = model.rollout(history, 2, inputs)
        torch.testing.assert_close(later, expected, atol=1e-4, rtol=1e-4)


def test_the_stored_baselines_predict_as_they_did():
    frames = safetensors.torch.load_file(BASELINES / "rollouts.safetensors")
    history = frames.pop("history")
    assert len(frames) == 19
    for name, expected in frames.items():
        model = orthosolver.load(
            BASELINES / f"{name}.safetensors", Mine if name == "mine" else None
        )
        torch.testing.assert_close(model.rollout(history, 1), expected, atol=1e-3, rtol=1e-3)


def test_stored_prepared_data_opens_whole(stored):
    description = read_metadata(stored / "prepared")
    for split in ("train", "validation", "test"):
        assert read_split(stored / "prepared", split).shape == description.shape(split)
    frames = (1, 2) if stored.name == "version2" else (0, 1)
    assert (description.first_frame, description.time_stride) == frames
    statistics = description.statistics
    history = read_split(stored / "prepared", "test")[:, :2] * statistics.std + statistics.mean
    expected = safetensors.torch.load_file(stored / "rollouts.safetensors")["history"]
    np.testing.assert_allclose(history, expected, rtol=1e-5, atol=1e-6)


def test_stored_inputs_and_predictions_open_whole():
    stored = ROOT / "tests" / "stored" / "version4"
    expected = safetensors.torch.load_file(stored / "rollouts.safetensors")
    assert read_metadata(stored / "prepared").gap == 3
    np.testing.assert_allclose(read_all(stored / "predicted.nc"), expected["orthosolver"], 1e-5)
    copied = read_inputs(stored / "predicted.nc", parameters=["nu"], static=["mask"])
    prepared = np.moveaxis(read_split(stored / "prepared", "test").inputs[:], -1, 0)
    for nu, mask in (copied.values(), prepared):
        np.testing.assert_array_equal(nu[:, 0], expected["inputs.nu"])
        np.testing.assert_array_equal(mask, expected["inputs.mask"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record, _: record.update(format_version=16), "version 16 is newer"),
        (lambda record, _: record.pop("format_version"), "no valid format version"),
        (lambda record, _: record.update(architecture="os.system"), "no architecture named"),
        (lambda record, _: record["settings"].update(K=10**9), "K: must be between"),
        (lambda record, _: record["settings"].update(width=1024), "do not fit"),
        (lambda _, tensors: tensors.pop("scaling.mean"), "do not fit"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(OrthoSolverError, match=f"modèle 1.*{message}"):
        orthosolver.load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "cannot be read"),
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: torch.save({}, path), "cannot be read"),
        (
            lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path),
            "not an OrthoSolver",
        ),
    ],
)
def test_what_is_not_a_model_is_refused(path, damage, message):
    damage(path)
    with pytest.raises(OrthoSolverError, match=f"modèle 1.*{message}"):
        orthosolver.load(path)


def test_a_stored_model_on_a_prime_side_keeps_its_patches_of_one_point():
    frames = safetensors.torch.load_file(BASELINES / "prime" / "rollouts.safetensors")
    model = orthosolver.load(BASELINES / "prime" / "orthosolver.safetensors")
    assert_same(model.rollout(frames["history"], 2), frames["orthosolver"])


def test_stored_files_with_a_mask_dates_and_a_forcing_open_whole(project):
    stored = ROOT / "tests" / "stored" / "version6"
    model, prepared = orthosolver.load(stored / "orthosolver.safetensors"), stored / "prepared"
    later = predicted(stored / "orthosolver.safetensors", stored / "source.nc", "--after", "27")
    xarray.testing.assert_allclose(later, xarray.load_dataset(stored / "predicted.nc"), atol=1e-4)
    assert read_metadata(prepared) == model.config.data
    np.testing.assert_equal(vars(read_maps(prepared)), vars(model.surrogate.maps))
    assert len(model.surrogate.maps.present()) == 3
    train = read_split(prepared, "train")
    assert train.shape == model.config.data.shape("train")
    assert train.forcing.shape[:2] == train.dates.shape[:2] == train.shape[:2]
    checkpoint = Checkpoint(Path(), "code")
    checkpoint.path = stored / "checkpoint.safetensors"
    assert checkpoint.read()["step"] > 0


@pytest.mark.parametrize("name", ["orthosolver", "fno"])
def test_stored_models_on_a_reference_forecast_predict_as_they_did(name):
    stored = ROOT / "tests" / "stored" / "version7"
    frames = safetensors.torch.load_file(stored / "rollouts.safetensors")
    model = orthosolver.load(stored / f"{name}.safetensors")
    assert model.surrogate.reference.gain == 1
    torch.testing.assert_close(
        model.rollout(frames["history"], 2), frames[name], atol=1e-3, rtol=1e-4
    )


def test_a_stored_compact_model_encodes_and_predicts_as_it_did():
    stored = ROOT / "tests" / "stored" / "version7"
    frames = safetensors.torch.load_file(stored / "compact_rollout.safetensors")
    model, history = orthosolver.load(stored / "compact.safetensors"), frames.pop("history")
    found = {"codes": model.encode(history), "later": model.rollout(history, 5, {"speed": 0.7})}
    torch.testing.assert_close(found, frames, atol=1e-3, rtol=1e-4)


def test_a_stored_model_keeps_its_invariants_damping_and_intervals():
    stored = ROOT / "tests" / "stored" / "version8"
    frames = safetensors.torch.load_file(stored / "rollout.safetensors")
    model = orthosolver.load(stored / "orthosolver.safetensors")
    assert (len(model.config.invariants), model.config.damping) == (3, 0.5)
    found = model.rollout(frames.pop("history"), 3, interval=0.9)._asdict()
    torch.testing.assert_close(found, frames, atol=1e-3, rtol=1e-3)


def test_a_stored_model_keeps_its_scaling_by_amplitude():
    stored = ROOT / "tests" / "stored" / "version9"
    frames = safetensors.torch.load_file(stored / "rollout.safetensors")
    model = orthosolver.load(stored / "orthosolver.safetensors")
    assert model.config.amplitude is not None
    assert_same(model.rollout(frames["history"], 3), frames["later"])


def test_a_stored_model_starts_from_one_frame_that_reaches_below_its_logarithm():
    stored = ROOT / "tests" / "stored" / "version11"
    frames = safetensors.torch.load_file(stored / "rollout.safetensors")
    model = orthosolver.load(stored / "orthosolver.safetensors")
    assert (model.config.encoding.frames_read, frames["history"].shape[1]) == (2, 1)
    assert frames["history"].min() == 0 < model.config.knees[0]
    assert_same(model.rollout(frames["history"], 3), frames["later"])


def test_a_stored_model_keeps_its_symmetries_and_its_damping_at_rest():
    stored = ROOT / "tests" / "stored" / "version10"
    frames = safetensors.torch.load_file(stored / "rollout.safetensors")
    model = orthosolver.load(stored / "orthosolver.safetensors")
    assert model.config.amplitude.damps_at_rest
    assert model.config.symmetries == ("shift", "mirror")
    # That release took each step from the next of these actions.
    then = [GroupAction(None, (0,) * (n % 2), (shift,)) for n, shift in enumerate([0, 2, 0, 3, 1])]
    surrogate = model.surrogate
    recent = surrogate.recent(frames["history"])
    for action, wanted in zip(then, frames["later"].unbind(1), strict=True):
        surrogate.averaging = replace(surrogate.averaging, actions=[action])
        (frame,) = surrogate.predict(recent, None)
        assert_same(model.surrogate.to_physical(frame), wanted)
        recent = torch.cat([recent[:, 1:], frame[:, None]], dim=1)


@pytest.mark.parametrize("version", [12, 13])
@pytest.mark.parametrize("name", ["orthosolver", "compact"])
def test_a_stored_model_keeps_its_layout_and_labels(version, name):
    stored, first = (ROOT / "tests" / "stored" / f"version{n}" for n in (version, 12))
    source = xarray.load_dataset(first / "source.nc")
    model = orthosolver.load(stored / f"{name}.safetensors")
    expected = safetensors.torch.load_file(first / "rollouts.safetensors")[name]
    assert_same(torch.tensor(model.rollout(source, 2).air.values), expected)
    assert_same(model.rollout(source.air.values, 2), expected)
    np.testing.assert_allclose(model.surrogate.labels.lat, source.lat)


@pytest.mark.parametrize("version", [12, 13])
def test_stored_prepared_data_keeps_its_labels(version):
    stored = ROOT / "tests" / "stored" / f"version{version}"
    model = orthosolver.load(stored / "compact.safetensors").surrogate
    assert read_metadata(stored / "prepared") == model.config.data
    np.testing.assert_equal(vars(read_maps(stored / "prepared")), vars(model.maps))


def test_a_stored_lean_model_predicts_as_it_did():
    stored = ROOT / "tests" / "stored" / "version14"
    frames = safetensors.torch.load_file(stored / "rollout.safetensors")
    model = orthosolver.load(stored / "orthosolver.safetensors")
    assert (model.config.encoding.headroom, model.config.settings["fourier_modes"]) == (2, 2)
    assert_same(model.rollout(frames["history"], 3), frames["later"])
    assert orthosolver.load(BASELINES / "orthosolver.safetensors").config.architecture == "paper"


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
def test_stored_files_with_a_mesh_gaps_a_prior_and_parameters_open_whole():
    stored = ROOT / "tests" / "stored" / "version15"
    expected = safetensors.torch.load_file(stored / "expected.safetensors")
    close = partial(torch.testing.assert_close, atol=1e-3, rtol=1e-3)
    for name in ("lean", "compact"):
        model = orthosolver.load(stored / f"{name}.safetensors").requires_grad_(False)
        close(model.rollout(expected["history"], 2), expected[name])
        close(
            model.reconstruct(expected[name][0, :, :9], range(9), noise=0.1),
            expected[f"{name}.rebuilt"],
        )
    close(
        orthosolver.load(stored / "parametric.safetensors").predict({"mu": 1}),
        expected["parametric"],
    )
    scales, maps = read_metadata(stored / "prepared").statistics, read_maps(stored / "prepared")
    recorded = read_split(stored / "prepared", "train").as_recorded()[:] * scales.std + scales.mean
    np.testing.assert_allclose(recorded, expected["record"][: len(recorded)], atol=1e-5)
    assert (len(maps.mesh), maps.restorer.window) == (81, 4)
