import json
from dataclasses import replace
from itertools import islice
from statistics import geometric_mean

import numpy as np
import pytest
import torch

import orthosolver
from benchmarks import records, study
from benchmarks.apebench.scenarios import PROBLEMS, channels_last, scenario_of
from benchmarks.apebench.training import MOST_WEIGHTS
from orthosolver.config.architectures import FORMS
from orthosolver.config.schema import Encoding
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.datasets.simulators.run import simulate
from orthosolver.evaluation.summary import summarize_file
from orthosolver.models.registry import defaults_of, shipped_class
from orthosolver.nn.modules import count_weights
from tests.helpers import sample, training_of

BARS = {"advection": 0.0002, "burgers": 0.001, "reaction1d": 0.0001, "reaction2d": 0.0012}


def pretrained(name):
    return orthosolver.load(name)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_pretrained_model_is_small_and_the_full_profile_remakes_it(name):
    assert (study.PRETRAINED / f"{name}.safetensors").stat().st_size < 3e6
    full, config = study.full_profile(), pretrained(name).config
    form = next(form for form, network in FORMS.items() if network == config.architecture)
    stated = study.stated_for(replace(full, model=replace(full.model, form=form)), name)
    training = training_of(full, name, len(config.data.grid))
    settings = defaults_of(shipped_class(config.architecture)) | stated.network
    assert (config.encoding, config.settings) == (Encoding(**stated.encoding), settings)
    assert config.symmetries == training.symmetries
    trained_with = records.read("pretrained", name)["params"]["train"]
    assert trained_with == json.loads(
        json.dumps({key: vars(training)[key] for key in trained_with})
    )


@pytest.mark.parametrize(
    ("name", "count"), [("advection", 16), ("burgers", 16), ("reaction1d", 16), ("reaction2d", 2)]
)
def test_a_pretrained_model_passes_its_bar_on_new_trajectories(tmp_path, name, count):
    path = tmp_path / "new.h5"
    simulate(name, path, trajectories=count, frames=20, seed=2, device=torch.device("cpu"))
    metrics = summarize_file(pretrained(name).surrogate, path)
    assert metrics["rel_l2"] < BARS[name]
    assert metrics["mode_correlation"] < 0.06


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_recorded_error_on_pdebenchs_generators_is_the_models(name):
    metrics = summarize_file(pretrained(name).surrogate, sample(PUBLISHED[name].name))
    assert metrics["rel_l2"] == pytest.approx(
        records.read("accuracy", name)["file"]["rel_l2"], rel=0.02
    )


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_recorded_intervals_hold_about_nine_tenths_of_the_values(name):
    shares = [each["coverage"] for each in records.read("error_bars", name)["by_frame"].values()]
    assert shares == pytest.approx([0.9] * 3, abs=0.05), "run `benchmarks.pretrain --calibrate`"


@pytest.mark.filterwarnings("error::orthosolver.OrthoSolverWarning")
@pytest.mark.parametrize(("name", "frames"), [("advection", 500), ("ns1d", 500), ("ns2d", 200)])
def test_a_long_rollout_from_an_initial_state_stays_in_range(name, frames):
    model = pretrained(name)
    start = torch.from_numpy(
        np.stack([EQUATIONS[name].random_start(9, i) for i in range(2)])
    ).float()
    later = islice(EQUATIONS[name].evolve(start.clone()), model.config.encoding.frames_read - 1)
    history = torch.stack([start, *later], dim=1)
    if name == "ns2d":
        history = history[:, :, ::2, ::2]  # as its training data was thinned
    with torch.no_grad():
        last = model.rollout(history, frames, every=10)[:, -1]
    masses = (each[..., 0].flatten(1).mean(1) for each in (last, history[:, 0]))
    # Thinned frames keep their mass only nearly, so that model has no invariant.
    torch.testing.assert_close(*masses, atol=1e-4, rtol=1e-2 if name == "ns2d" else 1e-3)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_model_for_apebench_keeps_to_its_rules(name):
    model = pretrained(f"apebench_{name}")
    assert count_weights(model) <= MOST_WEIGHTS[PROBLEMS[name].dimensions]
    assert model.config.encoding.frames_read == 1


@pytest.mark.parametrize("name", ["dispersion", "ks"])
def test_the_recorded_score_on_apebench_is_the_models(name):
    pytest.importorskip("apebench")
    runs = channels_last(scenario_of(PROBLEMS[name]).get_test_data())[:, :101]
    errors = orthosolver.evaluate(f"apebench_{name}", runs, steps=100)["rel_l2_by_frame"]
    recorded = records.read("apebench", name)["score"]
    assert geometric_mean(errors.values()) == pytest.approx(recorded, 0.1)


@pytest.mark.parametrize("name", ["diffusion_sorption", "reaction1d"])
def test_a_concentration_stays_between_0_and_1_long_after_the_frames_trained_on(name):
    start = torch.from_numpy(EQUATIONS[name].random_start(9, 0)).float()[None]
    history = torch.stack([start, *islice(EQUATIONS[name].evolve(start.clone()), 1)], dim=1)
    with torch.no_grad():
        frames = pretrained(name).surrogate.rollout(history, 400)
    assert -0.1 < frames.min() < frames.max() < 1.1
