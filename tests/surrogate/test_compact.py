import warnings

import numpy as np
import pytest
import torch
import xarray as xr
from matplotlib import pyplot

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.models.autoencoder import gram_of_modes, mean_cosine
from orthosolver.nn.pod import Pod
from orthosolver.pipeline.check import check_params
from orthosolver.training import latent
from tests.helpers import forecaster, waves, write_groups
from tests.rounding import assert_same
from tests.stages import run_stages

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")

RNG = np.random.default_rng(0)
X = np.linspace(0, 1, 48)
SPEEDS = RNG.uniform(0.5, 1, 30)
SMALL = {"width": 16, "solver_width": 8, "local_width": 8, "rank": 24, "steps": 4}

FULL_STABILITY_CHECKS = True  # which must not cost a solver its accuracy


def fit(data, **settings):
    return orthosolver.fit(data, model="compact", verbose=False, device="cpu", **SMALL | settings)


def fronts(speeds):
    """Where a front is fixes the frame, but POD needs many modes: (run, 16, 48, 1)."""
    places = 0.1 + 0.05 * np.asarray(speeds)[:, None] * np.arange(16)
    return (2 + np.tanh((places[..., None] - X) * 30))[..., None].astype("float32")


def numpy_pod(frames):
    rows = frames.reshape(-1, np.prod(frames.shape[2:])).astype(float)
    _, values, modes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return rows.mean(axis=0), modes, values**2 / np.sum(values**2)


def misses(model, train, frames):
    """Ours and those of NumPy's POD, by rank."""
    mean, modes, _ = numpy_pod(train)
    rows, latent = frames.reshape(-1, len(mean)) - mean, model.encode(frames).detach()
    for k in range(1, model.surrogate.mode_count + 1):
        ours = np.linalg.norm(model.decode(latent[..., :k]).detach().numpy() - frames)
        yield ours, np.linalg.norm(rows - rows @ modes[:k].T @ modes[:k])


def relative(found, expected):
    return np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def model():
    data = {"u": fronts(SPEEDS)[..., 0], "speed": SPEEDS}
    reading = {"parameters": ["speed"], "axes": "sample,time,x", "frames_in": 1, "periodic": False}
    sizes = {"K": 4, "width": 48, "solver_width": 24, "local_depth": 0, "frames_read": 1}
    return fit(data, steps=300, **reading, **sizes).requires_grad_(False)


def test_it_beats_pod_with_modes_that_are_nearly_orthogonal(model):
    new = fronts([0.55, 0.72, 0.93])
    shares = [ours / plain for ours, plain in misses(model, fronts(SPEEDS[:27]), new)]
    assert max(shares) < 0.5
    gram = gram_of_modes(
        model.surrogate.network.autoencoder, model.surrogate.normalize(torch.from_numpy(new))
    )
    assert mean_cosine(gram[:2, :2]) < 0.2
    assert model.energy.sum() == pytest.approx(1, abs=0.05)
    assert model.energy[0] > 0.9


def test_it_forecasts_at_a_parameter_that_it_never_saw(model):
    new = fronts([0.6, 0.9])
    later = model.rollout(new[:, :1], 15, {"speed": np.array([0.6, 0.9])})
    assert relative(later, new[:, 1:]) < 0.02
    assert relative(model.rollout(new[:, :1], 15, {"speed": 0.75}), new[:, 1:]) > 0.1


def test_a_rollout_is_encode_evolve_and_decode(model):
    first, speed = fronts([0.6, 0.9])[:, 3:4], {"speed": 0.7}
    latent = model.evolve(model.encode(first), 6, speed)
    assert_same(model.rollout(first, 6, speed), model.decode(latent))
    fewer = model.rollout(first, 6, speed, modes=2, every=3)
    assert_same(fewer, model.decode(latent[:, 2::3, :2]))
    found = model.decompose(first, speed)
    assert_same(found.base + found.contributions.sum(1), model.decode(latent[:, 0]))
    assert_same(found.coefficients, model.encode(first)[:, 0])
    for k in range(5):
        rebuilt = model.decode(found.coefficients[:, :k])
        assert_same(found.base + found.bases[:, :k].sum(1), rebuilt)


def test_only_the_frames_asked_for_are_decoded(model):
    calls = []
    with model.surrogate.network.autoencoder.decoder.register_forward_hook(
        lambda *_: calls.append(1)
    ):
        assert model.rollout(fronts([0.7]), 50, {"speed": 0.7}, every=50).shape == (1, 1, 48, 1)
    assert len(calls) == 1


