import itertools
import json
import math

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.schema import TERMS, Dwa
from orthosolver.data.prepared import read_split
from orthosolver.surrogate.scoring import rollout_error
from orthosolver.training import field, losses
from orthosolver.training.config import Plan
from orthosolver.training.objective import dwa_period
from orthosolver.utils.paths import MODEL_FILE, TRAINING_FILE, Run, prepared_folder
from stages import train
from tests.helpers import prepare_waves, waves

RUN = Run("waves", "main", "orthosolver", 0)
PREPARED = prepared_folder("waves")
# A sine of amplitude 2 * 0.75 about 3 moves 1, 2 and 3 of 32 cells.
PERSISTENCE = 0.14


def trained(params):
    prepare_waves(params)
    train.main(params, "waves", 0)
    return json.loads((RUN.folder / TRAINING_FILE).read_text())


def test_a_real_run_learns_and_moves_the_dwa_weights(project):
    # Bounded so, the bases start out alike, and the orthogonality loss has work to do.
    form = {"model.form": "paper", "model.bounded": "basis"}
    record = trained(project({"train.steps": 150} | form))
    assert min(record["validation"].values()) < PERSISTENCE / 4
    first, *_, last = record["losses"].values()
    assert last["orthogonality"] < first["orthogonality"] / 4
    assert last["reconstruction"] < first["reconstruction"] / 2

    weights = np.array([[step[term] for term in TERMS] for step in record["weights"].values()])
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert (weights[0] == 0.25).all()
    assert len(np.unique(weights, axis=0)) >= 20
    assert (np.ptp(weights, axis=0) > 0.02).all()


def test_batch_norms_take_their_statistics_from_the_first_tenth_of_a_run():
    settings = {"width": 4, "steps": 30, "validations": 5, "floor": "none", "verbose": False}
    weights = orthosolver.fit(waves(), model="unet", **settings).state_dict()
    assert {n.item() for key, n in weights.items() if key.endswith("num_batches_tracked")} == {3}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("baseline", ["fno", "ffno"])
def test_a_baseline_learns_through_the_same_loop(project, baseline, precision):
    params = project({"train.steps": 100, "train.precision": precision})
    prepare_waves(params)
    train.main(params, "waves", 0, baseline)
    model = orthosolver.load(Run("waves", "main", baseline, 0).folder / MODEL_FILE)
    assert rollout_error(model.surrogate, read_split(PREPARED, "test")) < PERSISTENCE / 4


@pytest.mark.parametrize(
    "settings",
    [{"precision": "bfloat16"}, {"optimizer": "adamw", "muon_lr": 0.01}, {"error": "balanced"}],
)
def test_other_settings_learn_too(project, settings):
    overrides = {f"train.{k}": v for k, v in (settings | {"steps": 100}).items()}
    assert min(trained(project(overrides))["validation"].values()) < PERSISTENCE / 3


def test_a_logarithmic_channel_is_scaled_by_its_logarithm_and_learnt(project):
    network, values = "networks.orthosolver", waves(channels=2)
    params = project({f"{network}.log_channels": ["v"], "train.steps": 100})
    prepare_waves(params, values)
    train.main(params, "waves", 0)
    model = orthosolver.load(RUN.folder / MODEL_FILE)
    u, v = np.moveaxis(values[:14], -1, 0)
    np.testing.assert_allclose(
        model.surrogate.scaling.mean, [u.mean(), np.log(v).mean()], rtol=1e-4
    )
    np.testing.assert_allclose(model.surrogate.scaling.std, [u.std(), np.log(v).std()], rtol=1e-4)
    assert rollout_error(model.surrogate, read_split(PREPARED, "test")) < PERSISTENCE / 3


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("networks.orthosolver.log_channels", ["u"], "u must stay above 0, but reaches -"),
        ("networks.orthosolver.log_channels", ["U"], "no channel is named U; did you mean u"),
        ("train.velocity", ["u"], "must name one channel for each of 2 axes"),
        ("train.symmetries", ["swap"], "swap needs axes that are alike"),
    ],
)
def test_a_setting_that_does_not_suit_the_data_is_refused(project, key, value, message):
    params = project({key: value})
    prepare_waves(params, waves(grid=(6, 8)) - 3)
    with pytest.raises(OrthoSolverError, match=f"params.yaml: for waves, {key}: {message}"):
        train.main(params, "waves", 0)


