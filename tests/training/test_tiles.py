from dataclasses import replace

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver.config.params import load_params
from orthosolver.data.prepared import read_split
from orthosolver.nn import tiles
from orthosolver.nn.geometry import Tile
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.batches import Batches
from orthosolver.training.tiles import PATCHES_PER_TILE, Tiling, usual_side
from orthosolver.transforms.reference import ReferenceConfig
from tests.helpers import INPUTS, ROOT, surrogate, training_of, waves
from tests.rounding import assert_same

TRAINING = replace(training_of(load_params(ROOT / "params.yaml"), "other", 1), input_noise=0)


def local_model(grid, periodic, architecture="orthosolver", reference=None, **settings):
    sizes = {"fourier_modes": 0, "patch": 2, "K": 2, "depth": 1, "coordinates": "all"}
    config = surrogate(architecture, periodic, inputs=INPUTS[1:], **sizes | settings).config
    config = replace(config, data=replace(config.data, grid=grid), damping=0.5)
    config = config.on_reference(reference) if reference else config
    model = FieldSurrogate(config.with_patches_kept())
    for buffer in model.reference.buffers() if reference else ():
        buffer.normal_(0, 0.1)
    return model


def batches(folder, model, side, values=None, **settings):
    rng, grid = np.random.default_rng(0), model.grid.shape
    values = rng.normal(size=(3, 5, *grid, 2)) if values is None else values
    np.save(folder / "train.npy", values.astype("f4"))
    np.save(folder / "train_inputs.npy", rng.random((len(values), *grid, 1), "f4"))
    training = replace(TRAINING, **settings)
    return Batches(read_split(folder, "train"), model, training, 0, Tiling.of(model, side))


@torch.no_grad()
def predicted(model, batch):
    tile = Tile.of(model.grid, batch.places) if batch.places else None
    step = model.encode(batch.window[:, :-1], batch.conditions, tile)
    return model.decode(model.network(*step.features), step)


TURNED = {"symmetries": ("shift", "mirror", "swap"), "velocity": ("u", "v")}


@pytest.mark.parametrize(
    ("grid", "periodic", "of_model", "of_training"),
    [
        ((40,), (True,), {}, {"symmetries": ("shift", "mirror"), "velocity": ("u",)}),
        ((40, 40), (True, True), {}, TURNED),
        ((38, 38), (False, False), {"depth": 2}, TURNED),
        ((41, 37), (False, True), {"reference": ReferenceConfig("linear", 3, True)}, {}),
        ((20, 6, 20), (True, False, False), {"architecture": "resnet", "depth": 2}, {}),
        ((48,), (False,), {"architecture": "paper", "bounded": "coefficient"}, {}),
        ((48,), (True,), {"architecture": "ffno", "depth": 3}, {}),
    ],
)
def test_inside_a_tile_all_is_as_on_the_whole_frame(
    tmp_path, grid, periodic, of_model, of_training
):
    model = local_model(grid, periodic, **of_model)
    sources = [batches(tmp_path, model, side, **of_training) for side in (0, 6)]
    for step in range(1, 6):
        whole, tiled = (each.draw(step) for each in sources)
        assert tiled.window.numel() < whole.window.numel()
        where = (torch.arange(len(whole.window)).view(-1, *[1] * len(grid)), *tiled.places)
        inside = tiled.inside[..., 0]
        assert_same(tiled.window[:, -1], whole.window[:, -1][where])
        assert_same(predicted(model, tiled)[inside], predicted(model, whole)[where][inside])


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("points", [40, 41, 46])
def test_each_point_counts_in_the_tile_around_it(points, periodic):
    if (tiling := Tiling.of(local_model((points,), (periodic,)), 6)) is None:
        assert (points, periodic) == (41, True)  # a ring that is interpolated
        return
    (places,), inside = tiling.around(centres := np.arange(points)[:, None])
    assert (((places == centres) & inside).sum(axis=1) == 1).all()


@pytest.mark.parametrize("symmetries", [(), ("shift", "mirror", "swap")])
def test_with_a_focus_tiles_are_drawn_where_and_when_the_field_changes(tmp_path, symmetries):
    values = np.zeros((3, 5, 64, 64, 2))
    values[:, 4, 4:28, 36:60] = 1
    model = local_model((64, 64), (True, True))

    def share_that_changes(focus):
        source = batches(tmp_path, model, 8, values, focus=focus, symmetries=symmetries)
        drawn = [source.draw(step) for step in range(1, 21)]
        changes = [each.window[:, -1][each.inside[..., 0]] > 0.5 for each in drawn]
        return torch.cat(changes).float().mean()

    assert share_that_changes(0) == pytest.approx(24**2 / 64**2 / 2, abs=0.04)
    assert share_that_changes(1) > 0.4


@pytest.mark.parametrize("grid", [(2**18,), (512, 512), (4096, 64), (128, 128, 128), (8, 512, 512)])
def test_a_tile_costs_the_same_however_large_the_grid(grid):
    model = local_model(grid, (True,) * len(grid), K=4, dilations=(1,))
    sides = Tiling.of(model, usual_side(model.config)).sides
    assert np.prod(sides) / 2 ** len(grid) == pytest.approx(
        PATCHES_PER_TILE[len(grid) - 1], rel=0.1
    )


def test_a_small_grid_or_a_global_term_gets_whole_frames():
    assert usual_side(local_model((64, 64), (True, True)).config) == 0
    assert usual_side(local_model((512, 512), (True, True), fourier_modes=2).config) == 0
    with pytest.raises(orthosolver.OrthoSolverError, match=r"tile: must be 0.*whole field"):
        orthosolver.fit(waves(), model="fno", tile=8, steps=1, verbose=False)


def test_fit_learns_from_tiles():
    sizes = {"patch": 4, "dilations": [1], "width": 16, "frames_read": 1, "floor": "none"}
    model = orthosolver.fit(waves(grid=(256,)), tile=16, steps=99, verbose=False, **sizes)
    scores = model.scores["validation"]
    assert scores["rel_l2"] < 0.1 * scores["persistence_rel_l2"]


@torch.no_grad()
@pytest.mark.parametrize("periodic", [(True, True), (False, True), (False, False)])
def test_a_rollout_in_tiles_equals_one_on_whole_frames(monkeypatch, periodic):
    model, sizes = local_model((160, 122), periodic), []
    history, inputs = torch.randn(2, 2, 160, 122, 2), {"mask": torch.rand(160, 122)}
    whole = model.rollout(history, 2, inputs)
    monkeypatch.setitem(tiles.MOST_PATCHES, "cpu", 800)
    model.network.register_forward_pre_hook(lambda _, x: sizes.append(x[0][..., 0].numel()))
    assert_same(model.rollout(history, 2, inputs), whole)
    assert max(sizes) <= 800