def test_a_few_sensors_give_a_better_field_than_gappy_pod(model):
    new, at = fronts([0.83])[0, 2:], model.sensors(8)
    assert len(set(at[:, 0])) == 8
    np.testing.assert_array_equal(model.sensors(3), at[:3])
    mean, modes, _ = numpy_pod(fronts(SPEEDS[:27]))
    read = new[:, at[:, 0], 0]
    gappy = min(
        relative(
            mean + (read - mean[at[:, 0]]) @ np.linalg.pinv(modes[:k, at[:, 0]]) @ modes[:k],
            new[..., 0],
        )
        for k in range(1, 9)
    )
    assert relative(model.reconstruct(read, at=at), new[..., 0]) < gappy / 2
    torch.testing.assert_close(
        model.reconstruct(read[0, :, None], at=at[:, 0].tolist()),
        model.reconstruct(read[..., None], at=at)[0],
        atol=0.01,
        rtol=0,
    )


def test_on_linear_gaussian_data_it_is_pod():
    """The paper's Theorem 1."""
    shapes = np.linalg.qr(RNG.normal(size=(24, 24))).Q * 0.7 ** np.arange(24)[:, None]
    states = [RNG.normal(size=(60, 24))]
    for _ in range(19):
        states.append(0.8 * states[-1] + 0.6 * RNG.normal(size=(60, 24)))
    frames = (5 + np.stack(states, axis=1) @ shapes)[..., None]
    model = fit(frames, K=5, steps=100, periodic=False).requires_grad_(False)
    mean, modes, shares = numpy_pod(frames[:54])
    ours = (model.decode(np.eye(5)) - model.decode(np.zeros(0))).flatten(1).numpy()
    np.testing.assert_allclose(np.abs(ours @ modes[:5].T), np.eye(5), atol=1e-3)
    expected = (frames[..., 0] - mean) @ modes[:5].T
    np.testing.assert_allclose(model.encode(frames).abs(), np.abs(expected), atol=1e-3)
    np.testing.assert_allclose(model.energy, shares[:5], rtol=1e-3)
    latent = model.encode(frames)
    assert relative(model.evolve(latent, 1)[:, 0], 0.8 * latent[:, -1].numpy()) < 0.2


@pytest.mark.parametrize(("count", "frames", "lr"), [(3, 2, 0.006), (4, 6, 0.006), (10, 8, 0.1)])
def test_it_is_never_worse_than_pod_on_validation_data(count, frames, lr):
    values = fronts(SPEEDS[:count])[:, : 2 * frames : 2] + RNG.normal(
        0, 0.02, (count, frames, 48, 1)
    )
    model = fit(values, K=3, steps=30, lr=lr, periodic=False, frames_read=1)
    assert all(ours <= plain * 1.001 for ours, plain in misses(model, values[:-1], values[-1:]))


def test_pod_of_chunks_is_that_of_the_whole():
    rows = RNG.normal(size=(200, 60)) * 0.8 ** np.arange(60) + 3
    pod = Pod(60, 6)
    pod.fit(lambda: iter(torch.from_numpy(rows).float().split(7)))
    _, modes, shares = numpy_pod(rows[None])
    np.testing.assert_allclose((pod.modes.numpy() @ modes[:6].T) ** 2, np.eye(6), atol=1e-5)
    np.testing.assert_allclose((pod.spread / pod.total) ** 2, shares[:6], rtol=1e-4)


@pytest.mark.parametrize(("scaling", "is_kept"), [("auto", True), ("physical", False)])
def test_a_channel_in_far_smaller_units_still_counts(scaling, is_kept):
    values = np.concatenate([waves(10, 6, (16,)), 1e4 * waves(10, 6, (16,))[::-1] ** 3], axis=-1)
    model = fit(values, K=6, depth=0, local_depth=0, scaling=scaling)
    rebuilt = model.decode(model.encode(values))
    assert (relative(rebuilt[..., 0], values[..., 0]) < 0.05) == is_kept


@pytest.mark.parametrize("grid", [(13,), (9, 8), (4, 5, 4)])
def test_masks_and_every_kind_of_input_in_each_dimension(grid, tmp_path, monkeypatch):
    monkeypatch.setattr(latent, "VALUES_PER_CHUNK", 1000)
    values, space = waves(8, 6, grid), list("xyz"[: len(grid)])
    values[:, :, 1] = np.nan
    inputs = {
        "nu": RNG.random(8),
        "rock": RNG.random((8, *grid)),
        "heat": RNG.random((8, 6, *grid)),
    }
    dimensions = {"nu": [], "rock": space, "heat": ["time", *space], "u": ["time", *space]}
    arrays = inputs | {"u": values[..., 0]}
    dataset = xr.Dataset(
        {name: (["sample", *own], arrays[name]) for name, own in dimensions.items()}
    )
    kinds = {"parameters": "nu", "static": "rock", "forcing": "heat"}
    model = fit(dataset, K=2, local_depth=1, patch=2, frames_read=2, **kinds)
    model.save(tmp_path / "m.safetensors")
    loaded, given = (
        orthosolver.load(tmp_path / "m.safetensors"),
        inputs | {"heat": inputs["heat"][:, 3:]},
    )
    later = loaded.rollout(values[:, :3], 3, given)
    torch.testing.assert_close(later, model.rollout(values[:, :3], 3, given), equal_nan=True)
    assert relative(later.detach().nan_to_num(), np.nan_to_num(values[:, 3:])) < 0.05
    at = loaded.sensors(4)
    for frames in (
        later,
        loaded.decode(loaded.encode(values[:, 3:])),
        loaded.reconstruct(values[:, 3:, *at.T], at=at),
    ):
        np.testing.assert_array_equal(frames.isnan(), np.isnan(values[:, 3:]))
    assert orthosolver.evaluate(loaded, dataset)["rel_l2"] < 0.05
    pyplot.close(loaded.plot_modes())