def test_the_paper_profile_trains(project):
    small = {"train.epochs": 2, "train.batch_size": 16, "encoding.frames_read": 2}
    record = trained(project({"profile": "paper"} | small | {"train.steps": None}))
    assert record["plan"] == {"steps": 6, "steps_per_epoch": 3, "batch_size": 16}
    assert set(record["losses"]["6"]) == set(TERMS)


def test_a_run_repeats_bit_for_bit_and_never_reads_the_test_split(project):
    params = project()
    trained(params)
    first = (RUN.folder / MODEL_FILE).read_bytes()
    (PREPARED / "test.npy").unlink()
    for seed in (0, 1):
        train.main(params, "waves", seed)
    assert (RUN.folder / MODEL_FILE).read_bytes() == first
    assert (Run("waves", "main", "orthosolver", 1).folder / MODEL_FILE).read_bytes() != first


def test_the_checkpoint_with_the_best_validation_error_is_kept(project, monkeypatch):
    scripted, seen = iter([math.nan, 0.3, 0.1, math.inf, 0.2, 0.4]), []

    def validate(model, _):
        seen.append(model.network.lift.weight.detach().clone())
        return next(scripted)

    monkeypatch.setattr(field, "rollout_error", validate)
    record = trained(project({"train.validations": 6}))
    assert record["validation"] == {"2": 0.3, "3": 0.1, "5": 0.2, "6": 0.4}
    kept = orthosolver.load(RUN.folder / MODEL_FILE).surrogate.network.lift.weight
    assert [torch.equal(kept, weight) for weight in seen] == [i == 2 for i in range(6)]


def test_a_nan_loss_stops_the_run_and_says_where(project, monkeypatch):
    values = itertools.chain([0.5, 0.5], itertools.repeat(math.nan))
    monkeypatch.setattr(losses, "orthogonality_loss", lambda _: torch.tensor(next(values)))
    message = "orthosolver on waves, seed 0, step 3 of 6: the orthogonality loss is nan"
    with pytest.raises(OrthoSolverError, match=message):
        trained(project({"objective.every": 1}))
    assert not RUN.folder.exists()


def test_a_run_that_really_diverges_leaves_the_earlier_model_whole(project):
    trained(project())
    before = (RUN.folder / MODEL_FILE).read_bytes()
    params = project({"train.lr": 1e6, "train.muon_lr": 1e6})
    with pytest.raises(OrthoSolverError, match=r"step \d of 6: the .* is (nan|inf)"):
        train.main(params, "waves", 0)
    assert (RUN.folder / MODEL_FILE).read_bytes() == before


def test_a_run_with_no_finite_validation_is_refused(project, monkeypatch):
    monkeypatch.setattr(field, "rollout_error", lambda *_: math.nan)
    with pytest.raises(OrthoSolverError, match="every validation rollout"):
        trained(project())


def test_an_absurdly_large_network_is_refused_before_it_is_built(project):
    with pytest.raises(OrthoSolverError, match=r"past the limit.*networks\.orthosolver"):
        trained(project({"networks.orthosolver.fourier_modes": 10**8}))


@pytest.mark.parametrize(
    ("period", "steps", "expected"),
    [("epoch", 5000, 70), ("epoch", 210, 10), (40, 5000, 40), (40, 6, 1)],
)
def test_the_dwa_period_shrinks_in_a_short_run(period, steps, expected):
    assert dwa_period(Dwa(1, period), Plan(steps, steps_per_epoch=70, batch_size=8)) == expected
