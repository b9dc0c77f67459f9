import itertools
import json
import math

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.schema import TERMS, Dwa
from orthosolver.forecast.scoring import rollout_error
from orthosolver.objective import total
from orthosolver.prepared import read_description, read_split
from orthosolver.support.layout import MODEL_FILE, TRAINING_FILE, Run, prepared_folder
from orthosolver.train_orthosolver import dwa_period
from orthosolver.training import loop
from orthosolver.training.muon import Muon
from orthosolver.training.plan import Plan, make_plan, windows
from stages import train, train_baseline
from tests.helpers import prepare_waves

RUN = Run("waves", "main", "orthosolver", 0)
PREPARED = prepared_folder("waves")
# A sine of amplitude 2 * 0.75 about 3 moves 1, 2 and 3 of 32 cells.
PERSISTENCE = 0.14


def trained(params):
    prepare_waves(params)
    train.main(params, "waves", 0)
    return json.loads((RUN.folder / TRAINING_FILE).read_text())


def test_a_real_run_learns_and_moves_the_dwa_weights(project):
    record = trained(project({"profiles.quick.train.steps": 150}))
    assert min(record["validation"].values()) < PERSISTENCE / 4
    first, *_, last = record["losses"].values()
    assert last["orthogonality"] < first["orthogonality"] / 4
    assert last["reconstruction"] < first["reconstruction"] / 2

    weights = np.array([[step[term] for term in TERMS] for step in record["weights"].values()])
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert (weights[0] == 0.25).all()
    assert len(np.unique(weights, axis=0)) >= 20
    assert (np.ptp(weights, axis=0) > 0.02).all()


def test_fno_learns_through_the_same_loop(project):
    params = project({"profiles.quick.train.steps": 150})
    prepare_waves(params)
    train_baseline.main(params, "waves", "fno", 0)
    model = orthosolver.load(Run("waves", "main", "fno", 0).folder / MODEL_FILE)
    assert rollout_error(model, read_split(PREPARED, "test")) < PERSISTENCE / 4


def test_the_paper_profile_trains(project):
    small = {"train.epochs": 2, "train.batch_size": 16, "networks.orthosolver.frames_read": 2}
    record = trained(
        project({"profile": "paper"} | {f"profiles.paper.{k}": v for k, v in small.items()})
    )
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

    monkeypatch.setattr(loop, "rollout_error", validate)
    record = trained(project({"profiles.quick.train.validations": 6}))
    assert record["validation"] == {"2": 0.3, "3": 0.1, "5": 0.2, "6": 0.4}
    kept = orthosolver.load(RUN.folder / MODEL_FILE).network.lift.weight
    assert [torch.equal(kept, weight) for weight in seen] == [i == 2 for i in range(6)]


def test_a_nan_loss_stops_the_run_and_says_where(project, monkeypatch):
    losses = itertools.chain([0.5, 0.5], itertools.repeat(math.nan))
    monkeypatch.setattr(total, "orthogonality_loss", lambda _: torch.tensor(next(losses)))
    message = "orthosolver on waves, seed 0, step 3 of 6: the orthogonality loss is nan"
    with pytest.raises(OrthoSolverError, match=message):
        trained(project())
    assert not RUN.folder.exists()


def test_a_run_that_really_diverges_leaves_the_earlier_model_whole(project):
    trained(project())
    before = (RUN.folder / MODEL_FILE).read_bytes()
    params = project({"profiles.quick.train.lr": 1e6, "profiles.quick.train.muon_lr": 1e6})
    with pytest.raises(OrthoSolverError, match=r"step \d of 6: the .* is (nan|inf)"):
        train.main(params, "waves", 0)
    assert (RUN.folder / MODEL_FILE).read_bytes() == before


def test_a_run_with_no_finite_validation_is_refused(project, monkeypatch):
    monkeypatch.setattr(loop, "rollout_error", lambda *_: math.nan)
    with pytest.raises(OrthoSolverError, match="every validation rollout"):
        trained(project())


def test_an_absurdly_large_network_is_refused_before_it_is_built(project):
    with pytest.raises(OrthoSolverError, match=r"past the limit.*fourier_modes"):
        trained(project({"profiles.quick.networks.orthosolver.fourier_modes": 10**8}))


def test_an_epoch_has_each_target_once_with_the_frames_before_it():
    split = (10 * np.arange(3)[:, None] + np.arange(6)).astype("f4")[..., None, None]
    batches = windows(split, frames_in=4, frames_read=2, batch_size=4, noise=np.zeros(1), seed=0)
    epoch = torch.cat([next(batches), next(batches)])[..., 0, 0]
    assert sorted(epoch.tolist()) == [[t - 2, t - 1, t] for t in (4, 5, 14, 15, 24, 25)]


def test_noise_is_for_each_channel_and_spares_the_target_and_the_data():
    split = np.zeros((2, 3, 5000, 2), "f4")
    batch = next(windows(split, 2, 2, batch_size=2, noise=np.array([0.1, 3]), seed=0))
    np.testing.assert_allclose(batch[:, :-1].std(dim=(0, 1, 2)), [0.1, 3], rtol=0.03)
    assert not batch[:, -1].any()
    assert not split.any()


def test_a_dataset_name_overrides_its_dimension(project):
    params = project({"profiles.quick.train.steps": {"1d": 5, "2d": 6, "3d": 7, "waves": 9}})
    prepare_waves(params)
    steps = [
        make_plan(params.active.train, n, read_description(PREPARED)).steps for n in ("waves", "x")
    ]
    assert steps == [9, 5]


@pytest.mark.parametrize(
    ("period", "steps", "expected"),
    [("epoch", 5000, 70), ("epoch", 210, 10), (40, 5000, 40), (40, 6, 1)],
)
def test_the_dwa_period_shrinks_in_a_short_run(period, steps, expected):
    assert dwa_period(Dwa(1, period), Plan(steps, steps_per_epoch=70, batch_size=8)) == expected


def test_muon_follows_torchs_to_within_its_bfloat16():
    start = [torch.randn(shape) for shape in [(16, 8), (16, 8), (8, 16), (8, 9)]]
    ours, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    optimizers = [Muon(ours, 0.1, 0.1), torch.optim.Muon(theirs, 0.1, 0.1)]
    for _ in range(5):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b, origin in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.03 * (b - origin).norm()