def test_a_leap_gives_the_same_frames_however_many_are_kept():
    values = waves(12, 12, (16,))
    model = fit(values, K=2, leap=4, steps=150, depth=0, local_depth=0, solver_width=24)
    whole = model.rollout(values[:, :1], 11)
    assert relative(whole.detach(), values[:, 1:]) < 0.03
    assert_same(model.rollout(values[:, :1], 11, every=5), whole[:, 4::5])


def test_the_switch_in_params_gives_a_report(project):
    params = project({"model.form": "compact", "model.K": 3, "baselines": ["dmd"]})
    write_groups("waves.h5", waves() ** 2)
    check_params(params)
    metrics, report = run_stages(params)
    assert orthosolver.load(
        "data/models/waves/main/orthosolver-0/model.safetensors"
    ).config.is_compact
    assert metrics["waves"]["orthosolver"]["rel_l2"] < metrics["waves"]["K1"]["rel_l2"]
    assert "POD's error" in report
    assert "Verdict" not in report


def test_it_says_when_a_trivial_forecast_is_better():
    still = RNG.normal(size=(10, 1, 16, 1)) + 0.01 * RNG.normal(size=(10, 4, 16, 1))
    with pytest.warns(OrthoSolverWarning, match="repeating the last frame forecasts better"):
        fit(still, K=2)


def test_the_summary_in_a_notebook_keeps_names_as_text():
    values = xr.DataArray(waves(6, 4)[..., 0], dims=("sample", "time", "x"), name="<b>u")
    model = fit(values, K=2)
    assert "&lt;b&gt;u" in model._repr_html_()
    assert "where POD has" in model._repr_html_()
    later = model.rollout(values.assign_coords(time=[0, 1, 2, 3]), 6, every=3)
    assert later.time.values.tolist() == [6, 9]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.encode(np.ones((2, 3, 48, 2))), r"takes \(batch, time, 48, 1\)"),
        (lambda m: m.encode(np.full((1, 1, 48, 1), np.nan)), "frames: has NaN"),
        (lambda m: m.decode(np.ones(5)), "the first of the 4 latent"),
        (lambda m: m.evolve(np.ones((1, 1, 2)), 1, {"speed": 1}), "all 4 latent"),
        (lambda m: m.evolve(np.ones((1, 1, 4)), 1), "this model takes speed"),
        (
            lambda m: m.rollout(np.ones((1, 1, 24, 1)), 1, {"speed": 1}, same_spacing=True),
            r"for \(48,\) alone",
        ),
        (lambda m: m.rollout(fronts([1]), 2, {"speed": 1}, modes=5), "modes must be from 1 to 4"),
        (lambda m: m.rollout(fronts([1]), 2, {"speed": 1}, every=3), "every must be from 1"),
        (lambda m: m.sensors(49), "from 1 to 48"),
        (lambda m: m.reconstruct([1, 2], at=[[0, 1], [2, 3]]), "give a row of 1 grid"),
        (lambda m: m.reconstruct([1, 2], at=[3, 48]), r"\[48\], outside the grid"),
        (lambda m: m.reconstruct([1, 2, 3], at=[3, 4]), r"must end in \(2, 1\)"),
        (lambda m: m.reconstruct([1, np.inf], at=[3, 4]), "has an infinite reading"),
        (lambda m: orthosolver.fit(waves(), start_from=m), "start_from: is compact"),
        (lambda _: forecaster().encode(np.ones((1, 1, 8, 2))), 'model="compact"'),
        (lambda _: fit(waves(), leap=9), "leap: is past the 4 steps"),
        (lambda _: fit(waves(), leap=2, frames_read=2), "leap: must be 1"),
        (lambda _: fit(waves(), floor="linear"), "floor: must be none"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, call, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(OrthoSolverError, match=message):
        call(model)
