from pathlib import Path

import numpy as np
import pytest
import torch
import xarray

from orthosolver.cli import main
from tests.helpers import INPUTS, forecaster, read_all, read_inputs, waves, write_groups
from tests.rounding import ROUNDING

MODEL, FILE, OUT = "mon modèle.safetensors", "my données.h5", "résultat 1.nc"


@pytest.fixture
def model(project):
    """It reads 2 frames of 8 points and 2 channels."""
    model = forecaster().requires_grad_(False)
    model.save(Path(MODEL))
    write_groups(FILE, waves(3, grid=(8,), channels=2))
    return model


def predict(*flags, file=FILE, out=OUT):
    main(["predict", MODEL, file, "--steps", "4", "--out", out, *flags])


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
@pytest.mark.parametrize(("flags", "last"), [([], 4), (["--after", "1"], 1)])
def test_our_readers_and_xarray_find_the_rollout(model, engine, flags, last):
    values = waves(3, grid=(16,), channels=2)
    write_groups(FILE, values)
    predict(*flags, "--same-domain")
    expected = model.rollout(values[:, : last + 1, ::2], 4).numpy()
    np.testing.assert_allclose(read_all(OUT), expected, **ROUNDING)
    written = xarray.load_dataset(OUT, engine=engine)
    np.testing.assert_array_equal(
        written["v"].transpose("sample", "time", "x"), read_all(OUT)[..., 1]
    )
    assert written["time"].values.tolist() == [*range(last + 1, last + 5)]
    assert written["x"].values.tolist() == [*range(0, 16, 2)]


def test_a_prediction_has_its_inputs_and_can_be_continued(project):
    model = forecaster(periodic=(True, False), inputs=INPUTS).requires_grad_(False)
    model.save(Path(MODEL))
    values = waves(3, grid=(8, 8), channels=2)
    inputs = {"nu": np.array([0.01, 0.02, 0.04]), "mask": np.tri(8)}
    swapped = np.moveaxis(values, 1, -1)  # the channels go by name
    np.savez("in.npz", v=swapped[..., 1, :], u=swapped[..., 0, :], **inputs)
    predict("--axes", "[sample, x, y, time]", "--variables", "v,u", file="in.npz")
    predict(file=OUT, out="more.nc")
    both = np.concatenate([read_all(OUT), read_all("more.nc")], axis=1)
    np.testing.assert_allclose(both, model.rollout(values, 8, inputs), atol=1e-3)
    np.testing.assert_array_equal(read_inputs(OUT, static=["mask"])["mask"][2], np.tri(8))


@pytest.mark.parametrize(
    ("values", "flags", "message"),
    [
        (waves(), [], "is 1D with the channels u; the model takes 1D with u, v"),
        (waves(grid=(8, 8), channels=2), [], "is 2D with"),
        (waves(frames=1, channels=2), [], "has 1 frames to start from, but the model needs 2"),
        (waves(channels=2), ["--after", "5"], "has frames 0 to 4, and --after is 5"),
        (waves(channels=2) * [1, np.nan], [], "trajectory 0, frame 3 has NaN"),
        (waves(channels=2), ["--steps", "1" + "0" * 12], "past the limit of 100,000,000"),
    ],
)
def test_a_misfit_is_one_line_and_the_earlier_result_stays(model, capsys, values, flags, message):
    predict()
    before, _ = Path(OUT).read_bytes(), capsys.readouterr()
    write_groups(FILE, values)
    with pytest.raises(SystemExit, match=rf"^error: .*{message}.*\Z"):
        predict(*flags, "--same-domain")
    assert capsys.readouterr().err == ""
    assert Path(OUT).read_bytes() == before
    assert {path.name for path in Path().iterdir()} == {MODEL, FILE, OUT}


@pytest.mark.parametrize("out", [FILE, MODEL, f"./{FILE}", "link.nc"])
def test_an_input_is_never_overwritten(model, out):
    Path("link.nc").symlink_to(FILE)
    before = Path(out).read_bytes()
    with pytest.raises(SystemExit, match="is also an input"):
        predict(out=out)
    assert Path(out).read_bytes() == before


def test_a_rollout_that_blows_up_is_not_written(model):
    torch.nn.init.constant_(model.surrogate.network.project[2].bias, 3e38)
    model.save(Path(MODEL))
    with pytest.raises(
        SystemExit, match="trajectory 0: the rollout turned NaN or infinite at step"
    ):
        predict()
    assert not Path(OUT).exists()
