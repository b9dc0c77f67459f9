"""Too little memory or disk."""

import resource
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from orthosolver import OrthoSolverError
from orthosolver.cli import main
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.storage import save
from orthosolver.training.limits import activation_bytes
from orthosolver.utils import memory
from stages import preprocess, train
from tests.helpers import TUNED, prepare_waves, surrogate, waves, write_groups


@contextmanager
def files_end_at(size):
    """The system then fails a write as it does on a full disk, with another error number."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("size", [1000, 20_000, 90_000])
def test_a_disk_that_fills_during_predict_leaves_the_earlier_file(project, size):
    save(surrogate(), Path("model"))
    write_groups("waves.h5", waves(grid=(8,), channels=2))
    command = ["predict", "model", "waves.h5", "--out", "out.nc", "--steps"]
    main([*command, "1"])
    before = everything()
    with pytest.raises(SystemExit, match=r"^error: out.nc: cannot be written"), files_end_at(size):
        main([*command, "70"])
    assert everything() == before


def test_a_disk_that_fills_during_simulate_leaves_nothing(project, eager):
    with pytest.raises(SystemExit, match=r"out.h5: cannot be written"), files_end_at(40_000):
        main(["simulate", "reaction2d", "--out", "out.h5", "--trajectories", "1", "--frames", "1"])
    assert everything() == {}


def test_a_disk_that_fills_during_a_stage_leaves_the_earlier_results(project):
    params = project()
    prepare_waves(params)
    train.main(params, "waves", 0)
    for stage, *arguments in [(preprocess, "waves"), (train, "waves", 0)]:
        before = everything()
        with pytest.raises(OrthoSolverError, match="cannot be written"), files_end_at(2000):
            stage.main(params, *arguments)
        assert everything().items() >= before.items()


def test_an_output_larger_than_the_free_space_is_refused_at_once(project, monkeypatch):
    save(surrogate(), Path("model"))
    write_groups("waves.h5", waves(grid=(8,), channels=2))
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SystemExit, match=r"out.nc: needs 12.80 GB of disk space, but 1.00 GB is"):
        main(["predict", "model", "waves.h5", "--out", "out.nc", "--steps", "10000000"])


def test_a_batch_that_cannot_fit_is_refused_with_the_figure_and_the_key(project):
    params = project({"train.batch_size": 100_000_000})
    prepare_waves(params)
    message = r"needs at least [\d,.]+ GB of memory, but there are .* train.batch_size"
    with pytest.raises(OrthoSolverError, match=message):
        train.main(params, "waves", 0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_networks_memory_is_counted_without_allocating_it(architecture):
    config = surrogate(architecture).config
    with torch.device("meta"):
        model = FieldSurrogate(config)
    is_trained = any(each.requires_grad for each in model.parameters())
    assert (activation_bytes(model) > 0) == is_trained


@pytest.mark.parametrize(("architecture", "form"), [("orthosolver", TUNED), ("fno", {})])
def test_the_estimate_is_a_close_lower_bound_of_what_a_real_pass_holds(architecture, form):
    config = surrogate(architecture, **form).config
    config = replace(config, data=replace(config.data, grid=(256,)))
    with torch.device("meta"):
        estimate = 64 * activation_bytes(FieldSurrogate(config))
    model = FieldSurrogate(config)
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        output = model.network(*model.encode(torch.randn(64, 2, 256, 2)).features)
    held = sum(event.self_cpu_memory_usage for event in profile.key_averages())
    assert output.requires_grad
    assert 0.8 * held < estimate <= held


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_schedulers_limit_counts_as_the_memory(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(f"3:cpu:/other\n{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000000\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.host_memory() == 1_000_000
